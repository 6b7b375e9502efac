"""Memory, personal settings and API tokens."""

from aiohttp import web

from bot.core import personal_settings
from bot.delivery.view.names import RoomNames
from bot.operations import memory
from bot.surfaces.api import agents, people
from bot.surfaces.console.visit import Visit, to
from storage.console import rooms


async def lines(visit: Visit) -> web.Response:
    names, kept = RoomNames(visit.workspace), []
    for line in reversed(await memory.visible(visit.access)):
        room = await names.of(line.platform, line.agent, line.room) if line.room else ""
        kept.append((line, memory.is_author(visit.access, line), room))
    return await visit.page("memory", lines=kept)


async def remember(visit: Visit) -> web.Response:
    """It is kept in their DM with the agent, and can be shared from there."""
    agent = visit.field("agent")
    room = rooms.dm_id(agent, visit.person.id)
    await agents.keep_line(visit.access, agent, visit.field("line"), room, visit.key)
    return to("/memory")


async def share(visit: Visit) -> web.Response:
    await agents.share_memory(visit.access, visit.part("line"))
    return to("/memory")


async def forget(visit: Visit) -> web.Response:
    await agents.forget(visit.access, visit.part("line"))
    return to("/memory")


async def show(visit: Visit, new_token: str = "") -> web.Response:
    async with visit.store.reading() as tx:
        values = await personal_settings.of(tx, visit.access.identity)
        mine = {token.id for token in await people.tokens_of(tx, visit.workspace, visit.person)}
    listed = await people.list_tokens(visit.access)
    tokens, others = [it for it in listed if it.id in mine], [it for it in listed if it.id not in mine]
    return await visit.page("settings", values=values, tokens=tokens, others=others, new_token=new_token)


async def change(visit: Visit) -> web.Response:
    async with visit.store.transaction() as tx:
        for name in personal_settings.NAMES:
            await personal_settings.change(tx, visit.access.identity, name, visit.field(name))
    return to("/settings")


async def create_token(visit: Visit) -> web.Response:
    return await show(visit, await people.create_token(visit.access, label=visit.field("label")))


async def revoke_token(visit: Visit) -> web.Response:
    await people.revoke_token(visit.access, visit.part("token"))
    return to("/settings")
