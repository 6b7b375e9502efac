"""Reads what a decision depends on, in the transaction that makes it."""

from collections.abc import Sequence

from bot.core.config.schema import Agent
from bot.delivery.view.thread import UNATTENDED
from bot.engine.agents.setup import AgentSetup
from bot.engine.run import caps
from bot.engine.run.moves import Rules, Seen
from bot.engine.runtime import Runtime
from bot.engine.tasks import family
from gate.policy import Policy
from storage import notes
from storage.journal import Journal
from storage.tasks import Task


async def rules_now(
    runtime: Runtime, journal: Journal, lineage: Sequence[Task], setup: AgentSetup, seen: Seen
) -> Rules:
    tx, task, config, client = journal.tx, journal.task, runtime.workspace.config, setup.client
    policy = _policy(task.agent, setup.settings)
    for above in lineage[1:]:
        policy = policy.under(_policy(above.agent, config.agents[above.agent]))
    standing = await caps.standing(config, journal, lineage, own_key=not client or client.own_key)
    return Rules(
        task.id,
        setup.settings,
        setup.toolbox.tools,
        policy,
        now=tx.now,
        paused=task.agent in await notes.read(tx, "paused"),
        held_up=bool(journal.record.needs_answer and await journal.held_up()),
        budget_spent=caps.used_up(standing),
        doubted=await family.doubts(journal),
        unattended=task.origin in UNATTENDED,
        context_tokens=client.settings.context_tokens if client else 0,
        colleagues=_colleagues(runtime, lineage, setup),
        seen=seen,
    )


def _policy(handle: str, agent: Agent) -> Policy:
    grants = {tool: grant.granted_by for tool, grant in agent.grants.items()}
    return Policy(handle, agent.ask, agent.two_approvals, grants, agent.delegates)


def _colleagues(runtime: Runtime, lineage: Sequence[Task], setup: AgentSetup) -> list[str]:
    """The agents that everyone who instructs the task may use here. Under a cap, only those with a price."""
    config, home, people = runtime.workspace.config, lineage[-1], {*setup.speakers, lineage[0].requester}
    capped, rates = caps.over_the_run(config, lineage), runtime.resources.roster.rates
    return [
        handle
        for handle, agent in config.agents.items()
        if all(runtime.workspace.roles.permits(agent, person, home.platform, home.room) for person in people)
        and not (capped and not all(rates.get(name) for name in config.models_of(handle)))
    ]
