"""What an external agent's harness can ask. It speaks where a model would, so the run loop gates it alike."""

import secrets
import time
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from bot.core.refusals import Forbidden, Invalid, Refusal
from bot.engine.agents.setup import AgentSetup
from bot.engine.agents.toolbox import labelled
from bot.engine.runtime import Runtime
from bot.operations.operation import Number, operation
from bot.operations.tools.catalogue import SEE_OTHER_TASKS
from bot.surfaces.api import harness_turns
from bot.surfaces.api.harness_polls import Harness, Holder
from bot.surfaces.api.harness_turns import Message, Turn
from storage import codec, credentials, leases, tasks
from storage import steps as s
from storage.chat import Json
from storage.database import Transaction, now
from storage.journal import Journal
from storage.parts import Call, Text, Usage
from storage.retrying import nap
from storage.secrets import storable

MOST_NOTES = 1000
"""In one run."""

Wait = Annotated[float, Field(ge=0, le=60, description="The most seconds to wait before answering.")]
Seen = Annotated[Number, Field(description="The `seen` of the last answer.")]
Id = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9_-]{1,40}$", description="New in this task, and the same in a retry.")
]
Sentence = Annotated[str, Field(max_length=2000)]
Tokens = Annotated[int, Field(ge=0, le=10**9)]


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True, slots=True)
class Claim:
    task: str
    token: str
    lease_seconds: float
    seen: int
    system: str
    tools: list[Tool]
    conversation: list[Message]


@operation("POST", "/api/agents/{agent}/claim")
async def claim(
    harness: Harness, agent: str, wait: Wait = 25, lease_seconds: Annotated[float, Field(ge=1, le=600)] = 60
) -> Claim | None:
    """Take a task whose turn it is, with a token for that task alone. Null if none came in time."""
    workspace, deadline = harness.polls.workspace, time.monotonic() + wait
    await harness.polls.note(agent, now())
    with harness.polls.listening(f"@{agent}") as rung:
        while not (harness.hung_up() or harness.polls.runtime.closing):
            rung.clear()
            async with workspace.store.transaction() as tx:
                if (lease := await leases.next_free(tx, agent)) and lease.until <= tx.now:
                    if taken := await _take(tx, harness.polls.runtime, lease.task, lease_seconds):
                        return taken
                    continue
            if (left := deadline - time.monotonic()) <= 0:
                break
            await nap(rung, min(left, (lease.until - now() + 1) / 1000) if lease else left)
    return None


@operation("POST", "/api/harness/step")
async def step(holder: Holder, id: Id, seen: Seen, text: Sentence, wait: Wait = 25) -> Turn:
    """Add a sentence to the task's living reply."""
    await _note(holder, f"step {id}", text, Usage())
    return await holder.turn(seen, wait)


@operation("POST", "/api/harness/spend")
async def spend(
    holder: Holder,
    id: Id,
    seen: Seen,
    input_tokens: Tokens = 0,
    output_tokens: Tokens = 0,
    dollars: Annotated[float, Field(ge=0, le=10**6)] | None = None,
    wait: Wait = 25,
) -> Turn:
    """Report what one model call used. It counts toward the run's cap."""
    cost = None if dollars is None else round(dollars * 10**6)
    await _note(holder, f"spend {id}", "", Usage(input_tokens, output_tokens, cost=cost, own_key=True))
    return await holder.turn(seen, wait)


@operation("POST", "/api/harness/tool")
async def tool(
    holder: Holder,
    id: Id,
    seen: Seen,
    tool: Sentence,
    arguments: Json,
    reason: Sentence = "",
    wait: Wait = 25,
) -> Turn:
    """Call a tool through the gate. The reason is shown in the thread, and on the card if there is one."""
    if flaw := codec.flaw_in(arguments):
        raise Invalid(f"`arguments` {flaw}, so the call was not made.")

    async def call(journal: Journal) -> bool:
        record, setup = journal.record, await _setup(holder.polls.runtime, journal)
        (new,) = labelled([Call(id, tool, arguments)], record, setup.toolbox.tools)
        assert isinstance(new, Call)
        if new.tool in SEE_OTHER_TASKS:
            raise Forbidden(f"An external agent sees no other task, so it cannot use {new.tool}.")
        if old := record.uses.get(id):
            as_stored = journal.tx.store.secrets.hide_within(new.arguments)
            if (old.asked.tool, old.asked.arguments) != (storable(new.tool), as_stored):
                raise Refusal(f"Another call in this task had the id {id}. Give each call its own.")
            return False
        journal.add(s.Replied((Text(reason), new), "tools", took=holder.took(journal)))
        await journal.wake()
        return True

    return await holder.turn(seen, wait, call, id)


@operation("POST", "/api/harness/renew")
async def renew(holder: Holder, seen: Seen, wait: Wait = 0) -> Turn:
    """Keep the lease. With `wait`, the answer comes as soon as a correction or a stop does."""

    async def count_the_time(journal: Journal) -> bool:
        allowed = holder.polls.workspace.config.agents[journal.task.agent].timeout_seconds
        if journal.record.runs[-1].used.worked + (took := holder.took(journal)) >= allowed * 1000:
            journal.add(s.Noted(took=took))
            await journal.wake()
        return True

    return await holder.turn(seen, wait, count_the_time)


@operation("POST", "/api/harness/finish")
async def finish(
    holder: Holder,
    seen: Seen,
    text: Annotated[str, Field(min_length=1, max_length=1_000_000)],
    failed: Annotated[bool, Field(description="End the run as failed, with `text` saying why.")] = False,
    wait: Wait = 25,
) -> Turn:
    """End the run with its answer, in Markdown."""

    async def end(journal: Journal) -> bool:
        took = holder.took(journal)
        failure = s.Interrupted(took, error=f"The agent gave up: {text[:500]}")
        journal.add(failure if failed else s.Replied((Text(text),), "end", took=took))
        await journal.wake()
        return True

    return await holder.turn(seen, wait, end)


async def _take(tx: Transaction, runtime: Runtime, task: str, seconds: float) -> Claim | None:
    journal, token = await Journal.of(tx, task), f"twk-{secrets.token_hex(24)}"
    if not await leases.take(journal, credentials.digest(token), int(seconds * 1000)):
        return None
    setup, record = await _setup(runtime, journal), journal.record
    tools = [Tool(each.name, each.description, each.schema) for each in setup.toolbox.listed]
    system = tx.store.secrets.hide(setup.system)
    return Claim(task, token, seconds, len(record.steps), system, tools, harness_turns.conversation(record))


async def _setup(runtime: Runtime, journal: Journal) -> AgentSetup:
    home = await tasks.home_of(journal.tx, journal.task)
    return await AgentSetup.of(runtime.workspace, runtime.resources, journal, home)


async def _note(holder: Holder, id: str, text: str, usage: Usage) -> None:
    async with holder.journal() as journal:
        if len(journal.record.runs[-1].notes) >= MOST_NOTES:
            raise Refusal(f"A run takes at most {MOST_NOTES:,} reports. Finish it.")
        if await leases.is_new_report(journal.tx, journal.task.id, id):
            journal.add(s.Noted(text, usage, holder.took(journal)))
            await journal.wake()
