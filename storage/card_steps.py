"""The steps that put a call on a card, and those that tell what became of the card."""

from dataclasses import dataclass
from typing import Literal

from storage.chat import Control, Json, Person
from storage.parts import BaseStep, Call, Copy, Edit, Preview


@dataclass(frozen=True, slots=True)
class Proposed(BaseStep):
    call: str
    preview: Preview
    fingerprint: str
    """Of everything the approval covers: tool, config, arguments and preview."""
    approvals_needed: int = 1
    personal: bool = False
    """It is the requester's to decide, even if the agent has approvers."""
    above: tuple[str, ...] = ()
    """In a subtask, the agents of the tasks above it, the nearest first."""
    joins: int | None = None
    """The card that it shares with an earlier call of the same reply."""
    number: int = 1
    """What people call it on its card. It stays the same through edits."""
    schema: Json | None = None
    """The tool's, so that a process without the tool can draw a form and check an edit."""
    edited: Call | None = None
    """The call as a person has changed it. From here on it stands in place of the model's."""
    allowable: bool = False
    """Whether its approver may let the tool run unasked for the rest of the task."""
    expires_at: int | None = None
    escalates_at: int | None = None
    kind: Literal["proposed"] = "proposed"


@dataclass(frozen=True, slots=True)
class Copied(BaseStep):
    card: int
    copies: tuple[Copy, ...]
    people: tuple[Person, ...] = ()
    """Those who get it by DM because they were in a deciding group just then."""
    kind: Literal["copied"] = "copied"


@dataclass(frozen=True, slots=True)
class Reminded(BaseStep):
    card: int
    kind: Literal["reminded"] = "reminded"


@dataclass(frozen=True, slots=True)
class Escalated(BaseStep):
    card: int
    kind: Literal["escalated"] = "escalated"


@dataclass(frozen=True, slots=True)
class Expired(BaseStep):
    card: int
    kind: Literal["expired"] = "expired"


@dataclass(frozen=True, slots=True)
class EditFailed(BaseStep):
    """The tool could not take or preview an edit, so the card waits on as it was."""

    card: int
    why: str
    kind: Literal["edit failed"] = "edit failed"


@dataclass(frozen=True, slots=True)
class Decided(BaseStep):
    card: int
    verdict: Control
    by: Person
    route: str
    reason: str = ""
    final: bool = True
    """False if the card waits on, as after the first of two approvals."""
    room: str = ""
    message: str = ""
    """Where the reason was typed, if it was."""
    dropped: tuple[str, ...] = ()
    """The calls that it takes off the card."""
    edit: Edit | None = None
    kind: Literal["decided"] = "decided"
