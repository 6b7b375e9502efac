"""What stands between the agents and Synapse, so that a test can break the connection."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, contextmanager

import aiohttp
from aiohttp import web
from yarl import URL

READS_BY_POST = ("/keys/query", "/login")
NO_KEYS_LEFT = re.compile(rb'"device_one_time_keys_count":\{("signed_curve25519":0)?\},')
"""Synapse says so, but other homeservers leave it out, as the specification allows."""


class Proxy:
    def __init__(self, upstream, session):
        self.upstream, self.session = upstream, session
        self.url = ""
        self.refusing = self.away = self.losing_receipt = False
        self.refusal = {"status": 503, "text": "Service Unavailable"}
        self.silent = False
        """Requests are taken and never answered."""
        self.open, self.paths = {}, []

    async def forward(self, request):
        if request.path.endswith(":away.test"):  # As Synapse answers when another homeserver is down.
            return web.json_response({"errcode": "M_UNKNOWN", "error": "Failed to fetch"}, status=502)
        self.open[id(request)] = request
        self.paths.append(request.path)
        try:
            if self.away:
                return _drop(request)
            if self.refusing and request.method != "GET" and not request.path.endswith(READS_BY_POST):
                return web.Response(**self.refusal)
            body = await request.read()
            url = URL(self.upstream + request.raw_path, encoded=True)
            headers = _only(request.headers, "Authorization", "Content-Type")
            async with self.session.request(request.method, url, data=body, headers=headers) as answer:
                content = NO_KEYS_LEFT.sub(b"", await answer.read())
            if self.silent:
                await asyncio.Event().wait()
            if self.losing_receipt and answer.ok and _is_new_message(request, body):
                self.losing_receipt = False
                # With no bytes at all, aiohttp would quietly send the request again.
                request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
                return _drop(request)
            headers = _only(answer.headers, "Content-Type", "Retry-After")
            return web.Response(status=answer.status, body=content, headers=headers)
        finally:
            del self.open[id(request)]

    @contextmanager
    def refusing_posts(self):
        self.refusing = True
        try:
            yield
        finally:
            self.refusing = False

    @asynccontextmanager
    async def cut_off(self):
        self.away = True
        for request in list(self.open.values()):
            _drop(request)
        try:
            yield
        finally:
            self.away = False


@asynccontextmanager
async def open_proxy(upstream):
    async with aiohttp.ClientSession() as session:
        proxy = Proxy(upstream, session)
        app = web.Application(client_max_size=2**27)
        app.router.add_route("*", "/{path:.*}", proxy.forward)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        proxy.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield proxy
        finally:
            await runner.cleanup()


def _only(headers, *names):
    return {name: headers[name] for name in names if name in headers}


def _drop(request):
    if request.transport:
        request.transport.close()
    return web.Response(status=502)


def _is_new_message(request, body):
    if "/send/m.room." not in request.path:
        return False
    return json.loads(body).get("m.relates_to", {}).get("rel_type") != "m.replace"
