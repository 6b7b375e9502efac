"""Serves the pages of memory, personal settings and API tokens."""

from aiohttp import web

from bot.core import personal_settings
from bot.delivery.view.names import RoomNames
from bot.operations import memory, settings, tokens
from bot.surfaces.console.visit import Visit, button, to
from storage.console import rooms


async def lines(visit: Visit) -> web.Response:
    names, kept = RoomNames(visit.workspace.connections, visit.workspace.roles), []
    for line in reversed(await memory.list_memory(visit.access)):
        room = await names.of(line.platform, line.agent, line.room) if line.room else ""
        kept.append((line, memory.is_author(visit.access, line), room))
    return await visit.page("memory", lines=kept)


async def remember(visit: Visit) -> web.Response:
    """Keeps a line in this person's DM with the agent, from where they can share it."""
    agent = visit.field("agent")
    room = rooms.dm_id(agent, visit.person.id)
    await memory.remember(visit.access, agent, visit.field("line"), room=room, key=visit.key)
    return to("/memory")


async def show(visit: Visit, new_token: str = "") -> web.Response:
    async with visit.store.reading() as tx:
        values = await personal_settings.of(tx, visit.access.identity)
        mine = {token.id for token in await tokens.tokens_of(tx, visit.workspace.roles, visit.person)}
    listed = await tokens.list_tokens(visit.access)
    own, others = [it for it in listed if it.id in mine], [it for it in listed if it.id not in mine]
    return await visit.page("settings", values=values, tokens=own, others=others, new_token=new_token)


async def change(visit: Visit) -> web.Response:
    values = {name: visit.field(name) for name in personal_settings.NAMES}
    await settings.change_settings(visit.access, values)
    return to("/settings")


async def create_token(visit: Visit) -> web.Response:
    return await show(visit, await tokens.create_token(visit.access, label=visit.field("label")))


share = button(memory.share_memory, then="/memory")
forget = button(memory.forget, then="/memory")
revoke_token = button(tokens.revoke_token, then="/settings")
