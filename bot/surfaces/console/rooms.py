"""Serves the pages on which shared rooms are made and changed."""

from aiohttp import web

from bot.core.refusals import Invalid
from bot.operations import rooms
from bot.surfaces.console.visit import Visit, button, to


async def new(visit: Visit) -> web.Response:
    return await visit.page("room", room=None, candidates=await rooms.candidates(visit.access))


async def create(visit: Visit) -> web.Response:
    return to(f"/chat/{await rooms.create_room(visit.access, visit.field('name'), visit.fields('member'))}")


async def show(visit: Visit) -> web.Response:
    if (room := await visit.room(visit.part("room"))).direct:
        raise Invalid("A DM has no other members. Make a room instead.")
    candidates = {one.id: one for one in (*await rooms.candidates(visit.access), *room.members)}
    return await visit.page("room", room=room, candidates=list(candidates.values()))


async def change_members(visit: Visit) -> web.Response:
    """Applies only the boxes that this person changed, so that it undoes nobody else's change."""
    id, ticked, were = visit.part("room"), set(visit.fields("member")), set(visit.fields("was"))
    await rooms.change_members(visit.access, id, add=ticked - were, remove=were - ticked)
    return to("/" if visit.person.id in were - ticked else f"/chat/{id}")


async def rename(visit: Visit) -> web.Response:
    await rooms.rename_room(visit.access, visit.part("room"), visit.field("name"))
    return to(f"/chat/{visit.part('room')}")


delete = button(rooms.delete_room, then="/")
