"""Model keys and the audit log."""

from aiohttp import web

from bot.api import admin
from bot.console.visit import Visit, number, to
from storage import tasks

ENTRIES_SHOWN = 100


async def show_keys(visit: Visit) -> web.Response:
    endings = {key.model: key.ending for key in await admin.list_keys(visit.access)}
    return await visit.page("keys", endings=endings)


async def set_key(visit: Visit) -> web.Response:
    await admin.set_key(visit.access, visit.part("model"), next(iter(visit.fields("key")), ""))
    return to("/keys")


async def remove_key(visit: Visit) -> web.Response:
    await admin.remove_key(visit.access, visit.part("model"))
    return to("/keys")


async def show_audit(visit: Visit) -> web.Response:
    entries = await admin.read_audit(visit.access, ENTRIES_SHOWN, number(visit.query("before")))
    opened = {entry.task for entry in entries if entry.task and entry.detail is not None}
    async with visit.store.reading() as tx:
        titles = {task.id: task.title for id in opened for task in await tasks.starting_with(tx, id)}
    older = entries[-1].at if len(entries) >= ENTRIES_SHOWN else None
    return await visit.page("audit", entries=entries, titles=titles, older=older)
