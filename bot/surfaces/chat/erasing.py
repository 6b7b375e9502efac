"""Taking a deleted message out of a task, and an old title out of all that shows it."""

import re
from collections.abc import Callable
from dataclasses import replace

from adapters.markdown import literal
from adapters.posts import Post
from bot.core.workspace import Workspace
from bot.delivery.view.attachments import NO_LONGER_HEARD
from bot.delivery.view.cards import card_post
from bot.delivery.view.wanted import Wanted
from storage import audit, deletion, outbox, search, signals, tasks
from storage.database import Transaction
from storage.journal import Journal
from storage.record import Record
from storage.steps import Decided, Erased, Said
from storage.tasks import Task

UNTITLED = "A deleted message"


async def erase(tx: Transaction, workspace: Workspace, task: Task, message: str) -> None:
    """Every agent that heard the message is told of its deletion, and only the first has anything to do."""
    journal = await Journal.of(tx, task.id)
    if message in journal.record.erased:
        return
    await _erase_speech(journal, message)
    journal.add(Erased(message))
    await journal.save_without_waking()
    if files := tuple(sorted(journal.stray_files)):
        await _erase_files(workspace, journal, Erased(message, files))
    await _erase_reasons(workspace, journal, message)
    if began_with(journal.record, message):
        await search.forget(tx, task.id)
        await retitle(tx, journal.task, UNTITLED)


def began_with(record: Record, message: str) -> bool:
    """Whether the task's title was taken from this message."""
    return any(isinstance(first, Said) and first.message == message for first in record.steps[:1])


async def retitle(tx: Transaction, task: Task, title: str) -> None:
    """The root of a thread that the bot began quotes the title, and so does each copy of a card."""
    old = re.escape(literal(task.title))
    quoted = re.compile(rf"(?<=“){old}(?=”)|(?<=\[){old}(?=\]\()|(?<=: ){old}$")

    def renamed(text: str) -> str:
        return quoted.sub(lambda match: literal(title), text, count=1)

    def in_post(step: int, post: Post) -> Post:
        return replace(post, text=renamed(post.text)) if post.kind in ("card", "notice") else post

    await deletion.retitle(tx, task.id, title, renamed(task.source))
    await _rewrite_posts(tx, task, in_post)
    await search.rewrite(tx, [task.id], lambda id, text: "\n".join([title, *text.split("\n")[1:]]))
    tx.signal(signals.TASK_CHANGED, task.id)


async def _erase_files(workspace: Workspace, journal: Journal, erased: Erased) -> None:
    """Subtasks share the folder, so they may have read the files too."""
    tx, paths = journal.tx, set(erased.files)
    for task in await tasks.family(tx, await tasks.home_of(tx, journal.task)):
        if task.id != journal.task.id:
            relative = await Journal.open(tx, task)
            relative.add(erased)
            await relative.save_without_waking()
            paths |= relative.stray_files
    await workspace.paths.remove_files(journal.task, paths)


async def _erase_speech(journal: Journal, message: str) -> None:
    """Take a voice note's words out of the notice that showed what was heard."""
    gathered = journal.record.gathered.values()
    if notices := {step.seq for step in gathered if any(line.message == message for line in step.heard)}:
        gone = Post("notice", text=NO_LONGER_HEARD)
        await _rewrite_posts(journal.tx, journal.task, lambda step, post: gone if step in notices else post)


async def _erase_reasons(workspace: Workspace, journal: Journal, message: str) -> None:
    """The decision stands, on its card and in the audit log. Only the words that were typed with it go."""
    task, record, statuses = journal.task, journal.record, {}
    for number, card in record.cards.items():
        if isinstance(decision := card.closed_by, Decided) and decision.message == message:
            use = record.uses[card.step.call]
            statuses[number] = card_post(task, card, use, workspace.roles, in_chat=True).status
            await audit.forget_reason(journal.tx, task.id, number, decision.at)

    def in_post(step: int, post: Post) -> Post:
        return replace(post, status=statuses.get(step, post.status)) if post.kind == "card" else post

    if statuses:
        await _rewrite_posts(journal.tx, task, in_post)


async def _rewrite_posts(tx: Transaction, task: Task, change: Callable[[int, Post], Post]) -> None:
    def in_entry(step: int, encoded: str) -> str:
        wanted = Wanted.decoded(encoded)
        post = wanted.post and change(step, wanted.post)
        return encoded if post == wanted.post else replace(wanted, post=post).encoded()

    await outbox.rewrite(tx, task.id, in_entry)
