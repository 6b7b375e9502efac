"""The HTTP server: health, the platforms' callbacks, webhooks, the API and the console."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiohttp import web

from bot.app import metrics
from bot.app.gateway import Gateway
from bot.app.upkeep.health import problems as storage_problems
from bot.core.config.errors import ConfigError
from bot.core.config.schema import PLATFORMS
from bot.engine.runtime import Runtime
from bot.surfaces.api import routes as api
from bot.surfaces.console import routes as console
from bot.surfaces.webhooks import routes as webhooks


@asynccontextmanager
async def serving(runtime: Runtime, gateways: Sequence[Gateway]) -> AsyncIterator[None]:
    workspace = runtime.workspace
    hosts = {gateway.host.name: gateway.host for gateway in gateways}

    async def health(request: web.Request) -> web.Response:
        problems = [f"{g.host.name}: {problem}" for g in gateways if (problem := g.problem)]
        problems += await storage_problems(workspace.store, workspace.paths.data)
        return web.Response(text="\n".join(problems or ["ok"]) + "\n", status=503 if problems else 200)

    async def callback(request: web.Request) -> web.StreamResponse:
        if not (host := hosts.get(request.match_info["account"])):
            raise web.HTTPNotFound
        if not (handler := host.routes.get(request.match_info["name"])):
            raise web.HTTPNotFound if host.routes else web.HTTPServiceUnavailable
        return await handler(request)

    app = web.Application()
    callbacks = f"/{{account:(?:{'|'.join(PLATFORMS)})/[^/]+}}/{{name}}"
    app.add_routes([web.get("/healthz", health), web.post(callbacks, callback)])
    metrics.add_to(app, workspace)
    webhooks.add_to(app, workspace)
    api.add_to(app, runtime)
    console.add_to(app, runtime)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        host, _, port = workspace.config.server.listen.rpartition(":")
        try:
            await web.TCPSite(runner, host.strip("[]"), int(port)).start()
        except OSError as error:
            raise ConfigError(("server.listen", f"{error.strerror}; free it, or choose another")) from None
        yield
    finally:
        await runner.cleanup()
