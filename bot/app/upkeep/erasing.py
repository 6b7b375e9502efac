"""Taking one person out of the tasks and posts that their words reached. Doing it twice changes nothing."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from adapters.console import messages
from adapters.markdown import literal
from adapters.posts import Post
from bot.app.upkeep import deleting
from bot.app.upkeep.deleting import GONE
from bot.app.upkeep.provenance import Reach
from bot.app.upkeep.traces import Them, Words
from bot.delivery.view.wanted import Wanted
from gate.roles import OPERATOR
from storage import codec, deletion, search, signals, tasks, trees
from storage import steps as s
from storage.cards import CardHistory
from storage.database import Row, Store, Transaction
from storage.journal import Journal
from storage.parts import Edit
from storage.record import Record
from storage.tasks import Task

WHY_NOT_RUN = "It held the words of someone whose data was deleted"


async def from_tasks(store: Store, data: Path, ids: Sequence[str], them: Them, reach: Reach) -> set[str]:
    """Take the person out of these tasks, and return those that held something of theirs."""
    changed = set()
    async with store.transaction() as tx:
        for id in ids:
            if (task := await tasks.find(tx, id)) and await _from_task(tx, data, task, them, reach):
                changed.add(id)
        await search.rewrite(tx, [*changed], lambda id, text: Words(reach.lines(id)).out_of(text))
        tx.signal(signals.STEPS_REWRITTEN)
    return changed


async def _from_task(tx: Transaction, data: Path, task: Task, them: Them, reach: Reach) -> bool:
    tx.lock(task.home)
    rows = await deletion.readable_steps(tx, task.id)
    old = [step for _, step in rows]
    theirs = {id for step in old for id in them.messages_in(step)}
    new = list(them.out_of_steps(old, Words(reach.passed_on.get(task.id, ()))))
    for (row, before), step in zip(rows, new, strict=True):
        if step != before:
            await deletion.rewrite(tx, deletion.STEPS, row, codec.encoded(step))

    words = Words(reach.lines(task.id))
    began = task.id in reach.began
    title = GONE if began else words.out_of(task.title)
    source = words.out_of(task.source.replace(literal(task.title), title) if began else task.source)
    if new == old and (title, source) == (task.title, task.source):
        return False
    await deletion.retitle(tx, task.id, title, source)

    tx.store.records.pop(task.id, None)
    journal = await Journal.of(tx, task.id)
    # As if deleted in chat, which also takes their files, and the model's summary and signed thoughts.
    # The thread's root stays, or nothing more would be posted under it.
    journal.add(*map(s.Erased, sorted({"none", *theirs} - {"", task.thread or ""})))
    for path in journal.stray_files | _files_of_the_root(old, task, theirs):
        await asyncio.to_thread(trees.unlink, data / "tasks", f"{task.home}/{path}")
    journal.add(*(closing := _closing_changed_calls(journal.record, old)))
    await (journal.wake() if closing else journal.save_without_waking())
    return True


def _files_of_the_root(steps: list[s.Step], task: Task, theirs: set[str]) -> set[str]:
    files = (file for step in steps if isinstance(step, s.Gathered) for file in step.files)
    return {path for it in files if it.message == task.thread and it.message in theirs for path in it.paths}


def _closing_changed_calls(record: Record, old: list[s.Step]) -> list[s.Step]:
    """Steps that close each waiting call whose arguments were changed, since nobody asked for those."""
    before, changed = Record(old), []
    for use in record.open_uses:
        card = use.cards[-1] if use.cards else None
        begun = use.started or use.children or (card and card.state != "approval")
        was = before.uses[use.call.id]
        edited_otherwise = card and not card.closed_by and _edit(card) != _edit(was.cards[-1])
        if not begun and (use.call.arguments != was.call.arguments or edited_otherwise):
            changed.append(use)
    closing: list[s.Step] = [s.Finished(it.call.id, "skipped", f"Not run. {WHY_NOT_RUN}.") for it in changed]
    if record.card and any(record.card is card for use in changed for card in use.cards):
        closing.insert(0, s.Decided(record.card.step.seq, "withdraw", OPERATOR, "cli", WHY_NOT_RUN))
    return closing


def _edit(card: CardHistory) -> Edit | None:
    return card.editing.edit if card.editing else None


class Posts:
    """Takes one person out of the outbox, and out of what the console's rooms show of it."""

    def __init__(self, them: Them, reach: Reach, in_notices: Callable[[str], Words]) -> None:
        """Prepare to erase one person. `in_notices` gives the words that a notice in a room may hold."""
        self._them, self._reach, self._in_notices = them, reach, in_notices
        self._task_of: dict[str, str] = {}
        self._quoting_them: set[str] = set()

    async def erase(self, store: Store) -> None:
        """Rewrite every post. This comes before rewriting steps, which say whose words a relay shows."""
        for column, erase in ((deletion.POSTS, self._from_entry), (deletion.CONSOLE, self._from_message)):
            async for page in deletion.pages(store, column):
                async with store.transaction() as tx:
                    for row in page:
                        with suppress(ValidationError):  # What cannot be read is shown to nobody.
                            await erase(tx, row)

    async def _from_entry(self, tx: Transaction, row: Row) -> None:
        key, task = row["key"], row["task"]
        if task:
            self._task_of[key] = task
        if row["kind"] == "relay" and task in self._reach.heard:
            for _, step in await deletion.readable_steps(tx, task, only=row["step"]):
                if isinstance(step, s.Said) and self._them.are(step.author):
                    self._quoting_them.add(key)
        if row["kind"] == "root" and task in self._reach.began:
            self._quoting_them.add(key)
        old = Wanted.decoded(row["wanted"])
        if old.post and (post := self._without(old.post, key, row["room"])) != old.post:
            await deletion.rewrite(tx, deletion.POSTS, row, replace(old, post=post).encoded())

    async def _from_message(self, tx: Transaction, row: Row) -> None:
        old: messages.Stored = messages.codec(messages.Stored).validate_json(row["body"])
        new = replace(old, post=old.post and self._without(old.post, old.key, old.room))
        if self._them.are(old.author):
            await deleting.discard_uploads(tx, [row["body"]])
            new = replace(old, author=self._them.unnamed(old.author), text=GONE, files=())
        if new != old:
            await deletion.rewrite(tx, deletion.CONSOLE, row, messages.encoded(new))

    def _without(self, post: Post, key: str, room: str) -> Post:
        if key in self._quoting_them:
            return replace(post, text=GONE)
        task = self._task_of.get(key)
        words = Words(self._reach.lines(task)) if task else self._in_notices(room)
        return self._them.out_of_post(post, words)
