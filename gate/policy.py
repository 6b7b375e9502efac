"""Which calls need approval, and what an approval covers."""

import hashlib
import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import astuple, dataclass, field, replace
from fnmatch import fnmatchcase

from gate.conditions import unmet
from gate.settings import Approval, Grant
from storage.parts import Preview
from storage.record import CardHistory, Use
from storage.steps import Effect, Proposed


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


@dataclass(frozen=True, slots=True)
class Policy:
    """One agent's additions to the rule that irreversible calls ask first."""

    agent: str
    ask: Sequence[str] = ()
    two_approvals: Sequence[str] = ()
    grants: Mapping[str, Grant] = field(default_factory=dict)
    """Standing permissions, by tool."""
    delegates: Sequence[str] = ()
    """The other agents whose grants count in work that this one hands them."""
    approvals: Mapping[str, Approval] = field(default_factory=dict)
    """Rules by tool. A tool that has one asks first."""
    above: tuple[str, ...] = ()
    """The agents whose work this is a subtask of, the nearest first."""
    never_allowed: frozenset[str] = frozenset()
    """The tools that an agent above keeps from being allowed for a task."""

    def under(self, above: "Policy") -> "Policy":
        """The policy for a subtask of `above`'s work. It asks wherever either of the two would."""
        trusted = self.agent in (above.agent, *above.delegates)
        barred = (
            tool
            for tool in self.approvals
            if not (above.approvals[tool].allow_for_task if tool in above.approvals else trusted)
        )
        return replace(
            self,
            ask=(*self.ask, *above.ask, *above.approvals),
            two_approvals=(*self.two_approvals, *above.two_approvals),
            grants=self.grants if trusted else {},
            above=(*self.above, above.agent),
            never_allowed=self.never_allowed.union(barred),
        )

    def granted_by(self, use: Use, doubted: Set[str]) -> str:
        """The admin whose standing permission covers the call, if any does."""
        grant = self.grants.get(use.call.tool)
        if not grant or use.cards or unmet(grant, use.call.arguments) or self._always_asks(use, doubted):
            return ""
        return grant.granted_by

    def allowable(self, use: Use, doubted: Set[str]) -> bool:
        """Whether "Allow for this task" can be offered on this call, and would cover it."""
        rule = self.approvals.get(use.call.tool)
        permitted = rule is not None and rule.allow_for_task and use.call.tool not in self.never_allowed
        return permitted and not self._always_asks(use, doubted)

    def _always_asks(self, use: Use, doubted: Set[str]) -> bool:
        return use.signature in doubted or matches(use.call.tool, self.two_approvals)

    def approvals_needed(self, use: Use, effect: Effect, doubted: Set[str]) -> int:
        """How many people must approve. `doubted` holds the signatures of calls whose outcome was unknown."""
        tool = use.call.tool
        if matches(tool, self.two_approvals):
            return 2
        repeats_a_doubt = bool(doubted) and use.signature in doubted
        listed = tool in self.approvals or matches(tool, self.ask)
        return int(effect == "irreversible" or listed or repeats_a_doubt)

    def proposal(
        self, use: Use, tool_config: str, preview: Preview, approvals: int, *, personal: bool
    ) -> Proposed:
        covered = json.dumps([use.signature, tool_config, astuple(preview), approvals])
        fingerprint = hashlib.sha256(covered.encode()).hexdigest()
        return Proposed(use.call.id, preview, fingerprint, approvals, personal, self.above)


def approves(card: CardHistory, current: Proposed) -> bool:
    """Whether the card was approved, and still shows what the call would do."""
    shown = ((each.step.call, each.step.fingerprint) for each in card.kept)
    return card.approved and (current.call, current.fingerprint) in shown
