"""A real MCP server with effects that can be counted: `ops_server.py FOLDER [PORT]`.

Each call adds a line to FOLDER/ledger, then waits for as long as FOLDER/hold exists.
"""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

folder = Path(sys.argv[1])
server = MCPServer("ops", log_level="ERROR")


async def happen(line):
    with (folder / "ledger").open("a") as ledger:
        print(line, file=ledger)
    while (folder / "hold").exists():  # noqa: ASYNC110 - it is another process that lets go.
        await asyncio.sleep(0.02)


@server.tool()
async def lookup(service: str) -> str:
    """Say which version of a service is live."""
    await happen(f"lookup {service}")
    if service == "nothing":
        raise ToolError("no such service")
    return f"{service} runs version 41"


@server.tool()
async def annotate(service: str, note: str) -> str:
    """Put a note on a service."""
    await happen(f"annotate {service}")
    return "noted"


@server.tool()
async def deploy(service: str, notes: str = "") -> str:
    """Deploy a service to production."""
    await happen(f"deploy {service}")
    if service == "crash":
        os._exit(1)
    return f"{service} is deployed"


if len(sys.argv) > 2:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
