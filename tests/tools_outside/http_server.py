"""An MCP server on HTTP that wants a token and can grow: `http_server.py PORT TOKEN_FILE new|old`."""

import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import Response

port, token, age = sys.argv[1:]
server = MCPServer("growing", log_level="ERROR")


@server.tool()
async def grow(name: str, context: Context) -> str:
    server.add_tool(lambda: "new", name=name)
    await (context.notify_tools_changed() if age == "new" else context.session.send_tool_list_changed())
    return "grown"


inner = server.streamable_http_app()


async def app(scope, receive, send):
    headers = dict(scope.get("headers", ()))
    if scope["type"] == "http" and headers.get(b"authorization") != Path(token).read_bytes():  # noqa: ASYNC240
        return await Response(status_code=401)(scope, receive, send)
    if age == "old" and headers.get(b"mcp-protocol-version", b"") >= b"2026":
        return await Response(status_code=400)(scope, receive, send)
    await inner(scope, receive, send)


uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="error")
