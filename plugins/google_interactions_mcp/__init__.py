"""The tools of a Model Context Protocol server, as one item in `tools=`."""

from .server import MCPServer

__all__ = ["MCPServer"]
