"""Listing, reading, starting and deciding tasks.

Whatever needs Markdown is imported where it is used, so that `task list` starts quickly.
"""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from adapters.posts import Post
from bot.core.refusals import Forbidden, Missing
from bot.core.workspace import Workspace
from bot.operations.caller import Caller, Done
from bot.operations.operation import Limit, Number, operation
from bot.operations.tasks.summary import Summary, TaskId
from storage import search, tasks
from storage import steps as s
from storage.chat import Json, State
from storage.database import Transaction
from storage.journal import Journal
from storage.record import WAITING, Record
from storage.tasks import Task

if TYPE_CHECKING:
    from bot.delivery.view.thread import Scene

MOST_SCANNED = 1000
"""For one page. A person who can open few of them gets a short page and a cursor."""

Cursor = Annotated[str, Field(pattern=r"^([0-9]{1,15}-[0-9a-f]+)?$", description="The last page's `next`.")]
RetryKey = Annotated[
    str,
    Field(max_length=200, description="Any text. The same request with the same key takes effect only once."),
]
Verdict = Literal["approve", "reject", "withdraw", "happened", "did not happen"]


@dataclass(frozen=True, slots=True)
class Page:
    tasks: list[Summary]
    next: str | None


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


@operation("GET", "/api/tasks", mcp=True)
async def list_tasks(
    caller: Caller,
    state: State | None = None,
    agent: str = "",
    words: Annotated[str, Field(description="Only tasks whose title or answer has them all.")] = "",
    limit: Limit = 20,
    cursor: Cursor = "",
) -> Page:
    """List the tasks that you can open, newest first. A subtask is listed only while it waits."""
    conditions = ["(parent IS NULL OR state IN ('approval', 'question', 'unconfirmed'))"]
    conditions += ["state = :state"] * bool(state) + ["agent = :agent"] * bool(agent)
    at, _, id = cursor.partition("-")
    values: Json = {"state": state, "agent": agent, "at": int(at or 2**62), "id": id}
    async with caller.workspace.store.reading() as tx:
        if words:
            hits = {f"hit{n}": hit for n, (hit, _) in enumerate(await search.find(tx, words, MOST_SCANNED))}
            conditions.append(f"id IN ({', '.join(f':{name}' for name in hits) or 'NULL'})")
            values |= hits
        scanned = await tasks.select(
            tx,
            f"""{" AND ".join(conditions)} AND created_at <= :at AND (created_at < :at OR id < :id)
                ORDER BY created_at DESC, id DESC LIMIT :most""",
            most=(most := limit + 1 if caller.route == "cli" else MOST_SCANNED),
            **values,
        )
        scanned = await tasks.as_shown(tx, scanned)
    found = []
    for count, task in enumerate(scanned, 1):
        found += [Summary.of(task)] if state in (None, task.state) and await caller.can_open(task) else []
        if count == most or (len(found) == limit and count < len(scanned)):
            return Page(found, f"{task.created_at}-{task.id}")
    return Page(found, None)


@operation("GET", "/api/tasks/{task}", mcp=True)
async def read_task(caller: Caller, task: TaskId, since: Number = 0) -> Thread:
    """Read a task's thread from step `since` on, and the cards that wait in it or in its subtasks."""
    from bot.delivery.view.scenes import scene_of

    workspace, found = caller.workspace, await caller.task(task)
    async with workspace.store.reading() as tx:
        found, *children = await tasks.family(tx, await tasks.get(tx, found.id))
        scene = replace(await scene_of(tx, workspace, found), link=workspace.paths.page(found))
        entries, run = _entries(scene, since), scene.record.run
        cards = await _cards(tx, workspace, [found, *children])
        summary = Summary.of(replace(found, state=scene.held_up or found.state))
        return Thread(summary, entries, cards, run.start.seq if run else found.length)


@operation("GET", "/api/tasks/{task}/steps")
async def read_steps(caller: Caller, task: TaskId, since: Number = 0, limit: Limit = 500) -> list[s.Step]:
    """Read a task's record: model calls, arguments, results, tokens, cost and timing."""
    found = await caller.task(task)
    async with caller.workspace.store.reading() as tx:
        record = (await Journal.open(tx, await tasks.get(tx, found.id))).record
        return [_readable(step, record) for step in record.steps[since : since + limit]]


@operation("GET", "/api/tasks/{task}/files/{name}")
async def read_attachment(caller: Caller, task: TaskId, name: str, step: Number | None = None) -> bytes:
    """Fetch a file that the agent attached: the latest of that name, or the one in the entry at `step`."""
    from bot.delivery.view.scenes import scene_of
    from bot.delivery.view.thread import shown

    found = await caller.task(task)
    async with caller.workspace.store.reading() as tx:
        scene = await scene_of(tx, caller.workspace, found)
        items = [item for run in scene.record.runs for item in shown(scene, run) if step in (None, item.step)]
    files = {file.name: file for item in items if item.wanted.post for file in item.wanted.post.files}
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
        return await _cards(tx, caller.workspace, waiting)


@operation("POST", "/api/tasks", mcp=True)
async def create_task(
    caller: Caller,
    agent: Annotated[str, Field(description="The agent's handle.")],
    prompt: str,
    requester: Annotated[str, Field(description="Only for the operator: whose task it is.")] = "",
    key: RetryKey = "",
) -> Summary:
    """Start a task. It runs in the background, with a thread in your DM with the agent."""
    from adapters.markdown import literal
    from bot.core.words import one_line
    from bot.engine.tasks import starting
    from bot.operations.tasks import acting as task_operations

    if requester:
        caller = Caller(caller.workspace, caller.named(requester), caller.route)
    workspace, id = caller.workspace, _id_of(caller, key, agent, prompt)
    prompt = workspace.store.secrets.hide(prompt)
    source = f"From {task_operations.ROUTES[caller.route]}: {literal(one_line(prompt, 300))}"
    task = starting.placed(workspace, agent, caller.person, caller.route, source, prompt, id=id)
    async with workspace.store.transaction() as tx:
        if earlier := await tasks.starting_with(tx, id):
            return Summary.of(earlier[0])
        return Summary.of(await starting.start(tx, workspace, task, prompt) or task)


@operation("POST", "/api/tasks/{task}/replies", mcp=True)
async def reply_to_task(caller: Caller, task: TaskId, text: str, key: RetryKey = "") -> Done:
    """Say something to a task's agent: a correction, an answer or a follow-up. It decides nothing."""
    from bot.operations.tasks import acting as task_operations

    found = await caller.task(task)
    message = key and _id_of(caller, key, found.id, text)
    async with caller.workspace.store.transaction() as tx:
        relayed = (await Journal.open(tx, await tasks.get(tx, found.id))).record.relayed
        if not (said := next((said for said in relayed if message and said.message == message), None)):
            said = await task_operations.say(
                tx, caller, found, text, task_operations.ROUTES[caller.route], message
            )
    held = " A person must first decide on its card; a reply cannot." * (said.role == "held")
    return Done(f"Your reply went to task {found.id}, where {found.agent} will read it.{held}")


@operation("POST", "/api/tasks/{task}/cards/{card}")
async def decide(
    caller: Caller, task: TaskId, card: Number, verdict: Verdict, reason: str = "", remember: bool = False
) -> Done:
    """Decide on one card. With `remember`, the agent keeps the reason in its memory."""
    from bot.operations.tasks import acting as task_operations

    try:
        found = await caller.task(task)
    except Forbidden:  # An approver decides on cards of tasks that they cannot open.
        if not (theirs := [each for each in await caller.waiting() if each.id.startswith(task)]):
            raise
        found = theirs[0]
    await task_operations.control(
        caller, found, verdict, caller.route, card=card, reason=reason, remember=remember
    )
    async with caller.workspace.store.reading() as tx:
        record = (await Journal.open(tx, await tasks.get(tx, found.id))).record
        return Done(_card(caller.workspace, found, record, card).post.status)


@operation("POST", "/api/tasks/{task}/stop")
async def stop_task(caller: Caller, task: TaskId) -> Done:
    """Stop a task and its subtasks. Nothing is undone."""
    from bot.operations.tasks import acting as task_operations

    found = await caller.task(task)
    await task_operations.control(caller, found, "stop", caller.route)
    return Done(f"Stopping task {found.id}.")


@operation("POST", "/api/tasks/{task}/branches")
async def branch_task(
    caller: Caller, task: TaskId, step: Number | None = None, text: str = "", key: RetryKey = ""
) -> Summary:
    """Start a new task with this one's record up to a step, and say `text` to it."""
    from bot.operations.tasks import acting as task_operations

    found = await caller.task(task)
    id = _id_of(caller, key, found.id, str(step), text)
    return Summary.of(await task_operations.branch(caller, found, caller.route, step=step, text=text, id=id))


def _id_of(caller: Caller, key: str, *request: str) -> str:
    """The same for a retry, and for no one else's request. Random without a key."""
    return tasks.new_id(key and repr((caller.workspace.config.workspace, caller.identity, key, *request)))


def _entries(scene: "Scene", since: int) -> list[Entry]:
    from bot.delivery.view.thread import shown

    task, record = scene.task, scene.record
    entries = [
        Entry(step.seq, step.author.name, Post("notice", text=step.own_words))
        for step in record.steps[since:]
        if isinstance(step, s.Said) and step.role != "context" and step.message not in record.erased
    ]
    for run in (run for run in record.runs if not run.end or run.end.seq >= since):
        for item in shown(scene, run):
            if item.wanted.post and item.wanted.keep == "always" and item.step >= since:
                files = tuple(replace(file, path="") for file in item.wanted.post.files)
                entries.append(Entry(item.step, f"@{task.agent}", replace(item.wanted.post, files=files)))
    return sorted(entries, key=lambda entry: entry.step)


async def _cards(tx: Transaction, workspace: Workspace, among: list[Task]) -> list[Card]:
    cards = []
    for task in (task for task in among if task.state in WAITING):
        record = (await Journal.open(tx, await tasks.get(tx, task.id))).record
        cards += [_card(workspace, task, record, record.card.step.seq)] if record.card else []
    return cards


def _card(workspace: Workspace, task: Task, record: Record, number: int) -> Card:
    from bot.delivery.view.cards import card_post

    card = record.cards[number]
    post = card_post(task, card, record.uses[card.step.call], workspace.roles, in_chat=False)
    return Card(task.id, number, card.state, post)


def _readable(step: s.Step, record: Record) -> s.Step:
    """Without deleted words, and without paths on the bot's host."""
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
