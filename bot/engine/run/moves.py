"""What a task can do next, and what that is decided from."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from bot.core.config.schema import Agent
from gate.policy import Policy
from gate.roles import Roles
from skills.tool import Tool
from storage.parts import Preview
from storage.record import CardHistory, Use
from storage.steps import Finished, Guardrail, Said, Started, Step

Seen = dict[str, Preview | Finished | None]
"""What calls would do, as found just now. None for one that needs no approval, and its end if that failed."""


@dataclass(frozen=True, slots=True)
class Rules:
    """Everything outside the record that a decision depends on, as it stands in this transaction."""

    task: str
    agent: Agent
    tools: Mapping[str, Tool]
    policy: Policy
    now: int
    paused: bool = False
    held_up: bool = False
    """A reply is unread, and a child's card waits."""
    budget_spent: Guardrail | None = None
    """The cap that has been reached, if any. A subtask is under the caps of all tasks above it."""
    doubted: Set[str] = frozenset()
    """The signatures of calls whose outcome was unknown, anywhere in the task's family."""
    unattended: bool = False
    """Nobody asked just now, so a run with nothing to report may end without a word."""
    context_tokens: int = 0
    seen: Seen = field(default_factory=dict)
    roles: Roles = field(default_factory=Roles)
    allowed: Mapping[str, int] = field(default_factory=dict)
    """The tools that run unasked in this task, each with the number of the card on which that was decided."""


@dataclass(frozen=True, slots=True)
class Rest:
    until: int | None = None
    for_harness: bool = False
    """The next word is an external agent's."""


@dataclass(frozen=True, slots=True)
class Gather:
    said: Said


@dataclass(frozen=True, slots=True)
class Think:
    seconds: float
    wrapping_up: bool = False


@dataclass(frozen=True, slots=True)
class Compact:
    upto: int


@dataclass(frozen=True, slots=True)
class Inspect:
    uses: list[Use]
    gated: frozenset[str]
    """The calls that need approval whatever their tools make of the arguments."""


@dataclass(frozen=True, slots=True)
class Perform:
    starts: list[Started]
    seconds: float | None
    """None for a call that must not be cut short."""

    @property
    def changes_something(self) -> bool:
        return any(start.effect != "read" for start in self.starts)


@dataclass(frozen=True, slots=True)
class Check:
    """Find out whether a call that was cut off took effect."""

    use: Use


@dataclass(frozen=True, slots=True)
class Share:
    card: CardHistory


Action = Gather | Think | Compact | Inspect | Perform | Check | Share
Move = list[Step] | Action | Rest
"""Steps to add, something to do outside the transaction, or nothing for now."""
