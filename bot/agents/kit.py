"""What an agent brings to one task."""

from dataclasses import dataclass, field

from bot import keys
from bot.agents.prompt import system_prompt
from bot.agents.toolbox import Toolbox
from bot.config.schema import Agent
from bot.models.calling import Caller
from bot.models.transcript import Transcriber
from bot.personal import settings
from bot.workspace import Workspace
from storage import memory
from storage.chat import Person
from storage.journal import Journal
from storage.tasks import Task


@dataclass(frozen=True)
class Kit:
    settings: Agent
    caller: Caller | None
    """None for an external agent."""
    system: str
    toolbox: Toolbox
    speakers: frozenset[Person]
    """It holds only what all of them may use."""
    transcript: Transcriber = field(default_factory=Transcriber)

    @classmethod
    async def of(cls, workspace: Workspace, journal: Journal, home: Task) -> "Kit":
        task, tx, equipment = journal.task, journal.tx, workspace.equipment
        agent, speakers = workspace.config.agents[task.agent], journal.record.speakers
        allowed = frozenset(
            key
            for key, table in workspace.config.sources(task.agent).items()
            if all(
                workspace.permits(table, person, home.platform, home.room)
                for person in {*speakers, task.requester}
            )
        )
        toolbox, skills = equipment.toolbox(task.agent, allowed, child=bool(task.parent))
        system = system_prompt(
            workspace.config,
            task.agent,
            child=bool(task.parent),
            skills=skills,
            memory=await memory.applying_in(tx, task.agent, home.platform, home.room),
            settings=await settings.of(tx, workspace.roles.identity(task.requester), "keys", "paused"),
        )
        caller = None if agent.token else equipment.roster.caller(agent.model, await keys.stored(tx))
        return cls(agent, caller, system, toolbox, speakers)
