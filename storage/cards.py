"""A card, with all that has happened to it."""

from dataclasses import dataclass, field

from storage import steps as s
from storage.chat import State
from storage.parts import Call


@dataclass(frozen=True, slots=True)
class Proposal:
    """One call, as its card shows it."""

    step: s.Proposed
    call: Call


@dataclass(slots=True)
class CardHistory:
    """Something that waits, or waited, for a person."""

    step: s.Proposed | s.Asked | s.Unconfirmed
    proposals: list[Proposal] = field(default_factory=list)
    """Several make a batch. A question or an unconfirmed effect has none."""
    approved_on: "CardHistory | None" = None
    """For an unconfirmed effect, the card on which its call was approved."""
    dropped: dict[str, s.Decided] = field(default_factory=dict)
    """By call, the decision that took it off the card."""
    approvals: list[s.Decided] = field(default_factory=list)
    editing: s.Decided | None = None
    """An edit, until the tool has turned it down. If the tool takes it, a new card replaces this one."""
    failed_edits: list[s.EditFailed] = field(default_factory=list)
    closed_by: s.Step | None = None
    revoked: s.Decided | None = None
    """What took back the allowance that was given on it."""
    held: s.Said | None = None
    """The first reply that had to wait for the decision."""
    copied: s.Copied | None = None
    reminded: s.Reminded | None = None
    escalated: s.Escalated | None = None

    @property
    def state(self) -> State:
        if isinstance(self.step, s.Proposed):
            return "approval"
        return "question" if isinstance(self.step, s.Asked) else "unconfirmed"

    @property
    def kept(self) -> list[Proposal]:
        """The calls that have not been dropped."""
        return [each for each in self.proposals if each.call.id not in self.dropped]

    @property
    def approved(self) -> bool:
        return isinstance(self.closed_by, s.Decided) and self.closed_by.verdict in ("approve", "allow")

    def note(self, step: s.Copied | s.Reminded | s.Escalated | s.EditFailed | s.Decided) -> None:
        match step:
            case s.Copied():
                self.copied = step
            case s.Reminded():
                self.reminded = step
            case s.Escalated():
                self.escalated = step
            case s.EditFailed():
                self.editing = None
                self.failed_edits.append(step)
            case s.Decided():
                self.dropped |= dict.fromkeys(step.dropped, step)
                self.editing = step if step.edit else self.editing
                self.approvals += [step] if step.verdict in ("approve", "allow") else []
