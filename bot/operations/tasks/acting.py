"""Starts a task, says something to one, or branches one."""

import asyncio
from dataclasses import replace
from typing import Annotated, cast

from pydantic import Field

from adapters.markdown import literal
from bot.core.access import Access
from bot.core.refusals import Forbidden, Invalid, Refusal
from bot.core.words import one_line
from bot.engine.tasks import branching, family, starting
from bot.operations.caller import Caller, Done
from bot.operations.operation import Number, operation
from bot.operations.tasks.summary import Summary, TaskId, summary_of
from storage import tasks, trees
from storage.database import Transaction
from storage.journal import Journal
from storage.steps import Said
from storage.tasks import Origin, Task

ROUTES = {"cli": "the command line", "console": "the console", "api": "the API"}

RetryKey = Annotated[
    str,
    Field(max_length=200, description="Any text. The same request with the same key takes effect only once."),
]


@operation("POST", "/api/tasks", mcp=True)
async def create_task(
    caller: Caller,
    agent: Annotated[str, Field(description="The agent's handle.")],
    prompt: str,
    requester: Annotated[str, Field(description="Only for the operator: whose task it is.")] = "",
    key: RetryKey = "",
) -> Summary:
    """Start a task. It runs in the background, with a thread in your DM with the agent."""
    if requester:
        caller = Caller(caller.workspace, caller.named(requester), caller.route)
    workspace, id = caller.workspace, _id_of(caller, key, agent, prompt)
    prompt = workspace.store.secrets.hide(prompt)
    source = f"From {ROUTES[caller.route]}: {literal(one_line(prompt, 300))}"
    task = starting.placed(workspace, agent, caller.person, cast(Origin, caller.route), source, prompt, id=id)
    async with caller.transaction() as tx:
        earlier = await tasks.starting_with(tx, id)
        task = earlier[0] if earlier else await starting.start(tx, workspace, task, prompt) or task
        return await summary_of(tx, workspace, task)


@operation("POST", "/api/tasks/{task}/replies", mcp=True)
async def reply_to_task(caller: Caller, task: TaskId, text: str, key: RetryKey = "") -> Done:
    """Say something to a task's agent: a correction, an answer or a follow-up. It decides nothing."""
    found = await caller.task(task)
    message = key and _id_of(caller, key, found.id, text)
    async with caller.transaction() as tx:
        relayed = (await Journal.of(tx, found.id)).record.relayed
        if not (said := next((said for said in relayed if message and said.message == message), None)):
            said = await reply(tx, caller, found, text, ROUTES[caller.route], message)
    held = " A person must first decide on its card; a reply cannot." * (said.role == "held")
    return Done(f"Your reply went to task {found.id}, where {found.agent} will read it.{held}")


@operation("POST", "/api/tasks/{task}/branches")
async def branch_task(
    caller: Caller, task: TaskId, step: Number | None = None, text: str = "", key: RetryKey = ""
) -> Summary:
    """Start a new task with this one's record up to a step, and say `text` to it."""
    found = await caller.task(task)
    source = f"A branch of “{literal(found.title)}”, from {ROUTES[caller.route]}. Reply here to go on."
    id = _id_of(caller, key, found.id, str(step), text)
    # It goes into the caller's own DM, where they are the only reader.
    new = starting.placed(caller.workspace, found.agent, caller.person, "branch", source, found.title, id=id)
    return await branch(caller, found, new, step, text)


async def branch(caller: Caller, task: Task, new: Task, step: int | None = None, text: str = "") -> Summary:
    """Makes `new` a branch of the task, unless a task with its id exists."""
    async with caller.workspace.store.reading() as tx:
        for earlier in await tasks.starting_with(tx, new.id):
            return await summary_of(tx, caller.workspace, earlier)
    try:
        await branching.copy_files(caller.workspace, task, new)
        async with caller.transaction() as tx:
            tx.lock(new.id)
            for earlier in await tasks.starting_with(tx, new.id):  # A copy of the request came first.
                return await summary_of(tx, caller.workspace, earlier)
            new = await branching.branch(tx, caller.workspace, task, new, step)
            if text:
                await reply(tx, caller, new, text, ROUTES[caller.route])
            await caller.done(tx, f"Branched into task {new.id}.")
            return await summary_of(tx, caller.workspace, new)
    except Refusal:
        await asyncio.to_thread(trees.remove, caller.workspace.paths.files(new))
        raise


async def reply(tx: Transaction, access: Access, task: Task, text: str, via: str, message: str = "") -> Said:
    """Says something to a task from outside its thread, if this person may."""
    workspace, most = access.workspace, access.workspace.config.limits.message_characters
    if task.parent:
        raise Invalid(f"That is part of task {task.home}. Reply there.")
    if not text.strip() or len(text) > most:
        raise Invalid(f"Write a reply of at most {most:,} characters.")
    agent = workspace.config.agents.get(task.agent)
    if not (agent and workspace.roles.permits(agent, access.person, task.platform, task.room)):
        raise Forbidden(f"{task.agent} takes no requests from you here. Ask an admin.")
    return await say(tx, task.id, Said("", message, access.person, text, "request", via=via))


async def say(tx: Transaction, task: str, said: Said) -> Said:
    """Adds a person's words to a task and wakes it. What it waits for makes them an answer, or held."""
    journal = await Journal.of(tx, task)
    journal.add(said := replace(said, role=await family.role_of_a_reply(journal)))
    await journal.wake()
    return said


def _id_of(caller: Caller, key: str, *request: str) -> str:
    """Makes an id that is the same for a retry and for no other request, or random without a key."""
    return tasks.new_id(key and repr((caller.workspace.config.workspace, caller.identity, key, *request)))
