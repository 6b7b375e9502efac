"""Deleting tasks, from every table but the audit log. Nothing is deleted in chat.

What is left to do once a task's rows have gone is noted in the same commit, so `finish` completes a deletion
that was cut short.
"""

import asyncio
import json
import re
from collections.abc import Iterable, Sequence, Set
from pathlib import Path

from adapters.console import messages
from bot.core.refusals import Refusal
from gate.roles import OPERATOR
from skills.checkouts.checkout import NOTES
from storage import audit, deletion, notes, search, signals, tasks, trees
from storage.database import Store, Transaction
from storage.journal import Damaged, Journal
from storage.tasks import Task

ENDED = ("finished", "failed", "stopped", "out_of_budget")
GONE = "[deleted]"
TASK_ID = re.compile("(?<![0-9a-f])[0-9a-f]{16}(?![0-9a-f])")

_FOLDERS = ("tasks/{}", f"tasks/{{}}{NOTES}", "sent/{}")
_FILES_LEFT = "files to delete"
_IDS_LEFT = "ids to delete"


async def delete_task(store: Store, data: Path, task: Task) -> None:
    if task.parent:
        raise Refusal(f"That is part of task {task.home}. Delete that one.")
    async with store.transaction() as tx:
        if not await remove_rows(tx, [task], unname=True):
            raise Refusal(f"That task has not ended. Run `threadwork task stop {task.id}` first.")
        await audit.log(tx, "delete task", OPERATOR.account, "cli", task.id)
    await finish(store, data)
    await deletion.overwrite(store)


async def remove_rows(
    tx: Transaction, homes: Sequence[Task], *, unname: bool = False, unless_after: int = 2**62
) -> set[str]:
    """Delete tasks with their children, and return their ids. A family stays if any of it is not done."""
    gone = []
    for id in sorted(home.id for home in homes):
        tx.lock(id)
        if home := await tasks.find(tx, id):
            family = await tasks.family(tx, home)
            if all([await is_done(tx, task) and task.updated_at <= unless_after for task in family]):
                gone += family
    said = await deletion.remove_tasks(tx, gone)
    await notes.write(tx, _FILES_LEFT, {path.format(t.id): t.id for path in _FOLDERS for t in gone})
    await discard_uploads(tx, said)
    await notes.write(tx, _IDS_LEFT, {task.id: "" for task in gone if unname})
    tx.signal(signals.STEPS_REWRITTEN)
    return {task.id for task in gone}


async def is_done(tx: Transaction, task: Task) -> bool:
    """Whether a task has ended. One that cannot be read counts as ended, whatever its state says."""
    ended = task.state in ENDED and not task.wake_at
    return ended or isinstance((await Journal.open(tx, task)).record, Damaged)


async def discard_uploads(tx: Transaction, bodies: Iterable[str]) -> None:
    """Have `finish` remove the files of these console messages."""
    folder = messages.files_in(Path("accounts", "console"))
    files = (folder / file["id"] for body in bodies for file in json.loads(body).get("files", ()))
    await notes.write(tx, _FILES_LEFT, {str(file): "" for file in files})


async def finish(store: Store, data: Path) -> None:
    """Do what is left of every deletion so far. If a file cannot go, it raises once all the others have."""
    async with store.reading() as tx:
        ids = await notes.read(tx, _IDS_LEFT)
    if ids:
        await _unname(store, ids.keys())
        await _done(store, _IDS_LEFT, ids)
    for path, error in (await remove_files(store, data)).items():
        raise OSError(error.errno, error.strerror, str(data / path))


async def remove_files(store: Store, data: Path) -> dict[str, OSError]:
    """Remove the files of what has been deleted. Returns the paths that could not go, which stay noted."""
    failed = {}
    async with store.reading() as tx:
        left = await notes.read(tx, _FILES_LEFT)
        # The same cause gives the same id, so a new task may have come to own the folder.
        paths = [path for path, id in left.items() if not await tasks.starting_with(tx, id)]
    for path in paths:
        try:
            await asyncio.to_thread(trees.remove, data / path)
        except OSError as error:
            failed[path] = error
    await _done(store, _FILES_LEFT, left.keys() - failed.keys())
    return failed


async def _done(store: Store, owner: str, names: Iterable[str]) -> None:
    if names := list(names):
        async with store.transaction() as tx:
            for name in names:
                await notes.remove(tx, owner, name)


async def _unname(store: Store, ids: Set[str]) -> None:
    """Take these ids out of what other tasks and notices say, in one reading of every row."""

    def without(text: str) -> str:
        return TASK_ID.sub(lambda found: GONE if found[0] in ids else found[0], text)

    for column in (deletion.STEPS, deletion.POSTS, deletion.CONSOLE, deletion.TITLES, deletion.SOURCES):
        async for page in deletion.pages(store, column):
            if rows := [row for row in page if not ids.isdisjoint(TASK_ID.findall(row[column.name]))]:
                async with store.transaction() as tx:
                    for row in rows:
                        await deletion.rewrite(tx, column, row, without(row[column.name]))
                    if column is deletion.STEPS:
                        await search.rewrite(tx, [row["task"] for row in rows], lambda _, text: without(text))
                    tx.signal(signals.STEPS_REWRITTEN)
