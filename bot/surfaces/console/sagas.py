"""The pages of sagas."""

from aiohttp import web

from bot.operations import sagas
from bot.surfaces.api.addresses import task_at
from bot.surfaces.console.visit import ROUTE, Visit, to


async def index(visit: Visit) -> web.Response:
    return await visit.page("sagas", sagas=await sagas.listed(visit.access))


async def show(visit: Visit) -> web.Response:
    saga = await sagas.get(visit.access, visit.part("saga"))
    others = [other for other in await sagas.listed(visit.access) if other.id != saga.id]
    return await visit.page("saga", saga=saga, others=others)


async def rename(visit: Visit) -> web.Response:
    saga = await sagas.get(visit.access, visit.part("saga"))
    await sagas.rename(visit.access, saga, visit.field("name"), ROUTE)
    return to(f"/sagas/{saga.id}")


async def merge(visit: Visit) -> web.Response:
    saga = await sagas.get(visit.access, visit.part("saga"))
    into = await sagas.get(visit.access, visit.field("into"))
    await sagas.merge(visit.access, saga, into, ROUTE)
    return to(f"/sagas/{into.id}")


async def attach(visit: Visit) -> web.Response:
    saga = await sagas.get(visit.access, visit.part("saga"))
    task = await task_at(visit.access, visit.field("task"))
    await sagas.attach(visit.access, task, saga, ROUTE, move=bool(visit.field("move")))
    return to(f"/sagas/{saga.id}")
