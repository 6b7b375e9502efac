"""Model keys and the audit log."""

from aiohttp import web

from bot import keys
from bot.console.visit import ROUTE, Visit, number, to
from gate import audit
from storage import tasks

ENTRIES_SHOWN = 100


async def show_keys(visit: Visit) -> web.Response:
    async with visit.store.reading() as tx:
        endings = await keys.listed(tx)
    return await visit.page("keys", endings=endings)


async def set_key(visit: Visit) -> web.Response:
    key = next(iter(visit.fields("key")), "")
    async with visit.store.transaction() as tx:
        await keys.put(tx, visit.workspace.loaded, visit.part("model"), key, visit.person, ROUTE)
    return to("/keys")


async def remove_key(visit: Visit) -> web.Response:
    async with visit.store.transaction() as tx:
        await keys.remove(tx, visit.part("model"), visit.person, ROUTE)
    return to("/keys")


async def show_audit(visit: Visit) -> web.Response:
    """An entry's details can quote its task, so they show only to an admin who can open that task."""
    async with visit.store.reading() as tx:
        entries = await audit.entries(tx, ENTRIES_SHOWN, number(visit.query("before")))
        ids = {entry["task"] for entry in entries if entry["task"]}
        named = [task for id in ids for task in await tasks.starting_with(tx, id)]
    titles = {task.id: task.title for task in named if await visit.access.can_open(task)}
    for entry in entries:
        if entry["task"] and entry["task"] not in titles:
            entry["detail"] = {}
    older = None
    if len(entries) == ENTRIES_SHOWN:
        # A page starts over at its last moment, which further entries may share.
        older = entries[-1]["at"] + (entries[0]["at"] != entries[-1]["at"])
    return await visit.page("audit", entries=entries, titles=titles, older=older)
