"""The stand-in's front door, and the faults that a test can switch on there."""

from collections import Counter
from contextlib import asynccontextmanager

from aiohttp import web

from tests.stand_ins.mattermost.integrations import Integrations
from tests.stand_ins.mattermost.routes import ROUTES
from tests.stand_ins.mattermost.site import ApiError, Site, new_id, require


class Server:
    def __init__(self):
        self.site = Site()
        self.integrations = Integrations(self.site)
        self.url = ""
        self.on_write = []
        """Called with the action (post, edit, delete, react, unreact) and the post, for each API write."""
        self.requests = Counter()
        """By the name of the route's function."""
        self.failing = {}
        """The status that a proxy answers with, by the name of the route's function."""
        self.away = self.refusing_writes = False
        self.receipts_to_lose = 0

    def wrote(self, action, post):
        for callback in self.on_write:
            callback(action, post)

    @asynccontextmanager
    async def running(self, ssl=None, sub_path=""):
        app = web.Application(client_max_size=2**27)
        base = f"{sub_path}/api/v4"
        for method, path, function in [*ROUTES, ("GET", "/websocket", websocket)]:
            app.router.add_route(method, base + path, self._handler(function))
        app.router.add_route("*", base + "/{rest:.*}", self._handler(unknown))
        app.router.add_get("/{rest:.*}", web_app)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=ssl, backlog=1024).start()
            self.url = f"{'https' if ssl else 'http'}://127.0.0.1:{runner.addresses[0][1]}{sub_path}"
            yield self
        finally:
            self.site.sockets.drop()
            await runner.cleanup()

    def _handler(self, function):
        async def handle(request):
            self.requests[function.__name__] += 1
            if self.away:
                request.transport.abort()
                return web.Response(status=502)
            if status := self.failing.get(function.__name__):
                return web.Response(status=status, text="no", headers={"Retry-After": "1"})
            if self.refusing_writes and request.method != "GET":
                return web.Response(status=503, text="Service Unavailable")
            scheme, _, token = request.headers.get("Authorization", "").partition(" ")
            me = self.site.tokens.get(token) if scheme.lower() == "bearer" else None
            try:
                require(me or function is websocket, 401, "api.context.session_expired.app_error")
                answer = await function(self, me, request, **request.match_info)
            except ApiError as error:
                body = {
                    "id": error.id,
                    "message": error.id,
                    "request_id": new_id(),
                    "status_code": error.status,
                }
                return web.json_response(body, status=error.status)
            return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)

        return handle


async def websocket(server, me, request):
    return await server.site.sockets.serve(request, me, server.site.tokens)


async def unknown(server, me, request, rest):
    raise ApiError(404, "api.context.404.app_error")


async def web_app(request):
    return web.Response(text="<!doctype html><title>Mattermost</title>", content_type="text/html")
