import json
import sys
from pathlib import Path

import pytest
from aiohttp import web

from skills.mcp import Server
from skills.settings import Mcp
from tests.tools import Bench
from tests.tools_outside.sandboxes import bubblewrap, either, landlock, sandboxed, sh, unconfined  # noqa: F401


class Site:
    """A web server on loopback. A page is some HTML, or a handler."""

    def __init__(self):
        self.host, self.pages, self.requests, self.bodies = "", {}, [], []

    @property
    def url(self):
        return f"http://{self.host}"

    @property
    def paths(self):
        return [request.raw_path for request in self.requests]

    def serves(self, path, **response):
        async def page(request):
            return web.Response(**response)

        self.pages[path] = page

    def redirects(self, path, target):
        self.serves(path, status=302, headers={"Location": target})

    async def handle(self, request):
        self.bodies.append(await request.text())
        self.requests.append(request)
        page = self.pages.get(request.path, self.pages.get("*"))
        if page is None:
            raise web.HTTPNotFound
        return (
            web.Response(text=page, content_type="text/html")
            if isinstance(page, str)
            else await page(request)
        )


async def serving():
    site, app = Site(), web.Application()
    app.router.add_route("*", "/{path:.*}", site.handle)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    site.host = f"127.0.0.1:{runner.addresses[0][1]}"
    yield site
    await runner.cleanup()


site = pytest.fixture(serving, name="site")
elsewhere = pytest.fixture(serving, name="elsewhere")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "task"


@pytest.fixture
async def connect(folder):
    servers = []

    async def start(**settings):
        servers.append(server := Server("s", Mcp(**settings), folder.parent))
        server.problem = await server.start()
        server.call = lambda name, /, **given: Bench(folder, server.tools).call(f"s__{name}", **given)
        return server

    yield start
    for server in servers:
        await server.close()


@pytest.fixture
def odd(tmp_path):
    """Sets what the odd server lists, and gives its command."""

    def lists(*tools):
        entries = [
            {"name": it, "inputSchema": {"type": "object"}} if isinstance(it, str) else it for it in tools
        ]
        (tmp_path / "tools.json").write_text(json.dumps(entries))
        return [sys.executable, str(Path(__file__).with_name("odd_server.py")), str(tmp_path / "tools.json")]

    return lists
