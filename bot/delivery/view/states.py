"""Why a task that has work to do is not doing it."""

from collections.abc import Callable
from typing import Literal

from bot.core import personal_settings
from bot.core.config.schema import Config
from gate.roles import Roles
from storage import notes
from storage.database import Transaction
from storage.journal import Journal

Halt = Literal["paused", "gone"]

HALTS: dict[Halt, str] = {"paused": "Paused", "gone": "Its agent is gone"}


async def halts_of(tx: Transaction, config: Config) -> Callable[[str], Halt | None]:
    """A function from an agent's handle to what keeps its tasks from working, if anything."""
    paused, agents = await notes.read(tx, "paused"), config.agents
    return lambda agent: "gone" if agent not in agents else "paused" if agent in paused else None


async def zone_for(journal: Journal, roles: Roles) -> str:
    """Find the time zone in which to say when a task's wait ends. Any other task costs no query."""
    if not journal.record.waiting:
        return "UTC"
    return await personal_settings.time_zone_of(journal.tx, roles.identity(journal.task.requester))
