"""A task's page: its thread, its trace, and what a person can do to it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

from aiohttp import web

from adapters.errors import PlatformError
from bot import operations
from bot.api import tasks as api
from bot.console import graph, transcript
from bot.console.transcript import Turn
from bot.console.visit import ROUTE, Visit, download, number, to
from bot.refusals import Forbidden, Invalid, Missing
from bot.view.scenes import scene_of
from bot.view.thread import Scene
from bot.view.wanted import Wanted
from bot.workspace import Workspace
from storage import outbox, tasks
from storage.chat import Control, Json
from storage.database import Transaction
from storage.journal import Journal
from storage.record import WAITING
from storage.tasks import Task

RUNS_SHOWN = 20
STEPS_SHOWN = 100


async def show(visit: Visit) -> web.Response:
    task, count = await visit.access.task(visit.part("task")), number(visit.query("runs")) or RUNS_SHOWN
    async with visit.store.reading() as tx:
        scene = await scene_of(tx, visit.workspace, task)
        runs = scene.record.runs[-count:]
        turns = transcript.turns(scene, runs)
        values: Json = await _about(tx, scene) | {
            "more": count * 2 if len(scene.record.runs) > count else None,
            "graphs": [
                graph.laid_out(use)
                for run in runs
                for use in run.uses
                if use.children and use.call.tool == "plan"
            ],
            "turns": [await _as_streamed(tx, visit.workspace, task, turn) for turn in turns],
        }
        for child in values["children"]:
            values["turns"] += await waiting_card(visit, tx, child)
    return await visit.page("task", thread_link=await _thread_link(visit, task), **values)


async def trace(visit: Visit) -> web.Response:
    task = await visit.access.task(visit.part("task"))
    async with visit.store.reading() as tx:
        scene = await scene_of(tx, visit.workspace, task)
        steps = scene.record.steps[: number(visit.query("before"))][-STEPS_SHOWN:]
        values: Json = await _about(tx, scene) | {
            "lines": [transcript.line(scene.record, step) for step in steps]
        }
    return await visit.page("trace", thread_link=await _thread_link(visit, task), **values)


async def file(visit: Visit) -> web.StreamResponse:
    step, index = number(visit.part("step")), number(visit.part("file")) or 0
    task = await _open_or_deciding(visit, step)
    async with visit.store.reading() as tx:
        scene = await scene_of(tx, visit.workspace, task)
        turns = [turn for run in scene.record.runs for turn in transcript.posts(scene, run)]
    for post in (turn.post for turn in turns if turn.step == step and turn.post):
        for found in post.files[index:][:1]:
            return download(found.name, Path(found.path) if found.path else found.text)
    raise Missing("That task has no such file.")


async def control(visit: Visit) -> web.Response:
    chosen, card = chosen_control(visit), number(visit.field("card"))
    if card is None and chosen != "stop":
        raise Invalid("Decide with the buttons on the card, so that it is clear which one you saw.")
    task, remember = await _open_or_deciding(visit, card), bool(visit.field("remember"))
    await operations.control(
        visit.access, task, chosen, ROUTE, card=card, reason=visit.field("reason"), remember=remember
    )
    return visit.back()


async def reply(visit: Visit) -> web.Response:
    await api.reply_to_task(visit.access, visit.part("task"), visit.field("text"), visit.field("nonce"))
    return visit.back()


async def branch(visit: Visit) -> web.Response:
    new = await api.branch_task(visit.access, visit.part("task"), number(visit.field("step")))
    return to(f"/tasks/{new.id}")


def chosen_control(visit: Visit) -> Control:
    if (chosen := visit.field("control")) not in get_args(Control):
        raise Invalid("Press one of the buttons.")
    return cast(Control, chosen)


async def waiting_card(visit: Visit, tx: Transaction, task: Task) -> list[Turn]:
    """The card that the task waits on, if any."""
    if task.state not in WAITING:
        return []
    scene = await scene_of(tx, visit.workspace, task)
    card, run = scene.record.card, scene.record.run
    return (
        [turn for turn in transcript.posts(scene, run) if turn.card == card.step.seq] if card and run else []
    )


async def _open_or_deciding(visit: Visit, card: int | None) -> Task:
    """A named approver may be unable to open a task, and still gets the card that waits on them."""
    try:
        return await visit.access.task(visit.part("task"))
    except Forbidden:
        for task in await visit.access.waiting():
            if task.id == visit.part("task"):
                async with visit.store.reading() as tx:
                    if any(turn.card == card for turn in await waiting_card(visit, tx, task)):
                        return task
        raise


async def _about(tx: Transaction, scene: Scene) -> Json:
    task, record = scene.task, scene.record
    family = await tasks.family(tx, await tasks.home_of(tx, task))
    return {
        "task": replace(task, state=scene.held_up or task.state),
        "parent": next((each for each in family if each.id == task.parent), None),
        "children": [each for each in family if each.parent and task.id in (each.parent, each.home)],
        "tokens": record.tokens,
        "worked": record.worked,
        "can_stop": record.stoppable,
    }


async def _as_streamed(tx: Transaction, workspace: Workspace, task: Task, turn: Turn) -> Turn:
    """What the model is writing is not in the record yet, but it is on its way to the thread."""
    if turn.post and turn.post.kind == "progress":
        step = (await Journal.open(tx, await tasks.get(tx, task.id))).record.steps[turn.step]
        entry = await outbox.get(tx, task.account, f"{workspace.key(task, step)}r")
        if entry and (post := Wanted.decoded(entry.wanted).post) and post.kind == "progress":
            return replace(turn, post=post)
    return turn


async def _thread_link(visit: Visit, task: Task) -> str:
    """The operator can open every task, but reads only the console's rooms that they are in."""
    if not (task.thread and (directory := visit.workspace.connected(task.account))):
        return ""
    with suppress(PlatformError):
        if task.platform != "console" or visit.person.id in await directory.members(task.room):
            return await directory.link(task.room, task.thread)
    return ""
