"""Makes and changes the console's shared rooms.

Any member can make one, and anyone in a room can change it.
"""

import asyncio
import unicodedata
from collections.abc import Collection
from dataclasses import replace

from adapters.console import messages
from bot.core.config import trigger_checks
from bot.core.refusals import Invalid, Missing, Refusal
from bot.operations import memory
from bot.operations.caller import Caller
from bot.operations.triggers import definitions
from storage import listings, notes, signals, tasks, triggers
from storage import memory as lines
from storage.chat import Person
from storage.console import message_rows, rooms
from storage.console.rooms import Room
from storage.database import Transaction
from storage.journal import Journal
from storage.steps import StopAsked
from storage.triggers import Trigger

LONGEST_NAME = 40


async def candidates(caller: Caller) -> list[Person]:
    """Lists the agents, everyone under `[people]`, and every other member who has signed in."""
    config = caller.workspace.config
    async with caller.workspace.store.reading() as tx:
        known = {name: rooms.stranger(name) for name in config.people} | await rooms.people(tx)
    people = sorted((one for one in known.values() if one.standing == "member"), key=lambda one: one.name)
    return [*map(rooms.agent, config.agents), *people]


async def create_room(caller: Caller, name: str, members: Collection[str]) -> str:
    """Makes a room with the caller in it, and returns its id."""
    name, chosen = _checked(name), [one.id for one in await candidates(caller) if one.id in members]
    async with caller.transaction() as tx:
        if not (id := await rooms.create(tx, name, [*chosen, caller.person.id])):
            raise _taken(name)
        await caller.audit(tx, "create room", room=name)
    return id


async def change_members(caller: Caller, id: str, add: Collection[str], remove: Collection[str]) -> None:
    """Adds and removes members, and stops the tasks of an agent that is removed."""
    known = await candidates(caller)
    async with caller.transaction() as tx:
        room = await _locked(tx, caller, id)
        added = [one for one in known if one.id in add and not room.has(one.id)]
        removed = [one for one in room.members if one.id in remove]
        if all(rooms.is_agent(one.id) for one in {*room.members, *added} - {*removed}):
            raise Invalid("Leave at least one person in the room, or delete it.")
        await rooms.add(tx, id, (one.id for one in added))
        await rooms.remove(tx, id, (one.id for one in removed))
        for one in removed:
            if rooms.is_agent(one.id):
                await _stop_tasks(tx, caller, room, one.name)
        changes = {"added": added, "removed": removed}
        if named := {verb: ", ".join(one.name for one in who) for verb, who in changes.items() if who}:
            await messages.note(tx, id, caller.person, " and ".join(map(" ".join, named.items())) + ".")
            await caller.audit(tx, "change room", room=room.name, **named)


async def rename_room(caller: Caller, id: str, name: str) -> None:
    """Renames a room, also in the schedules, watches and rules that name it."""
    name = _checked(name)
    async with caller.transaction() as tx:
        if (room := await _locked(tx, caller, id)).name == name:
            return
        if name in (await rooms.names(tx)).values():
            raise _taken(name)
        old, new = _entries(room.name), f"console:#{name}"
        _refuse_if_configured(caller, room, old)
        for trigger in await _triggers_naming(tx, old):
            settings = dict(trigger.settings)
            if settings.get("room") in old:
                settings["room"] = new
            if "reads" in settings:
                settings["reads"] = [new if entry in old else entry for entry in settings["reads"]]
            await triggers.put(tx, replace(trigger, settings=settings))
        await rooms.rename(tx, id, name)
        await notes.write(tx, "ids", {f"room {new}": id})
        await _forget_ids(tx, old)
        await messages.note(tx, id, caller.person, f"renamed #{room.name} to #{name}.")
        await caller.audit(tx, "rename room", room=name, was=room.name)
    await caller.workspace.identities.learn({})


async def delete_room(caller: Caller, id: str) -> None:
    """Deletes a room with its messages, files and memory, and stops its tasks."""
    workspace = caller.workspace
    async with caller.transaction() as tx:
        room = await _locked(tx, caller, id)
        _refuse_if_configured(caller, room, entries := _entries(room.name, id))
        for trigger in await _triggers_naming(tx, entries):
            raise Refusal(f"A {trigger.kind} of {trigger.owner.name}'s uses #{room.name}. Delete that first.")
        for agent in room.agents:
            await _stop_tasks(tx, caller, room, agent)
        for line in await lines.kept_in(tx, "console", id):
            await memory.remove(tx, caller, line)
        files = await messages.remove_all(tx, id)
        await rooms.delete(tx, room)
        await _forget_ids(tx, entries)
        await caller.audit(tx, "delete room", room=room.name)
    await workspace.identities.learn({})
    folder = messages.files_in(workspace.paths.data / "accounts" / "console")
    for file in files:
        await asyncio.to_thread((folder / file.id).unlink, missing_ok=True)


def _checked(name: str) -> str:
    name = unicodedata.normalize("NFC", "-".join(name.removeprefix("#").lower().split()))
    if not (0 < len(name) <= LONGEST_NAME and all(map(rooms.fits_a_name, name))):
        raise Invalid(f"Give the room a name of at most {LONGEST_NAME} letters, digits, - and _.")
    return name


def _taken(name: str) -> Invalid:
    return Invalid(f"There is already a room #{name}. Choose another name.")


async def _locked(tx: Transaction, caller: Caller, id: str) -> Room:
    tx.lock("console rooms")
    if not ((room := await rooms.get(tx, id)) and room.has(caller.person.id)):
        raise Missing("You are in no such room. Ask one of its members to add you.")
    if room.direct:
        raise Invalid("A DM cannot be changed. Make a room instead.")
    return room


async def _stop_tasks(tx: Transaction, caller: Caller, room: Room, agent: str) -> None:
    """Stops an agent's tasks in a room, which closes their cards, and takes their progress down."""
    under_way = await listings.under_way_in(tx, "console", room.id)
    for home in (task for task in under_way if task.agent == agent):
        for task in await tasks.family(tx, home):
            if (journal := await Journal.open(tx, task)).record.stoppable:
                journal.add(StopAsked(caller.person, caller.route))
                await journal.wake()
        for message in await messages.latest(tx, room.id, home.thread, 200) if home.thread else ():
            if message.post and message.post.kind == "progress":
                await message_rows.remove(tx, room.id, message.id)


def _entries(*references: str) -> list[str]:
    """Lists each way in which a setting can name the room."""
    return [f"console:{sign}{reference}" for reference in references for sign in ("#", "")]


def _refuse_if_configured(caller: Caller, room: Room, entries: list[str]) -> None:
    config = caller.workspace.config
    for agent in config.agents:
        for key, entry in config.rooms_named(agent) + trigger_checks.rooms_named(config, agent):
            if entry in entries:
                raise Refusal(f"The config file names #{room.name} at {key}. Have that changed first.")


async def _triggers_naming(tx: Transaction, entries: list[str]) -> list[Trigger]:
    found = await triggers.take_all(tx, configured=0)
    return [it for it in found if any(entry in entries for _, entry in definitions.table_of(it).rooms)]


async def _forget_ids(tx: Transaction, entries: list[str]) -> None:
    for entry in entries:
        await notes.remove(tx, "ids", f"room {entry}")
    tx.signal(signals.IDS)
