"""The page of the audit log, with names in place of ids."""

import json
from dataclasses import dataclass

from aiohttp import web

from bot.api import admin, people
from bot.api.admin import Event
from bot.console.visit import Visit, number
from bot.personal import memory
from bot.triggers import definitions
from bot.view.names import Names
from gate import audit
from storage import notes, tasks, triggers

ENTRIES_SHOWN = 100
UNSHOWN = ("id", "name", "card", "title")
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
    events = await admin.read_audit(visit.access, ENTRIES_SHOWN, number(visit.query("before")), **chosen)
    subjects = {line.id: line.line for line in await memory.visible(visit.access)}
    subjects |= {token.id: token.label for token in await people.list_tokens(visit.access)}
    opened = {event.task for event in events if event.task and event.detail is not None}
    async with visit.store.reading() as tx:
        names, sagas = await Names.read(tx, visit.workspace), await notes.read(tx, "sagas")
        subjects |= {trigger.id: definitions.title(trigger) for trigger in await triggers.select(tx)}
        titles = {task.id: task.title for id in opened for task in await tasks.starting_with(tx, id)}
        actions, actors = await audit.distinct(tx, "action"), await audit.distinct(tx, "actor")
    return await visit.page(
        "audit",
        rows=[_row(event, names, subjects, sagas) for event in events],
        titles=titles,
        actions={action: action.capitalize() for action in actions},
        actors={actor: name for name, actor in sorted({names.person(it): it for it in actors}.items())},
        older=events[-1].at if len(events) >= ENTRIES_SHOWN else None,
    )


def _row(event: Event, names: Names, subjects: dict[str, str], sagas: dict[str, str]) -> Row:
    detail = event.detail or {}

    def written(key: str, value: object) -> str:
        if isinstance(value, list):
            return ", ".join(written(key, each) for each in value)
        if not isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        if key in ("saga", "into"):
            return sagas.get(value, "a saga with no name")
        if key in ("room", "reads"):
            return names.entry(value)
        return names.person(value) if key in ("person", "members") else value

    subject = subjects.get(detail.get("id", "")) or detail.get("title") or ""
    details = {
        key: written(key, it) for key, it in detail.items() if it and it != subject and key not in UNSHOWN
    }
    if "id" in detail and not subject:
        details["id"] = detail["id"]
    return Row(event, detail.get("name") or names.person(event.actor), subject, details)
