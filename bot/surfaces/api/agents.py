"""Agents, and what they remember."""

from dataclasses import dataclass

from bot.core.config.schema import Agent as Settings
from bot.core.refusals import Forbidden, Missing, suggestion
from bot.operations import memory
from bot.operations.caller import Caller, Done
from bot.operations.operation import operation
from bot.operations.pausing import set_paused
from storage import notes, tasks
from storage.memory import Memory


@dataclass(frozen=True, slots=True)
class Agent:
    """An external agent has no model, and has the time of its harness's last poll."""

    handle: str
    description: str
    model: str | None
    platforms: list[str]
    paused: bool
    last_poll: int | None


@operation("GET", "/api/agents", mcp=True)
async def list_agents(caller: Caller) -> list[Agent]:
    """List the agents, and what each is for."""
    config = caller.workspace.config
    async with caller.workspace.store.reading() as tx:
        paused, polls = await notes.read(tx, "paused"), await notes.read(tx, "polls")
    return [
        Agent(
            handle,
            agent.description,
            None if agent.token else config.models[agent.model].model,
            agent.platforms,
            handle in paused,
            int(polls[handle]) if handle in polls else None,
        )
        for handle, agent in config.agents.items()
    ]


@operation("PUT", "/api/agents/{agent}/paused")
async def pause_agent(caller: Caller, agent: str, paused: bool) -> Done:
    """Pause an agent, or resume it. For admins."""
    word = "pause" if paused else "resume"
    caller.must_be_admin(f"{word} an agent")
    _settings(caller, agent)
    async with caller.workspace.store.transaction() as tx:
        await set_paused(tx, agent, paused, caller.person, caller.route)
    return Done(
        f"{agent} is paused. It keeps every message until it is resumed."
        if paused
        else f"{agent} is resumed."
    )


@operation("GET", "/api/memory")
async def list_memory(caller: Caller, agent: str = "") -> list[Memory]:
    """List the remembered lines that you can see."""
    return await memory.visible(caller, agent or None)


@operation("POST", "/api/memory")
async def remember(caller: Caller, agent: str, line: str) -> Done:
    """Have an agent keep a line, for every room."""
    return Done(f"Kept as line {(await keep_line(caller, agent, line, None)).id}, for every room.")


@operation("POST", "/api/memory/{line}/share")
async def share_memory(caller: Caller, line: str) -> Done:
    """Make a line of yours that was kept in a private room apply in every room."""
    found = await memory.find(caller, line)
    async with caller.workspace.store.transaction() as tx:
        await memory.share(tx, caller, found, caller.route)
    return Done(f"Line {found.id} now applies in every room.")


@operation("DELETE", "/api/memory/{line}")
async def forget(caller: Caller, line: str) -> Done:
    """Delete a remembered line."""
    found = await memory.find(caller, line)
    async with caller.workspace.store.transaction() as tx:
        await memory.forget(tx, found, caller.person, caller.route)
    return Done(f"Line {found.id} is forgotten.")


async def keep_line(caller: Caller, agent: str, line: str, room: str | None, key: str = "") -> Memory:
    """For one of the console's rooms, or with none for every room. One `key` keeps one line."""
    if not caller.workspace.roles.permits(_settings(caller, agent), caller.person, "console", room or ""):
        raise Forbidden(f"{agent} works only for certain people or rooms. Ask an admin.")
    kept = memory.drafted(key, tasks.account_name("console", agent), room, None, caller.person, line)
    async with caller.workspace.store.transaction() as tx:
        await memory.keep(tx, kept, caller.route)
    return kept


def _settings(caller: Caller, agent: str) -> Settings:
    if agent not in (agents := caller.workspace.config.agents):
        raise Missing(f"There is no agent {agent}; {suggestion(agent, agents)}")
    return agents[agent]
