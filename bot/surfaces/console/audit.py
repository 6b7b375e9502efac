"""Serves the page of the audit log, with names in place of ids."""

import json
from dataclasses import dataclass

from aiohttp import web

from bot.delivery.view.names import RoomNames
from bot.operations import memory, tokens
from bot.operations.audit_log import Event, read_audit
from bot.operations.triggers import definitions
from bot.surfaces.console.visit import Visit, number
from gate.roles import Roles
from storage import audit, notes, tasks, triggers
from storage.chat import Person
from storage.console import rooms

ENTRIES_SHOWN = 100
UNSHOWN = ("name", "card", "title")
"""Details that the row shows in another way."""


@dataclass(frozen=True, slots=True)
class Row:
    event: Event
    actor: str
    subject: str
    """The schedule, watch, rule, memory line or token that it is about."""
    details: dict[str, str]


async def show(visit: Visit) -> web.Response:
    chosen = {name: visit.query(name) for name in ("action", "actor", "task")}
    events = await read_audit(visit.access, ENTRIES_SHOWN, number(visit.query("before")), **chosen)
    subjects = {line.id: line.line for line in await memory.list_memory(visit.access)}
    subjects |= {token.id: token.label for token in await tokens.list_tokens(visit.access)}
    opened = {event.task for event in events if event.task and event.detail is not None}
    async with visit.store.reading() as tx:
        subjects |= {trigger.id: definitions.title(trigger) for trigger in await triggers.select(tx)}
        titles = {task.id: task.title for id in opened for task in await tasks.starting_with(tx, id)}
        actions, actors = await audit.distinct(tx, "action"), await audit.distinct(tx, "actor")
        known, sagas = await rooms.people(tx), await notes.read(tx, "sagas")
    room_names = RoomNames(visit.workspace.connections, visit.workspace.roles)
    names = Names(visit.workspace.roles, known, sagas, subjects, room_names)
    return await visit.page(
        "audit",
        rows=[await names.row(event) for event in events],
        titles=titles,
        actions={action: action.capitalize() for action in actions},
        actors={actor: name for name, actor in sorted({names.person(it): it for it in actors}.items())},
        older=events[-1].at if len(events) >= ENTRIES_SHOWN else None,
    )


@dataclass(frozen=True, slots=True)
class Names:
    """What the ids in the log are called, as far as its reader may know."""

    roles: Roles
    people: dict[str, Person]
    sagas: dict[str, str]
    subjects: dict[str, str]
    rooms: RoomNames

    def person(self, account: str) -> str:
        identity = self.roles.owner_of(account)
        return (self.people.get(identity) or rooms.stranger(identity)).name

    async def row(self, event: Event) -> Row:
        detail = event.detail or {}
        subject = self.subjects.get(detail.get("id", "")) or detail.get("title") or ""
        details = {
            key: await self._written(key, value, detail.get("agent", ""))
            for key, value in detail.items()
            if value and value != subject and key not in UNSHOWN and not (subject and key == "id")
        }
        return Row(event, detail.get("name") or self.person(event.actor), subject, details)

    async def _written(self, key: str, value: object, agent: str) -> str:
        if isinstance(value, list):
            return ", ".join([await self._written(key, each, agent) for each in value])
        if not isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        if key in ("saga", "into"):
            return self.sagas.get(value, "a saga with no name")
        if key in ("room", "reads"):
            return await self.rooms.of_entry(agent, value)
        return self.person(value) if key in ("person", "members") else value
