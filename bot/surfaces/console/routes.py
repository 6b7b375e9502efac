"""Every address of the console. The code behind one is imported when it is first asked for."""

import asyncio
import importlib
from functools import partial
from types import ModuleType

from aiohttp import web

from bot.engine.runtime import Runtime
from bot.surfaces.console.site import Site

OPEN = {
    "GET /static/{name}": "assets.static",
    "GET /sign-in/{secret}": "signing_in.offer",
    "POST /sign-in/{secret}": "signing_in.accept",
}
FOR_MEMBERS = {
    "GET /": "chat.home",
    "POST /sign-out": "signing_in.leave",
    "GET /live": "live.stream",
    "POST /diagram": "assets.diagram",
    "GET /rooms": "rooms.new",
    "POST /rooms": "rooms.create",
    "GET /rooms/{room}": "rooms.show",
    "POST /rooms/{room}": "rooms.change_members",
    "POST /rooms/{room}/rename": "rooms.rename",
    "POST /rooms/{room}/delete": "rooms.delete",
    "GET /chat/{room}": "chat.show",
    "POST /chat/{room}": "chat.say",
    "GET /chat/{room}/{message}": "chat.show",
    "POST /chat/{room}/{message}": "chat.say",
    "POST /chat/{room}/{message}/edit": "chat.edit",
    "POST /chat/{room}/{message}/delete": "chat.delete",
    "POST /chat/{room}/{message}/control": "chat.click",
    "GET /chat/{room}/{message}/files/{file}": "chat.file",
    "GET /activity": "activity.show",
    "GET /waiting": "activity.waiting",
    "GET /tasks/{task}": "task.show",
    "GET /tasks/{task}/trace": "task.trace",
    "GET /tasks/{task}/files/{step}/{file}": "task.file",
    "POST /tasks/{task}/control": "task.control",
    "POST /tasks/{task}/reply": "task.reply",
    "POST /tasks/{task}/branch": "task.branch",
    "GET /sagas": "sagas.index",
    "GET /sagas/{saga}": "sagas.show",
    "POST /sagas/{saga}/rename": "sagas.rename",
    "POST /sagas/{saga}/merge": "sagas.merge",
    "POST /sagas/{saga}/attach": "sagas.attach",
    "GET /memory": "personal.lines",
    "POST /memory": "personal.remember",
    "POST /memory/{line}/share": "personal.share",
    "POST /memory/{line}/forget": "personal.forget",
    "GET /settings": "personal.show",
    "POST /settings": "personal.change",
    "POST /tokens": "personal.create_token",
    "POST /tokens/{token}/revoke": "personal.revoke_token",
    "GET /automation": "automation.show",
    "GET /automation/new/{kind}": "automation.new",
    "POST /automation/new/{kind}": "automation.create",
    "POST /automation/{trigger}/change": "automation.change",
    "POST /automation/{trigger}/secret": "automation.reveal",
    "GET /agents": "agents.show",
    "GET /spend": "spend.show",
}
FOR_ADMINS = {
    "POST /agents/{agent}/pause": "agents.pause",
    "POST /agents/{agent}/resume": "agents.resume",
    "GET /keys": "agents.show_keys",
    "POST /keys/{model}": "agents.set_key",
    "POST /keys/{model}/remove": "agents.remove_key",
    "GET /audit": "audit.show",
}

_imported: dict[str, ModuleType] = {}


def add_to(app: web.Application, runtime: Runtime) -> None:
    site = Site(runtime)
    app.on_shutdown.append(site.close)
    for audience, table in (("anyone", OPEN), ("members", FOR_MEMBERS), ("admins", FOR_ADMINS)):
        for address, page in table.items():
            method, path = address.split()
            app.router.add_route(method, path, partial(_serve, site, audience, page))


async def _serve(site: Site, audience: str, page: str, request: web.Request) -> web.StreamResponse:
    module, function = page.split(".")
    handler = getattr(await _module(module), function)
    response: web.StreamResponse = await (await _module("guard")).serve(site, request, audience, handler)
    return response


async def _module(name: str) -> ModuleType:
    if name not in _imported:
        _imported[name] = await asyncio.to_thread(importlib.import_module, f"bot.surfaces.console.{name}")
    return _imported[name]
