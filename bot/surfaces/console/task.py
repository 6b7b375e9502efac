"""Serves a task's page: its thread, its trace, and what a person can do to it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from aiohttp import web

from adapters.errors import PlatformError
from bot.core.refusals import Invalid, Missing, Refusal
from bot.core.words import STATES
from bot.core.workspace import Workspace
from bot.delivery.view import buttons
from bot.delivery.view.scenes import scene_of
from bot.delivery.view.states import HALTS, halts_of
from bot.delivery.view.wanted import Wanted
from bot.operations.tasks import acting, deciding, reading
from bot.surfaces.console import transcript
from bot.surfaces.console.transcript import ThreadItem
from bot.surfaces.console.visit import Visit, download, number, to
from storage import listings, outbox, tasks
from storage.chat import Control, Json
from storage.database import Transaction
from storage.journal import Journal
from storage.record import WAITING
from storage.steps import Branched
from storage.tasks import Task

RUNS_SHOWN = 20
STEPS_SHOWN = 100


async def show(visit: Visit) -> web.Response:
    task, count = await visit.access.task(visit.part("task")), number(visit.query("runs")) or RUNS_SHOWN
    async with visit.store.reading() as tx:
        scene = await scene_of(tx, visit.workspace.config, visit.workspace.roles, task)
        runs, more = scene.record.runs[-count:], len(scene.record.runs) > count
        subtasks = await _subtasks(tx, task)
        turns = transcript.turns(scene, runs, await _held(tx, visit.workspace, subtasks))
        turns = [await _as_streamed(tx, visit.workspace, task, turn) for turn in turns]
        for subtask in (each for each in subtasks if not more or each.created_at >= runs[0].start.at):
            its_scene = await scene_of(tx, visit.workspace.config, visit.workspace.roles, subtask)
            cards = transcript.cards(its_scene)
            turns += [transcript.among(scene.record, card) for card in cards]
    by_id = {each.id: each for each in (task, *subtasks)}
    turns = [await offered(visit, by_id[turn.task], turn) for turn in sorted(turns, key=lambda it: it.place)]
    about = await _about(visit, task)
    return await visit.page("task", turns=turns, more=count + RUNS_SHOWN if more else None, **about)


async def trace(visit: Visit) -> web.Response:
    task = await visit.access.task(visit.part("task"))
    async with visit.store.reading() as tx:
        record = (await Journal.of(tx, task.id)).record
        steps = record.steps[: number(visit.query("before"))][-STEPS_SHOWN:]
        lines = [transcript.line(record, step) for step in steps]
    return await visit.page("trace", lines=lines, **await _about(visit, task))


async def file(visit: Visit) -> web.StreamResponse:
    step, index = number(visit.part("step")), number(visit.part("file")) or 0
    task = await deciding.task_of_card(visit.access, visit.part("task"), step)
    for post in await reading.posts_at(visit.workspace, task, step):
        for found in post.files[index:][:1]:
            return download(found.name, Path(found.path) if found.path else found.text)
    raise Missing("That task has no such file.")


async def control(visit: Visit) -> web.Response:
    chosen, card = visit.pressed("control", Control), number(visit.field("card"))
    if card is None and chosen not in ("stop", "revoke"):
        raise Invalid("Decide with the buttons on the card, so that it is clear which one you saw.")
    task = await deciding.task_of_card(visit.access, visit.part("task"), card)
    reason, remember = visit.field("reason"), bool(visit.field("remember"))
    choice = deciding.Choice.of_a_form(*visit.chosen_calls())
    unkept = await deciding.control(
        visit.access, task, chosen, card=card, reason=reason, remember=remember, choice=choice
    )
    if unkept:
        raise Refusal(f"Your decision stands. {unkept}")
    return visit.back()


async def reply(visit: Visit) -> web.Response:
    await acting.reply_to_task(visit.access, visit.part("task"), visit.field("text"), visit.key)
    return visit.back()


async def branch(visit: Visit) -> web.Response:
    step = number(visit.field("step"))
    new = await acting.branch_task(visit.access, visit.part("task"), step, key=visit.key)
    return to(f"/tasks/{new.id}")


async def offered(visit: Visit, task: Task, turn: ThreadItem) -> ThreadItem:
    """Gives the turn with the buttons that this person can use."""
    return replace(turn, post=turn.post and await buttons.offered(visit.access, task, turn.card, turn.post))


async def _subtasks(tx: Transaction, task: Task) -> list[Task]:
    return listings.below(task, await tasks.family(tx, await tasks.home_of(tx, task)))


async def _held(tx: Transaction, workspace: Workspace, subtasks: list[Task]) -> dict[str, str]:
    """Says what keeps each of these from working, for those that have not ended."""
    halt_of = await halts_of(tx, workspace.config)
    halted = {it.id: HALTS[halt] for it in subtasks if it.state == "working" and (halt := halt_of(it.agent))}
    waiting = {it.id: STATES[it.state] for it in subtasks if it.state in WAITING}
    return {id: words.lower() for id, words in (halted | waiting).items()}


async def _about(visit: Visit, task: Task) -> Json:
    """Gathers what both tabs show around the thread or the trace. The totals include the subtasks."""
    async with visit.store.reading() as tx:
        [task], children = await tasks.as_shown(tx, [await tasks.get(tx, task.id)]), await _subtasks(tx, task)
        records = [(await Journal.open(tx, each)).record for each in (task, *children)]
        own_from = records[0].own_from
        fork = records[0].steps[own_from] if own_from else None
        originals = await tasks.starting_with(tx, fork.source) if isinstance(fork, Branched) else []
        about = {
            "task": task,
            "parent": await tasks.get(tx, task.parent) if task.parent else None,
            "children": children,
            "own_from": own_from,
            "cost": listings.total_cost([task, *children]),
            "tokens": sum(record.tokens for record in records),
            "worked": sum(record.worked for record in records),
        }
    return about | {
        "original": next(iter([each for each in originals if await visit.access.can_open(each)]), None),
        "can_stop": not await buttons.refusals(visit.access, task, None, "stop"),
        "thread_link": await _thread_link(visit, task),
    }


async def _as_streamed(tx: Transaction, workspace: Workspace, task: Task, turn: ThreadItem) -> ThreadItem:
    """Shows what the model is writing, which is on its way to the thread and not in the record yet."""
    if turn.post and turn.post.kind == "progress":
        step = (await Journal.of(tx, task.id)).record.steps[turn.step]
        entry = await outbox.get(tx, task.account, f"{workspace.paths.post(task, step)}r")
        if entry and (post := Wanted.decoded(entry.wanted).post) and post.kind == "progress":
            return replace(turn, post=post)
    return turn


async def _thread_link(visit: Visit, task: Task) -> str:
    """Links to the thread, unless it is in a console room that the visitor is not in."""
    if not (task.thread and (directory := visit.workspace.connections.get(task.account))):
        return ""
    with suppress(PlatformError):
        if task.platform != "console" or visit.person.id in await directory.members(task.room):
            return await directory.link(task.room, task.thread)
    return ""
