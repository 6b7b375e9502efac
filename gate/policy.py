"""Which calls need approval, and what an approval covers."""

import hashlib
import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import astuple, dataclass, field, replace
from fnmatch import fnmatchcase

from storage.parts import Preview
from storage.record import CardHistory, Use
from storage.steps import Decided, Effect, Proposed


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


@dataclass(frozen=True, slots=True)
class Policy:
    """One agent's additions to the rule that irreversible calls ask first."""

    agent: str
    ask: Sequence[str] = ()
    two_approvals: Sequence[str] = ()
    grants: Mapping[str, str] = field(default_factory=dict)
    """From a tool to the admin who gave a standing permission for it."""
    delegates: Sequence[str] = ()
    """The other agents whose grants count in work that this one hands them."""
    above: tuple[str, ...] = ()
    """The agents whose work this is a subtask of, the nearest first."""

    def under(self, above: "Policy") -> "Policy":
        """The policy for a subtask of `above`'s work. It asks wherever either of the two would."""
        return replace(
            self,
            ask=(*self.ask, *above.ask),
            two_approvals=(*self.two_approvals, *above.two_approvals),
            grants=self.grants if self.agent in (above.agent, *above.delegates) else {},
            above=(*self.above, above.agent),
        )

    def granted_by(self, use: Use, doubted: Set[str]) -> str:
        """The admin whose grant covers this call. None does if it had a card, or repeats a doubtful one."""
        asked = use.cards or use.signature in doubted or matches(use.call.tool, self.two_approvals)
        return "" if asked else self.grants.get(use.call.tool, "")

    def approvals_needed(self, use: Use, effect: Effect, doubted: Set[str]) -> int:
        """How many people must approve. `doubted` holds the signatures of calls whose outcome was unknown."""
        tool = use.call.tool
        if matches(tool, self.two_approvals):
            return 2
        repeats_a_doubt = bool(doubted) and use.signature in doubted
        return int(effect == "irreversible" or matches(tool, self.ask) or repeats_a_doubt)

    def proposal(
        self, use: Use, tool_config: str, preview: Preview, approvals: int, *, personal: bool
    ) -> Proposed:
        covered = json.dumps([use.signature, tool_config, astuple(preview), approvals])
        fingerprint = hashlib.sha256(covered.encode()).hexdigest()
        return Proposed(use.call.id, preview, fingerprint, approvals, personal, self.above)


def approves(card: CardHistory, current: Proposed) -> bool:
    """Whether the card was approved, and still shows what the call would do."""
    decision = card.closed_by
    approved = isinstance(decision, Decided) and decision.verdict == "approve"
    return approved and isinstance(card.step, Proposed) and card.step.fingerprint == current.fingerprint
