"""A real MCP server. It serves standard input, or the port that is its argument."""

import base64
import os
import sys
from pathlib import Path
from typing import Literal

import anyio
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ImageContent, TextContent

server = MCPServer("shop", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int, base: Literal["ten"] = "ten") -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def stock() -> dict[str, int]:
    return {"nails": 3}


@server.tool()
def summary() -> CallToolResult:
    return CallToolResult(content=[TextContent(text="One row.")], structured_content={"rows": [1]})


@server.tool()
def photo() -> list:
    odd = ImageContent(data=base64.b64encode(b"x").decode(), mime_type="image/x-odd")
    return ["A nail.", Image(data=b"\1\2", format="png"), odd]


@server.tool()
def refuse() -> str:
    raise ToolError("Out of stock.")


@server.tool()
async def hang() -> str:
    await anyio.sleep_forever()


@server.tool()
def crash(log: str) -> str:
    with Path(log).open("a") as file:
        file.write("ran\n")
    os._exit(1)


@server.tool()
def unlock() -> str:
    server.add_tool(lambda: "Found.", name="hidden")
    return "Unlocked."


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
