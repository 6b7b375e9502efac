"""Deleting one person's data: their tasks, what they set up, and their words in other people's tasks.

Erasing destroys the evidence of where their words went. So that is noted first, and the note goes last.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from bot.app.upkeep import deleting, erasing, provenance
from bot.app.upkeep.provenance import Reach
from bot.app.upkeep.traces import Them, Words, lines_of
from bot.core.refusals import Refusal
from bot.core.workspace import Workspace
from bot.operations.triggers import signing
from gate.roles import OPERATOR
from storage import audit, deletion, memory, notes, tasks, triggers
from storage.chat import Person
from storage.console import rooms
from storage.database import Store
from storage.tasks import Task

T = TypeVar("T")

UNDER_WAY = "people being deleted"
AT_ONCE = 250
"""Tasks in one transaction."""


@dataclass(frozen=True, slots=True)
class Deleted:
    own: list[Task]
    others: set[str]
    """The ids of other people's tasks that held something of theirs."""


async def delete_person(workspace: Workspace, person: Person) -> Deleted:
    store, identity = workspace.store, workspace.roles.identity(person)
    ids = workspace.roles.accounts(identity)
    them = Them({f"{platform}:{id}" for platform, id in ids.items()}, set())
    async with store.reading() as tx:
        own = await tasks.requested_by(tx, ids, 2**31)
        if busy := [task.id for task in own if not await deleting.is_done(tx, task)]:
            raise Refusal(f"These tasks of theirs have not ended. Stop them first: {', '.join(busy)}")
        remembered = [kept for kept in await memory.select(tx) if kept.author in them.accounts]
        set_up = [each for each in await triggers.select(tx) if them.are(each.owner)]
        families = {task.id for home in own for task in await tasks.family(tx, home)}
    reach = await _reach(store, identity, them, remembered)

    listed = [*(kept.line for kept in remembered), *(each.settings.get("prompt", "") for each in set_up)]
    await erasing.Posts(them, reach, _in_notices(listed, own)).erase(store)
    others = set[str]()
    for some in _batches(sorted(reach.tasks() - families)):
        others |= await erasing.from_tasks(store, workspace.paths.data, some, them, reach)
    async with store.transaction() as tx:
        for trigger in await triggers.take_all(tx):
            if them.are(trigger.owner):
                await signing.forget(tx, trigger.id)
        dms = {rooms.dm_id(agent, identity) for agent in workspace.config.agents}
        await deletion.remove_belongings(tx, ids, dms | {task.room for task in own if task.direct})
    await _remove_tasks(store, workspace.paths.data, own)
    async with store.transaction() as tx:
        await notes.remove(tx, UNDER_WAY, identity)
        await audit.log(tx, "delete person", OPERATOR.account, "cli", None, person=identity)
    await deletion.overwrite(store)
    return Deleted(own, others)


async def _reach(store: Store, identity: str, them: Them, remembered: list[memory.Memory]) -> Reach:
    """Find and note where their words went, including what an earlier run that was cut short had found."""
    reach = Reach()
    async with store.reading() as tx:
        names, heard, passed_on = json.loads((await notes.read(tx, UNDER_WAY)).get(identity, "[[], {}, {}]"))
    them.names.update(names)
    for known, noted in ((reach.heard, heard), (reach.passed_on, passed_on)):
        known.update({task: set(lines) for task, lines in noted.items()})
    await provenance.survey(store, them, remembered, reach)
    async with store.transaction() as tx:
        note = json.dumps([them.names, reach.heard, reach.passed_on], default=list)
        await notes.write(tx, UNDER_WAY, {identity: note})
    return reach


def _in_notices(listed: list[str], own: list[Task]) -> Callable[[str], Words]:
    """The words to erase from each room's notices: memories and schedules, and that room's task titles."""
    anywhere, titles = set[str]().union(*map(lines_of, listed)), defaultdict[str, set[str]](set)
    for task in own:
        titles[task.room] |= lines_of(task.title)
    return cache(lambda room: Words(anywhere | titles[room]))


async def _remove_tasks(store: Store, data: Path, own: list[Task]) -> None:
    gone = set[str]()
    for some in _batches(own):
        async with store.transaction() as tx:
            gone |= await deleting.remove_rows(tx, some, unname=True)
    await deleting.finish(store, data)
    if woken := ", ".join(task.id for task in own if task.id not in gone):
        raise Refusal(f"These tasks of theirs have just woken. Stop them, then run this again: {woken}")


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + AT_ONCE] for start in range(0, len(items), AT_ONCE))
