"""A new task that starts with another's record up to some step."""

import asyncio
from dataclasses import replace

from bot.core.refusals import Invalid, Refusal
from bot.core.workspace import Workspace
from bot.engine.tasks import starting
from skills.checkouts.checkout import copy_notes
from skills.space import NoSpace, leave_room
from storage import steps as s
from storage import tree_copies, trees
from storage.database import Transaction
from storage.deleted_messages import files_of
from storage.journal import Damaged, Journal
from storage.tasks import Task


async def copy_files(workspace: Workspace, original: Task, new: Task) -> None:
    """Copy a task's files as they are now. Links stay links, and special files are left out."""
    source, copy = workspace.paths.files(original), workspace.paths.files(new)
    try:
        await asyncio.to_thread(lambda: leave_room(copy, trees.size(source)))
    except NoSpace as error:
        raise Refusal(f"The task's files cannot be copied to a branch: {error}") from None
    await asyncio.to_thread(tree_copies.copy, source, copy)
    await asyncio.to_thread(copy_notes, source, copy)


async def branch(tx: Transaction, workspace: Workspace, original: Task, new: Task, step: int | None) -> Task:
    """Make the branch. Calls that were open are closed, so that no approval or effect carries over."""
    source = (await Journal.of(tx, original.id)).record
    if isinstance(source, Damaged):
        raise Refusal(source.problem)
    steps = source.steps
    if original.parent:
        raise Invalid(f"That is part of task {original.home}. Branch that one.")
    if step is not None and not 0 <= step < len(steps):
        raise Invalid(f"That task has steps 0 to {len(steps) - 1}.")
    end = len(steps) if step is None else step + 1
    created = await starting.create(tx, workspace, replace(new, saga=original.saga))
    journal = await Journal.open(tx, created or new)
    later_deletions = (later for later in steps[end:] if isinstance(later, s.Erased))
    journal.add(*steps[:end], *later_deletions, as_they_were=True)
    record = journal.record
    # No deletion would find the files of later messages here.
    await workspace.paths.remove_files(journal.task, files_of(steps) - files_of(record.steps))
    for use in record.open_uses:
        started = use.started or use.children
        text = "It belongs to the original task." if started else "Not run: this branch starts before it."
        journal.add(s.Finished(use.call.id, "unknown" if started else "skipped", text))
    if not record.runs:
        journal.add(s.RunStarted())
    if record.run:
        journal.add(s.RunEnded("finished", silent=True))
    journal.add(s.Branched(original.id))
    await journal.wake()
    return journal.task
