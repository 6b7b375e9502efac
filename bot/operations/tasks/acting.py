"""What a person can do to a task from outside its thread. The console, the CLI and the API all call these."""

from adapters.markdown import literal
from bot.core.access import Access, still_a_member
from bot.core.refusals import Forbidden, Invalid, Refusal
from bot.engine.tasks import branching, family, starting
from bot.operations import memory
from gate import decisions
from storage import tasks
from storage.chat import Control
from storage.database import Transaction
from storage.journal import Journal
from storage.steps import Said
from storage.tasks import Task

ROUTES = {"cli": "the command line", "console": "the console", "api": "the API"}


async def control(
    access: Access,
    task: Task,
    control: Control,
    route: str,
    *,
    card: int | None = None,
    reason: str = "",
    remember: bool = False,
) -> None:
    """`card` is the one that the person saw. Without it, the one that waits now is meant."""
    if not await still_a_member(access.workspace, access.person):
        raise Forbidden("You are no longer a member here.")
    workspace, in_room = access.workspace, await access.can_open(task)
    room = await memory.scope_of(workspace, task) if remember else None
    async with workspace.store.transaction() as tx:
        journal = await Journal.open(tx, await tasks.get(tx, task.id))
        card = max(journal.record.cards, default=None) if card is None else card
        request = decisions.Request(access.person, control, route, card, reason, in_room)
        refusal = await decisions.decide(journal, request, workspace.roles)
        if remember and reason and not refusal:
            await memory.keep(
                tx, memory.drafted("", task.account, room, task.id, access.person, reason), route
            )
    if refusal:
        raise Refusal(refusal)


async def say(tx: Transaction, access: Access, task: Task, text: str, via: str, message: str = "") -> Said:
    workspace, most = access.workspace, access.workspace.config.limits.message_characters
    if task.parent:
        raise Invalid(f"That is part of task {task.home}. Reply there.")
    if not text.strip() or len(text) > most:
        raise Invalid(f"Write a reply of at most {most:,} characters.")
    agent = workspace.config.agents.get(task.agent)
    if not (agent and workspace.roles.permits(agent, access.person, task.platform, task.room)):
        raise Forbidden(f"{task.agent} takes no requests from you here. Ask an admin.")
    journal = await Journal.open(tx, await tasks.get(tx, task.id))
    journal.add(
        said := Said("", message, access.person, text, await family.role_of_a_reply(journal), via=via)
    )
    await journal.wake()
    return said


async def branch(
    access: Access, task: Task, route: str, *, step: int | None = None, text: str = "", id: str = ""
) -> Task:
    """Into the person's own DM, where they are the only reader. One `id` makes one branch."""
    async with access.workspace.store.reading() as tx:
        for earlier in await tasks.starting_with(tx, id):
            return earlier
    source = f"A branch of “{literal(task.title)}”, from {ROUTES[route]}. Reply here to go on."
    new = starting.placed(access.workspace, task.agent, access.person, "branch", source, task.title, id=id)
    await branching.copy_files(access.workspace, task, new)
    async with access.workspace.store.transaction() as tx:
        tx.lock(new.id)
        for earlier in await tasks.starting_with(tx, new.id):  # A copy of the request has overtaken this one.
            return earlier
        new = await branching.branch(tx, access.workspace, task, new, step)
        if text:
            await say(tx, access, new, text, ROUTES[route])
    return new
