"""Shared rooms. Any member can make one, and anyone in a room can change who else is."""

import re

from aiohttp import web

from adapters.console import rooms
from adapters.console.rooms import Room
from bot.console.visit import ROUTE, Visit, to
from bot.refusals import Invalid
from gate import audit
from storage.chat import Person


async def new(visit: Visit) -> web.Response:
    return await visit.page("room", room=None, candidates=await _candidates(visit))


async def create(visit: Visit) -> web.Response:
    name = "-".join(visit.field("name").removeprefix("#").lower().split())
    if not re.fullmatch(r"[\w-]{1,40}", name):
        raise Invalid("Give the room a name of at most 40 letters, digits, - and _.")
    chosen = await _chosen(visit)
    async with visit.store.transaction() as tx:
        if not (id := await rooms.create(tx, name, [*chosen, visit.person.id])):
            raise Invalid(f"There is already a room #{name}. Choose another name.")
    return to(f"/chat/{id}")


async def members(visit: Visit) -> web.Response:
    return await visit.page("room", room=await _shared(visit), candidates=await _candidates(visit))


async def seat(visit: Visit) -> web.Response:
    room, chosen = await _shared(visit), await _chosen(visit)
    if all(map(rooms.is_agent, chosen)):
        raise Invalid("Leave at least one person in the room.")
    async with visit.store.transaction() as tx:
        await rooms.seat(tx, room.id, chosen)
        await audit.log(tx, "change room", visit.person.account, ROUTE, None, room=room.name, members=chosen)
    return to(f"/chat/{room.id}" if visit.person.id in chosen else "/")


async def _shared(visit: Visit) -> Room:
    if (room := await visit.room(visit.part("room"))).direct:
        raise Invalid("A DM has no other members. Make a room instead.")
    return room


async def _candidates(visit: Visit) -> list[Person]:
    """The agents, everyone under `[people]`, and every other member who has signed in."""
    config = visit.workspace.config
    async with visit.store.reading() as tx:
        known = {name: rooms.stranger(name) for name in config.people} | await rooms.people(tx)
    people = sorted((one for one in known.values() if one.standing == "member"), key=lambda one: one.name)
    return [*map(rooms.agent, config.agents), *people]


async def _chosen(visit: Visit) -> list[str]:
    return [one.id for one in await _candidates(visit) if one.id in visit.fields("member")]
