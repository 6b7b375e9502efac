"""Reads a task's thread, steps and files, and the cards that wait for a person."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

from adapters.posts import Post
from bot.core.refusals import Missing
from bot.core.workspace import Workspace
from bot.delivery.view.cards import card_post
from bot.delivery.view.scenes import scene_of
from bot.delivery.view.thread import Scene, shown
from bot.operations.caller import Caller
from bot.operations.operation import Limit, Number, operation
from bot.operations.tasks.summary import Summary, TaskId, summary_of
from gate.roles import Roles
from storage import steps as s
from storage import tasks
from storage.chat import State
from storage.database import Transaction
from storage.journal import Journal
from storage.record import WAITING, Record
from storage.tasks import Task


@dataclass(frozen=True, slots=True)
class Entry:
    """One message of a task's thread."""

    step: int
    author: str
    post: Post


@dataclass(frozen=True, slots=True)
class Card:
    """Something that waits for a person. A decision names its task and its number."""

    task: str
    number: int
    state: State
    post: Post


@dataclass(frozen=True, slots=True)
class Thread:
    """Entries before step `since` will not change any more, so the next reading can start there."""

    task: Summary
    entries: list[Entry]
    cards: list[Card]
    since: int


@operation("GET", "/api/tasks/{task}", mcp=True)
async def read_task(caller: Caller, task: TaskId, since: Number = 0) -> Thread:
    """Read a task's thread from step `since` on, and the cards that wait in it or in its subtasks."""
    workspace, found = caller.workspace, await caller.task(task)
    async with workspace.store.reading() as tx:
        found, *children = await tasks.family(tx, await tasks.get(tx, found.id))
        scene = await scene_of(tx, workspace.config, workspace.roles, found)
        scene = replace(scene, link=workspace.paths.page(found))
        entries, run = _entries(scene, since), scene.record.run
        cards = await _cards(tx, workspace.roles, [found, *children])
        summary = await summary_of(tx, workspace, replace(found, state=scene.held_up or found.state))
        return Thread(summary, entries, cards, run.start.seq if run else found.length)


@operation("GET", "/api/tasks/{task}/steps")
async def read_steps(caller: Caller, task: TaskId, since: Number = 0, limit: Limit = 500) -> list[s.Step]:
    """Read a task's record: model calls, arguments, results, tokens, cost and timing."""
    found = await caller.task(task)
    async with caller.workspace.store.reading() as tx:
        record = (await Journal.of(tx, found.id)).record
        return [_readable(step, record) for step in record.steps[since : since + limit]]


@operation("GET", "/api/tasks/{task}/files/{name}")
async def read_attachment(caller: Caller, task: TaskId, name: str, step: Number | None = None) -> bytes:
    """Fetch a file that the agent attached: the latest of that name, or the one in the entry at `step`."""
    posts = await posts_at(caller.workspace, await caller.task(task), step)
    files = {file.name: file for post in posts for file in post.files}
    if not (file := files.get(name)):
        raise Missing(f"That task has no such file. It has: {', '.join(files) or 'none'}.")
    try:
        return await asyncio.to_thread(Path(file.path).read_bytes) if file.path else file.text.encode()
    except FileNotFoundError:
        raise Missing(f"{name} has been deleted from the bot's data folder.") from None


@operation("GET", "/api/waiting")
async def list_waiting(caller: Caller) -> list[Card]:
    """List the proposals, questions and unconfirmed effects that you can answer, oldest first."""
    waiting = await caller.waiting()
    async with caller.workspace.store.reading() as tx:
        return await _cards(tx, caller.workspace.roles, waiting)


async def posts_at(workspace: Workspace, task: Task, step: int | None) -> list[Post]:
    """Lists the posts that a task's thread shows for one step, or with no step for all."""
    async with workspace.store.reading() as tx:
        scene = await scene_of(tx, workspace.config, workspace.roles, task)
        items = [item for run in scene.record.runs for item in shown(scene, run)]
    return [item.wanted.post for item in items if item.wanted.post and step in (None, item.step)]


def _entries(scene: Scene, since: int) -> list[Entry]:
    task, record = scene.task, scene.record
    said = (it for it in record.messages(since) if it.role != "context" and it.message not in record.erased)
    entries = [Entry(it.seq, it.author.name, Post("notice", text=it.own_words)) for it in said]
    for run in (run for run in record.runs if not run.end or run.end.seq >= since):
        for item in shown(scene, run):
            if item.wanted.post and item.wanted.keep == "always" and item.step >= since:
                files = tuple(replace(file, path="") for file in item.wanted.post.files)
                entries.append(Entry(item.step, f"@{task.agent}", replace(item.wanted.post, files=files)))
    return sorted(entries, key=lambda entry: entry.step)


async def _cards(tx: Transaction, roles: Roles, among: list[Task]) -> list[Card]:
    cards = []
    for task in (task for task in among if task.state in WAITING):
        record = (await Journal.of(tx, task.id)).record
        cards += [card_of(roles, task, record, record.card.step.seq)] if record.card else []
    return cards


def card_of(roles: Roles, task: Task, record: Record, number: int) -> Card:
    card = record.cards[number]
    post = card_post(task, card, record.uses[card.step.call], roles, in_chat=False)
    return Card(task.id, number, card.state, post)


def _readable(step: s.Step, record: Record) -> s.Step:
    """Gives a step without deleted words, and without paths on the bot's host."""
    match step:
        case s.Said():
            return replace(step, text="" if step.message in record.erased else step.text, attachments=())
        case s.Gathered():
            return replace(step, earlier=tuple(it for it in step.earlier if it.message not in record.erased))
        case s.Compacted() if step is not record.compacted:
            return replace(step, summary="")
        case s.Finished():
            return replace(step, attachment=Path(step.attachment).name)
    return step
