"""Schedules, watches and channel rules."""

from typing import cast, get_args

from aiohttp import web

from bot.console.visit import ROUTE, Visit, to
from bot.refusals import Invalid, Missing
from bot.triggers import definitions, operations, presets
from storage.chat import Json
from storage.triggers import Kind

LISTS = ("reads", "repos", "branches", "contains", "files")
"""The keys whose values are typed with commas between them."""


async def show(visit: Visit, secret: tuple[str, str] | None = None) -> web.Response:
    return await visit.page("automation", triggers=await operations.listed(visit.access), secret=secret)


async def new(visit: Visit) -> web.Response:
    return await visit.page("trigger", kind=_kind(visit), presets=presets)


async def create(visit: Visit) -> web.Response:
    kind = _kind(visit)
    values: Json = {key: visit.field(key) for key in definitions.TABLES[kind].model_fields}
    for key in values.keys() & LISTS:
        values[key] = [item.strip() for item in values[key].split(",") if item.strip()]
    await operations.create(visit.access, kind, values, ROUTE)
    return to("/automation")


async def change(visit: Visit) -> web.Response:
    if (action := visit.field("do")) not in get_args(operations.Action):
        raise Invalid("Press one of the buttons.")
    task = await operations.change(
        visit.access, visit.part("trigger"), cast(operations.Action, action), ROUTE
    )
    return to(f"/tasks/{task.id}" if task else "/automation")


async def reveal(visit: Visit) -> web.Response:
    id = visit.part("trigger")
    return await show(visit, (id, await operations.secret(visit.access, id)))


def _kind(visit: Visit) -> Kind:
    for kind in definitions.TABLES:
        if kind == visit.part("kind"):
            return kind
    raise Missing("Choose a schedule, a watch or a rule.")
