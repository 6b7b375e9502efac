"""Lists and pauses agents. A paused agent's tasks halt before their next move, and no message is lost."""

from dataclasses import dataclass

from bot.core.config.schema import Agent as Settings
from bot.core.config.schema import Config
from bot.core.refusals import Missing, suggestion
from bot.operations.caller import Caller, Done
from bot.operations.operation import operation
from storage import notes, tasks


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
        paused, polls = await notes.read(tx, "paused", "polls"), await notes.read(tx, "polls")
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
    settings_of(caller.workspace.config, agent)
    async with caller.transaction() as tx:
        await caller.audit(tx, word, agent=agent)
        await tasks.wake_working(tx, agent)
        if not paused:
            await notes.remove(tx, "paused", agent)
            return await caller.done(tx, f"{agent} is resumed.")
        await notes.write(tx, "paused", {agent: caller.person.account})
        return await caller.done(tx, f"{agent} is paused. It keeps every message until it is resumed.")


def settings_of(config: Config, agent: str) -> Settings:
    if agent not in (agents := config.agents):
        raise Missing(f"There is no agent {agent}; {suggestion(agent, agents)}")
    return agents[agent]
