"""Why a task that has work to do is not doing it."""

from collections.abc import Callable
from typing import Literal

from bot.core.config.schema import Config
from storage import notes
from storage.database import Transaction

Halt = Literal["paused", "gone"]

HALTS: dict[Halt, str] = {"paused": "Paused", "gone": "Its agent is gone"}


async def halts_of(tx: Transaction, config: Config) -> Callable[[str], Halt | None]:
    """A function from an agent's handle to what keeps its tasks from working, if anything."""
    paused, agents = await notes.read(tx, "paused"), config.agents
    return lambda agent: "gone" if agent not in agents else "paused" if agent in paused else None
