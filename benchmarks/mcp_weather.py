"""An MCP server on standard input, with the one tool that the stand-in model calls."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("weather", log_level="CRITICAL")


@server.tool()
def tool_0(city: str) -> str:
    """Look up the weather."""
    return "Cold"


if __name__ == "__main__":
    server.run()
