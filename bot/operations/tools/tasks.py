"""Tools that reach other agents and other tasks."""

import json
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from adapters.markdown import literal
from bot.core.access import Access
from bot.core.plans import DEEPEST, MOST_CHILDREN, MOST_NODES, Node, Plan
from bot.core.words import STATES, one_line
from bot.engine.agents.context import BotContext
from bot.engine.tasks import starting
from bot.operations.tasks import acting
from bot.operations.tools.personal import confirmed
from skills.tool import Result, ToolError, tool
from storage import listings, tasks
from storage.chat import Person
from storage.journal import Journal
from storage.parts import Preview
from storage.steps import Delegated, Said

MOST_LISTED = 20

Text = Annotated[str, Field(min_length=1)]


def _delegated(context: BotContext, plan: Plan) -> Delegated:
    record = context.record
    if record.brief and record.brief.depth >= DEEPEST:
        raise ToolError("Work this deep cannot be delegated further. Do it yourself.")
    if sum(len(use.children) for use in record.runs[-1].uses) + len(plan.nodes) > MOST_CHILDREN:
        raise ToolError(f"A run may start at most {MOST_CHILDREN} subtasks.")
    if flaw := plan.flaw(context.colleagues()):
        raise ToolError(flaw)
    return Delegated(context.call, plan.model_dump(exclude_defaults=True))


@tool("read", "Delegate: {task}", listed=False)
async def delegate(
    context: BotContext, task: Text, agent: str = "", max_turns: Annotated[int, Field(ge=1, le=100)] = 20
) -> Delegated:
    """Have an agent, by default a fresh copy of you, do one piece of work, and get its answer. It sees
    this task's files and only what you write in `task`."""
    return _delegated(context, Plan(nodes=[Node(id="task", task=task, agent=agent, max_turns=max_turns)]))


@tool("read", "Run a plan", listed=False)
async def plan(
    context: BotContext,
    nodes: Annotated[list[Node], Field(min_length=1, max_length=MOST_NODES)],
    on_failure: Literal["continue", "stop", "abort"] = "continue",
    mode: Literal["graph", "wave"] = "graph",
) -> Delegated:
    """Run a graph of subtasks, independent ones in parallel, and get all their answers. After a failure,
    `continue` lets other branches go on, `stop` starts nothing new, and `abort` also stops what is
    running. `wave` runs ready nodes in batches."""
    return _delegated(context, Plan(nodes=nodes, on_failure=on_failure, mode=mode))


def _handed_over(context: BotContext, agent: str, task: str) -> tasks.Task:
    source = f"Handed over by {context.task.agent}: {literal(one_line(task, 300))}"
    id = tasks.new_id(context.key)
    new = starting.placed(context.workspace, agent, context.task.requester, "handoff", source, task, id=id)
    return replace(new, saga=context.task.saga)


async def _handoff_preview(context: BotContext, agent: str, task: str) -> Preview:
    return Preview(f"A new task for {agent}, in {_handed_over(context, agent, task).requester.name}'s DM")


async def _was_handed_off(context: BotContext, agent: str, task: str) -> bool:
    async with context.store.reading() as tx:
        return bool(await tasks.starting_with(tx, tasks.new_id(context.key)))


@confirmed("Hand off to {agent}", preview=_handoff_preview, check=_was_handed_off)
async def handoff(context: BotContext, agent: str, task: Text) -> str:
    """Pass the work to another agent as a new task for the same requester. It sees only `task`."""
    author = Person("agent", context.task.agent, f"@{context.task.agent}", "bot")
    async with context.store.transaction() as tx:
        await starting.start(tx, context.workspace, _handed_over(context, agent, task), task, author=author)
    return f"{agent} has it now, in the requester's DM. End here."


@tool("read", "Look for earlier requests", listed=False)
async def my_tasks(context: BotContext) -> Result:
    """List the latest tasks of whoever is asking, to find one for amend_task. If several fit, ask which."""
    accounts = Access(context.workspace, context.speaker).accounts
    async with context.store.reading() as tx:
        latest = await listings.latest_in_each_room(tx, accounts, MOST_LISTED)
    others = [task for task in latest if task.id != context.task.id]
    shown = [task for task in others if await context.room.could_open(task)][:MOST_LISTED]
    lines = [
        json.dumps({"id": t.id, "agent": t.agent, "state": t.state, "title": t.title}, ensure_ascii=False)
        for t in shown
    ]
    if hidden := sum(task not in shown for task in others[:MOST_LISTED]):
        lines.append(f"[{hidden} more cannot be shown in this room. They can ask you in a DM.]")
    async with context.store.reading() as tx:
        quotes = await tasks.titles_as_quotes(tx, shown)
    return Result("\n".join(lines) or "[They have no other tasks.]", quotes=quotes)


async def _amended(context: BotContext, id: str) -> tasks.Task:
    access = Access(context.workspace, context.speaker)
    task = await access.task(id)
    theirs = context.workspace.roles.is_requester(access.person, task) and task.id != context.task.id
    if not (theirs and await context.room.could_open(task)):
        raise ToolError("That is not one of the tasks that my_tasks lists.")
    return task


async def _amend_preview(context: BotContext, id: str, message: str) -> Preview:
    task = await _amended(context, id)
    mine = context.workspace.roles.is_requester(context.task.requester, task)
    facts = () if mine else (("Asked for by", task.requester.name),)
    return Preview(f"{task.agent}'s task “{task.title}”", facts, pin=task.id)


async def _was_amended(context: BotContext, id: str, message: str) -> bool:
    task = await _amended(context, id)
    async with context.store.reading() as tx:
        steps = (await Journal.of(tx, task.id)).record.steps
    return any(isinstance(step, Said) and step.message == context.key for step in steps)


@confirmed("Pass a change on", preview=_amend_preview, check=_was_amended)
async def amend_task(context: BotContext, id: Text, message: Text) -> str:
    """Pass a person's change on to one of their other tasks, running or finished."""
    task, access = await _amended(context, id), Access(context.workspace, context.confirmer)
    async with context.store.transaction() as tx:
        await acting.reply(tx, access, task, message, "another thread", context.key)
    return f"Passed on. That task was: {STATES[task.state]}. Its answer comes in its own thread."


TOOLS = (delegate, plan, handoff, my_tasks, amend_task)
