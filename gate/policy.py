"""Which calls need approval, and what an approval covers."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from fnmatch import fnmatchcase

from storage.parts import Preview
from storage.record import Card, Record, Use
from storage.steps import Decided, Effect, Proposed


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


@dataclass(frozen=True, slots=True)
class Policy:
    """One agent's additions to the rule that irreversible calls ask first."""

    ask: Sequence[str] = ()
    two_approvals: Sequence[str] = ()
    grants: Mapping[str, str] = field(default_factory=dict)
    """From a tool to the admin who gave a standing permission for it."""

    def granted_by(self, use: Use, record: Record) -> str:
        """A grant covers no call that people have been asked about, nor a repeat of a doubtful one."""
        asked = use.cards or use.signature in record.doubted or matches(use.call.tool, self.two_approvals)
        return "" if asked else self.grants.get(use.call.tool, "")

    def approvals_needed(self, use: Use, effect: Effect, record: Record) -> int:
        tool = use.call.tool
        if matches(tool, self.two_approvals):
            return 2
        repeats_a_doubt = bool(record.doubted) and use.signature in record.doubted
        return int(effect == "irreversible" or matches(tool, self.ask) or repeats_a_doubt)


def proposal(use: Use, tool_config: str, preview: Preview, approvals: int, *, personal: bool) -> Proposed:
    covered = json.dumps([use.signature, tool_config, astuple(preview), approvals])
    return Proposed(use.call.id, preview, hashlib.sha256(covered.encode()).hexdigest(), approvals, personal)


def approves(card: Card, current: Proposed) -> bool:
    """Whether the card was approved, and still shows what the call would do."""
    decision = card.closed_by
    approved = isinstance(decision, Decided) and decision.verdict == "approve"
    return approved and isinstance(card.step, Proposed) and card.step.fingerprint == current.fingerprint
