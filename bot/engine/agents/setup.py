"""What an agent brings to one task."""

from dataclasses import dataclass, field

from bot.core import keys, personal_settings
from bot.core.config.schema import Agent
from bot.core.workspace import Workspace
from bot.engine.agents.prompt import system_prompt
from bot.engine.agents.resources import Resources
from bot.engine.agents.toolbox import Toolbox
from bot.engine.models.calling import ModelClient
from bot.engine.models.transcript import Transcriber
from storage import memory
from storage.chat import Person
from storage.journal import Journal
from storage.tasks import Task


@dataclass(frozen=True)
class AgentSetup:
    settings: Agent
    client: ModelClient | None
    """None for an external agent."""
    system: str
    toolbox: Toolbox
    speakers: frozenset[Person]
    """It holds only what all of them may use."""
    transcript: Transcriber = field(default_factory=Transcriber)

    @classmethod
    async def of(
        cls, workspace: Workspace, resources: Resources, journal: Journal, home: Task
    ) -> "AgentSetup":
        task, tx = journal.task, journal.tx
        agent, speakers = workspace.config.agents[task.agent], journal.record.speakers
        allowed = frozenset(
            key
            for key, table in workspace.config.sources(task.agent).items()
            if all(
                workspace.roles.permits(table, person, home.platform, home.room)
                for person in {*speakers, task.requester}
            )
        )
        toolbox, skills = resources.toolbox(task.agent, allowed, child=bool(task.parent))
        system = system_prompt(
            workspace.config,
            task.agent,
            child=bool(task.parent),
            skills=skills,
            memory=await memory.applying_in(tx, task.agent, home.platform, home.room),
            settings=await personal_settings.of(
                tx, workspace.roles.identity(task.requester), "keys", "paused"
            ),
        )
        client = None if agent.token else resources.roster.client(agent.model, await keys.stored(tx))
        return cls(agent, client, system, toolbox, speakers)
