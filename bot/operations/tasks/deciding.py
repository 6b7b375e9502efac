"""Decides on a task's cards, and stops it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from bot.core import edits, groups
from bot.core.refusals import Forbidden, Invalid, Refusal
from bot.operations import memory
from bot.operations.caller import Caller, Done
from bot.operations.operation import Number, operation
from bot.operations.tasks.reading import card_of
from bot.operations.tasks.summary import TaskId
from gate import decisions
from storage.chat import Control, Json
from storage.journal import Journal
from storage.tasks import Task

Verdict = Literal["approve", "reject", "withdraw", "edit", "drop", "allow", "happened", "did not happen"]
Calls = Annotated[
    list[Number] | None, Field(description="On a batch, the only calls to approve, or those to drop.")
]
Arguments = Annotated[
    Json | None, Field(description="With approve or edit, the call's new arguments, all of them.")
]
Call = Annotated[Number | None, Field(description="On a batch, the call that `arguments` are for.")]


@dataclass(frozen=True, slots=True)
class Choice:
    """Which calls of a card a decision is about, and how one of them is to change."""

    calls: Sequence[int] | None = None
    call: int | None = None
    arguments: Json | None = None
    texts: Mapping[str, str] | None = None
    """In place of `arguments`: those to change, as they were typed."""

    @classmethod
    def of_a_form(cls, calls: Sequence[int] | None, texts: Mapping[str, str] | None) -> "Choice":
        """With `texts`, the one call that is named is the one to edit."""
        return cls(calls) if texts is None else cls(call=calls[0] if calls else None, texts=texts)


WHOLE_CARD = Choice()


@operation("POST", "/api/tasks/{task}/cards/{card}")
async def decide(
    caller: Caller,
    task: TaskId,
    card: Number,
    verdict: Verdict,
    reason: str = "",
    remember: bool = False,
    calls: Calls = None,
    arguments: Arguments = None,
    call: Call = None,
) -> Done:
    """Decide on one card. With `remember`, the agent keeps a rejection's reason in its memory."""
    found = await task_of_card(caller, task, card)
    choice = Choice(calls, call, arguments)
    unkept = await control(caller, found, verdict, card=card, reason=reason, remember=remember, choice=choice)
    async with caller.workspace.store.reading() as tx:
        record = (await Journal.of(tx, found.id)).record
        return Done(f"{card_of(caller.workspace.roles, found, record, card).post.status} {unkept}".strip())


@operation("POST", "/api/tasks/{task}/stop")
async def stop_task(caller: Caller, task: TaskId) -> Done:
    """Stop a task and its subtasks. Nothing is undone."""
    await control(caller, found := await caller.task(task), "stop")
    return Done(f"Stopping task {found.id}.")


@operation("POST", "/api/tasks/{task}/revoke")
async def revoke_allowances(caller: Caller, task: TaskId) -> Done:
    """Take back what was allowed for the rest of a task, so that its tools ask again."""
    await control(caller, await caller.task(task), "revoke")
    return Done("Taken back. Its tools ask again.")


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
    choice: Choice = WHOLE_CARD,
) -> str:
    """Stops a task, or decides on the card that the caller saw, and says why if its reason was not kept."""
    await caller.must_be_a_member()
    in_room = caller.is_admin and await caller.can_open(task)
    request = decisions.Request(caller.person, control, caller.route, card, reason, in_room, typed_in)
    request = replace(request, calls=choice.calls, call=choice.call, arguments=choice.arguments)
    roles = await groups.roles_in(caller.workspace, task, card, fresh=True)
    remember = remember and bool(reason) and control in decisions.WITH_A_REASON
    room, unkept = await memory.scope_of(caller.workspace, task) if remember else None, ""
    async with caller.transaction() as tx:
        journal = await Journal.of(tx, task.id)
        request = edits.checked(request, journal.record.cards.get(card or -1), choice.texts)
        told = refusal = await decisions.decide(journal, request, roles)
        if remember and not refusal:
            try:
                line = memory.drafted("", task.account, room, task.id, caller.person, reason)
                told = await memory.keep(tx, line, caller.route)
            except Refusal as why:
                told = unkept = str(why)
        if told:
            await caller.done(tx, told)
    if refusal:  # Raised only now, so that its audit entry commits.
        raise (Invalid if isinstance(refusal, decisions.Unfit) else Refusal)(refusal)
    return unkept
