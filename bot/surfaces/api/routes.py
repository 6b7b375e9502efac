"""The operations as HTTP routes, with their description and the MCP server beside them."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module
from typing import Any

from aiohttp import web
from pydantic_core import from_json, to_json

from bot.core.refusals import Invalid, Missing, Refusal, TooLarge
from bot.engine.runtime import Runtime
from bot.operations.operation import LARGEST_BODY, Operation
from bot.surfaces.api import openapi, tokens
from bot.surfaces.api.catalogue import OPERATIONS
from bot.surfaces.api.harness_polls import Polls
from storage import signals
from storage.chat import Json
from storage.database import StorageError

SECONDS_FOR_A_BODY = 30
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

Handler = Callable[[web.Request, Polls], Awaitable[web.Response]]


def add_to(app: web.Application, runtime: Runtime) -> None:
    polls, workspace = Polls(runtime), runtime.workspace
    workspace.store.listen(signals.LEASES, polls.ring, if_missed=polls.ring)

    async def answer(handler: Handler, request: web.Request) -> web.Response:
        try:
            return await handler(request, polls)
        except Refusal as refusal:
            return _json({"error": workspace.store.secrets.hide(str(refusal))}, refusal.status)
        except StorageError as error:
            return _json({"error": str(error)}, 503)

    async def end_polls(app: web.Application) -> None:
        polls.ring()

    routes: list[tuple[str, str, Handler]] = [
        *((each.method, each.path, partial(_run, each)) for each in OPERATIONS),
        ("GET", "/api/openapi.json", _describe),
        ("POST", "/mcp", _mcp),
        ("*", "/api/{rest:.*}", _missing),
    ]
    app.add_routes(web.route(method, path, partial(answer, handler)) for method, path, handler in routes)
    app.on_shutdown.append(end_polls)


async def _run(operation: Operation[..., Any], request: web.Request, polls: Polls) -> web.Response:
    caller = await tokens.CHECKS[operation.caller](request, polls)
    given = _parsed(await _body(request)) if operation.has_body else dict(request.query)
    result = await operation.run(caller, given | dict(request.match_info))
    if isinstance(result, bytes):
        return web.Response(body=result, headers=HEADERS | {"Content-Disposition": "attachment"})
    return _json(result)


async def _describe(request: web.Request, polls: Polls) -> web.Response:
    servers = [{"url": polls.workspace.config.server.address}]
    return _json(await asyncio.to_thread(openapi.description) | {"servers": servers})


async def _mcp(request: web.Request, polls: Polls) -> web.Response:
    caller, body = await tokens.person(request, polls.workspace), await _body(request)
    # The SDK takes most of a second to import.
    await asyncio.to_thread(import_module, "bot.surfaces.api.mcp_server")
    from bot.surfaces.api import mcp_server

    return await mcp_server.answer(caller, request, body)


async def _missing(request: web.Request, polls: Polls) -> web.Response:
    raise Missing(f"Nothing takes a {request.method} at this path. See /api/openapi.json.")


async def _body(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(SECONDS_FOR_A_BODY):
            return await request.clone(client_max_size=LARGEST_BODY).read()
    except web.HTTPRequestEntityTooLarge:
        raise TooLarge(f"A body holds at most {LARGEST_BODY:,} bytes.") from None
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise Invalid("The body did not arrive whole. Send it again.") from None


def _parsed(body: bytes) -> Json:
    try:
        parsed = from_json(body or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise Invalid(f"The body is not JSON: {error}.") from None
    if not isinstance(parsed, dict):
        raise Invalid("The body must be a JSON object.")
    return parsed


def _json(value: object, status: int = 200) -> web.Response:
    headers = HEADERS | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    return web.Response(body=to_json(value), status=status, headers=headers, content_type="application/json")
