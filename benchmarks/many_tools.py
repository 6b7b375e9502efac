"""An MCP server with 300 tools."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("many", log_level="ERROR")

for number in range(300):

    def look(name: str, limit: int = 10, verbose: bool = False) -> str:
        return f"{name} is fine"

    server.add_tool(look, f"look_at_thing_{number}", description=f"Look at thing number {number}. " * 5)

server.run()
