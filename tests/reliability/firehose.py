"""Text of any size, made as it is read: over HTTP, as an MCP server there, or as one on stdio if run."""

import json
import sys
from contextlib import asynccontextmanager, suppress

from aiohttp import web

ENDLESS = 10**15
LINE = b"<p>All work and <b>no play</b> makes a dull bot, and all play and no work makes a sacked one.</p>"
BLOCK = LINE * 1000
PARAMETERS = {"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]}


def pieces(size):
    for at in range(0, size, len(BLOCK)):
        yield BLOCK[: size - at]


async def flowing(chunks):
    for chunk in chunks:
        yield chunk


def answer(request):
    """To an MCP request, in pieces."""
    yield b'{"jsonrpc": "2.0", "id": %s, ' % json.dumps(request["id"]).encode()
    match request["method"]:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "firehose", "version": "1"}}
            yield b'"result": %s}' % json.dumps({"protocolVersion": "2025-06-18", **about}).encode()
        case "tools/list":
            yield (
                b'"result": {"tools": [{"name": "pour", "inputSchema": %s}]}}'
                % json.dumps(PARAMETERS).encode()
            )
        case "tools/call":
            yield b'"result": {"content": [{"type": "text", "text": "'
            yield from pieces(request["params"]["arguments"]["size"])
            yield b'"}]}}'
        case _:
            yield b'"error": {"code": -32601, "message": "Method not found"}}'


async def _send(request, media_type, *parts):
    response = web.StreamResponse(headers={"Content-Type": media_type})
    await response.prepare(request)
    with suppress(ConnectionError):
        for chunk in (chunk for part in parts for chunk in part):
            await response.write(chunk)
    return response


async def _page(request):
    return await _send(request, "text/html", pieces(int(request.match_info["size"])))


async def _mcp(request):
    if "id" not in (message := await request.json()):
        return web.Response(status=202)
    if request.match_info["kind"] == "json":
        return await _send(request, "application/json", answer(message))
    return await _send(request, "text/event-stream", [b"data: "], answer(message), [b"\n\n"])


@asynccontextmanager
async def serving():
    """Gives its host and port."""
    app = web.Application()
    app.add_routes([web.get("/page/{size}", _page), web.post("/mcp/{kind}", _mcp)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


if __name__ == "__main__":
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            sys.stdout.buffer.writelines(answer(request))
            print(flush=True)
