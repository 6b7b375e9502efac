"""Decides on a task's cards, and stops it."""

from typing import Literal

from bot.core.refusals import Forbidden, Refusal
from bot.operations import memory
from bot.operations.caller import Caller, Done
from bot.operations.operation import Number, operation
from bot.operations.tasks.reading import card_of
from bot.operations.tasks.summary import TaskId
from gate import decisions
from storage.chat import Control
from storage.journal import Journal
from storage.tasks import Task

Verdict = Literal["approve", "reject", "withdraw", "happened", "did not happen"]


@operation("POST", "/api/tasks/{task}/cards/{card}")
async def decide(
    caller: Caller, task: TaskId, card: Number, verdict: Verdict, reason: str = "", remember: bool = False
) -> Done:
    """Decide on one card. With `remember`, the agent keeps a rejection's reason in its memory."""
    found = await task_of_card(caller, task, card)
    unkept = await control(caller, found, verdict, card=card, reason=reason, remember=remember)
    async with caller.workspace.store.reading() as tx:
        record = (await Journal.of(tx, found.id)).record
        return Done(f"{card_of(caller.workspace.roles, found, record, card).post.status} {unkept}".strip())


@operation("POST", "/api/tasks/{task}/stop")
async def stop_task(caller: Caller, task: TaskId) -> Done:
    """Stop a task and its subtasks. Nothing is undone."""
    await control(caller, found := await caller.task(task), "stop")
    return Done(f"Stopping task {found.id}.")


async def task_of_card(caller: Caller, id: str, card: int | None) -> Task:
    """Finds a task that the caller can open, or one in which this card waits for them as an approver."""
    try:
        return await caller.task(id)
    except Forbidden:
        for task in (task for task in await caller.waiting() if task.id.startswith(id)):
            async with caller.workspace.store.reading() as tx:
                waiting = (await Journal.of(tx, task.id)).record.card
            if waiting and waiting.step.seq == card:
                return task
        raise


async def control(
    caller: Caller,
    task: Task,
    control: Control,
    *,
    card: int | None = None,
    reason: str = "",
    remember: bool = False,
    typed_in: tuple[str, str] = ("", ""),
) -> str:
    """Stops a task, or decides on the card that the caller saw, and says why if its reason was not kept."""
    await caller.must_be_a_member()
    in_room = caller.is_admin and await caller.can_open(task)
    request = decisions.Request(caller.person, control, caller.route, card, reason, in_room, typed_in)
    remember = remember and bool(reason) and control not in ("approve", "stop")  # These two take no reason.
    room, unkept = await memory.scope_of(caller.workspace, task) if remember else None, ""
    async with caller.transaction() as tx:
        journal = await Journal.of(tx, task.id)
        told = refusal = await decisions.decide(journal, request, caller.workspace.roles)
        if remember and not refusal:
            try:
                line = memory.drafted("", task.account, room, task.id, caller.person, reason)
                told = await memory.keep(tx, line, caller.route)
            except Refusal as why:
                told = unkept = str(why)
        if told:
            await caller.done(tx, told)
    if refusal:  # Raised only now, so that its audit entry commits.
        raise Refusal(refusal)
    return unkept
