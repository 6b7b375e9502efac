"""Who decides on a call and for how long its card waits, by the rules of every agent that has a say."""

from collections.abc import Sequence
from dataclasses import dataclass

from gate.settings import Approval

REQUESTER = "the requester"
"""Stands among the names of people and groups, none of which holds a space."""


@dataclass(frozen=True, slots=True)
class Circle:
    """People and groups, of whom any one may decide."""

    names: tuple[str, ...]
    escalate_to: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Terms:
    circles: tuple[Circle, ...] = (Circle((REQUESTER,)),)
    """Whoever decides must be in each of them."""
    expires_seconds: float | None = None
    escalate_seconds: float | None = None


def terms_of(agents: Sequence[tuple[Sequence[str], Approval]]) -> Terms:
    """`agents` holds the approvers of each and its rule for the tool: the task's own, then those above it.

    The nearest approvers decide. A rule further up that names approvers binds as well, and the shortest
    expiry holds, so that handing a call to a subtask gets around no rule for its tool.
    """
    named = [(rule.approvers or approvers, rule) for approvers, rule in agents if rule.approvers or approvers]
    escalating = next((rule for _, rule in agents if rule.escalate_to), Approval())
    binding = named[:1] + [(names, rule) for names, rule in named if rule.approvers]
    binding = binding or [([REQUESTER], escalating)]
    return Terms(
        tuple(dict.fromkeys(Circle(tuple(names), tuple(rule.escalate_to)) for names, rule in binding)),
        min((rule.expires_seconds for _, rule in agents if rule.expires_seconds), default=None),
        max((rule.escalate_seconds for _, rule in binding if rule.escalate_to), default=None),
    )
