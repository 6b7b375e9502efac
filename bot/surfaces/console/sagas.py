"""Serves the pages of sagas."""

from aiohttp import web

from bot.operations import sagas
from bot.operations.tasks.addresses import task_at
from bot.surfaces.console.visit import Visit, number, to

PAGE = 50


async def index(visit: Visit) -> web.Response:
    offset = number(visit.query("offset")) or 0
    found = await sagas.list_sagas(visit.access, PAGE + 1, offset)
    return await visit.page("sagas", sagas=found[:PAGE], older=offset + PAGE if found[PAGE:] else None)


async def show(visit: Visit) -> web.Response:
    found = await sagas.find(visit.access, visit.part("saga"))
    others = [other for other in await sagas.latest(visit.access, 4 * PAGE) if other.id != found.id]
    totals = await sagas.totals(visit.workspace, found)
    return await visit.page("saga", saga=totals, tasks=found.tasks, others=others)


async def rename(visit: Visit) -> web.Response:
    await sagas.rename_saga(visit.access, visit.part("saga"), visit.field("name"))
    return await _to_saga(visit, visit.part("saga"))


async def merge(visit: Visit) -> web.Response:
    await sagas.merge_sagas(visit.access, visit.part("saga"), visit.field("into"))
    return await _to_saga(visit, visit.field("into"))


async def attach(visit: Visit) -> web.Response:
    saga = await sagas.find(visit.access, visit.part("saga"))
    task = await task_at(visit.access, visit.field("task"))
    await sagas.attach_task(visit.access, saga.id, task.id, from_any_saga=bool(visit.field("move")))
    return to(f"/sagas/{saga.id}")


async def _to_saga(visit: Visit, id: str) -> web.Response:
    return to(f"/sagas/{(await sagas.find(visit.access, id)).id}")
