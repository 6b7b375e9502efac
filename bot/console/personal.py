"""Memory, personal settings and API tokens."""

from aiohttp import web

from adapters.console import rooms
from bot.api import agents, people
from bot.console.visit import Visit, to
from bot.personal import memory, settings


async def lines(visit: Visit) -> web.Response:
    kept = [(line, memory.is_author(visit.access, line)) for line in await memory.visible(visit.access)]
    return await visit.page("memory", lines=kept[::-1])


async def remember(visit: Visit) -> web.Response:
    """It is kept in their DM with the agent, and can be shared from there."""
    agent = visit.field("agent")
    await agents.keep_line(visit.access, agent, visit.field("line"), rooms.dm_id(agent, visit.person.id))
    return to("/memory")


async def share(visit: Visit) -> web.Response:
    await agents.share_memory(visit.access, visit.part("line"))
    return to("/memory")


async def forget(visit: Visit) -> web.Response:
    await agents.forget(visit.access, visit.part("line"))
    return to("/memory")


async def show(visit: Visit, new_token: str = "") -> web.Response:
    async with visit.store.reading() as tx:
        values = await settings.of(tx, visit.access.identity)
        tokens = await people.tokens_of(tx, visit.workspace, visit.person)
    return await visit.page("settings", values=values, tokens=tokens, new_token=new_token)


async def change(visit: Visit) -> web.Response:
    async with visit.store.transaction() as tx:
        for name in settings.NAMES:
            await settings.change(tx, visit.access.identity, name, visit.field(name))
    return to("/settings")


async def create_token(visit: Visit) -> web.Response:
    return await show(visit, await people.create_token(visit.access))


async def revoke_token(visit: Visit) -> web.Response:
    await people.revoke_token(visit.access, visit.part("token"))
    return to("/settings")
