"""Puts together the model, the prompt and the tools that an agent brings to one task."""

import asyncio
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass, field

from adapters.errors import PlatformError
from bot.core import keys, personal_settings
from bot.core.config.schema import Agent
from bot.core.workspace import Workspace
from bot.engine.agents.prompt import system_prompt
from bot.engine.agents.resources import Resources
from bot.engine.agents.toolbox import Toolbox
from bot.engine.models.calling import ModelClient
from bot.engine.models.transcript import Transcriber
from storage import memory, notes, tasks
from storage.chat import Person
from storage.database import Transaction
from storage.journal import Journal
from storage.tasks import Task

DM_SECONDS = 10
_READ_EACH_STEP = ("memory", "keys", "paused")
"""These notes come in one query."""


@dataclass(frozen=True)
class AgentSetup:
    settings: Agent
    client: ModelClient | None
    """None for an external agent."""
    system: str
    toolbox: Toolbox
    """It holds only what everyone who has spoken may use."""
    made_from: object
    """What `_inputs` gave when it was made."""
    transcript: Transcriber = field(default_factory=Transcriber)

    @classmethod
    async def of(
        cls, workspace: Workspace, resources: Resources, journal: Journal, home: Task
    ) -> "AgentSetup":
        task, tx = journal.task, journal.tx
        agent, roles = workspace.config.agents[task.agent], workspace.roles
        people = {*journal.record.speakers, task.requester}
        allowed = allowed_sources(workspace, task.agent, people, home)
        toolbox, skills = resources.toolbox(task.agent, allowed, child=bool(task.parent))
        system = system_prompt(
            workspace.config,
            task.agent,
            child=bool(task.parent),
            skills=skills,
            knowledge=knowledge_among(allowed) if "search_docs" in toolbox.tools else [],
            memory=await memory.applying_in(tx, task.agent, home.platform, home.room),
            settings=await personal_settings.in_effect(tx, roles.identity(task.requester), *_READ_EACH_STEP),
        )
        client = None if agent.token else resources.roster.client(agent.model, await keys.stored(tx))
        return cls(agent, client, system, toolbox, await _inputs(journal, home))

    async def is_current(self, journal: Journal, home: Task) -> bool:
        return self.made_from == await _inputs(journal, home)


def allowed_sources(workspace: Workspace, handle: str, people: Set[Person], home: Task) -> frozenset[str]:
    """Gives the keys of the agent's tables that all these people may use in the task's room."""
    return frozenset(
        key
        for key, table in workspace.config.sources(handle).items()
        if all(workspace.roles.permits(table, person, home.platform, home.room) for person in people)
    )


def knowledge_among(sources: Set[str]) -> list[str]:
    return sorted(key.removeprefix("knowledge.") for key in sources if key.startswith("knowledge."))


async def _inputs(journal: Journal, home: Task) -> object:
    """Reads what can change during a run: who has spoken, the room, the memory and the keys."""
    memory_version = await notes.read(journal.tx, "memory", *_READ_EACH_STEP)
    return journal.record.speakers, home.room, memory_version, await keys.stored(journal.tx)


async def lacks_its_dm(tx: Transaction, task: Task, home: Task) -> bool:
    """Says whether a task belongs in a DM whose id is not known yet, and whose lines it may be missing."""
    return home.direct and not home.room and await memory.has_private_lines(tx, task.agent, home.platform)


async def find_dm(workspace: Workspace, home: Task) -> None:
    """Gives a task the id of its requester's DM. If the platform cannot say, its first post will."""
    with suppress(PlatformError, TimeoutError):
        async with asyncio.timeout(DM_SECONDS):
            room = await (await workspace.connections.wait_for(home.account)).dm(home.requester.id)
        async with workspace.store.transaction() as tx:
            await tasks.give_room(tx, home.id, room)
