"""The entries of a task's record. They are stored as JSON and never changed."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Discriminator, TypeAdapter

from storage.chat import Attachment, Control, Json, Person

VERSION = 1

Effect = Literal["read", "write", "irreversible"]
Outcome = Literal["succeeded", "failed", "skipped", "unknown"]
Ending = Literal["finished", "failed", "stopped", "out_of_budget"]
Shed = Literal["thoughts", "media"]
Guardrail = Literal["stop", "calls", "time", "repeats", "run budget", "monthly budget"]


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    kind: Literal["text"] = "text"


@dataclass(frozen=True, slots=True)
class Thought:
    text: str
    signature: str = ""
    kind: Literal["thought"] = "thought"


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    tool: str
    arguments: Json
    label: str = ""
    """What it does, in plain words."""
    garbled: bool = False
    """The model's arguments were cut off or were not JSON."""
    kind: Literal["call"] = "call"


@dataclass(frozen=True, slots=True)
class Opaque:
    """Something only the provider understands, which goes back to it unchanged."""

    data: Json
    kind: Literal["opaque"] = "opaque"


Block = Annotated[Text | Thought | Call | Opaque, Discriminator("kind")]


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: int | None = 0
    """Millionths of a dollar. None when the model's price is not known."""


@dataclass(frozen=True, slots=True)
class Line:
    """An earlier message, given as context."""

    message: str
    author: Person
    text: str


@dataclass(frozen=True, slots=True)
class SavedFile:
    path: str
    """Relative to the task's folder."""
    media_type: str
    size: int


@dataclass(frozen=True, slots=True)
class Preview:
    """What a tool says a call would do."""

    target: str
    facts: tuple[tuple[str, str], ...] = ()
    """Up to three labelled values."""
    diff: str = ""
    pin: str = ""
    """What the tool must hold the call to once it is approved, such as a head commit."""


@dataclass(frozen=True, slots=True)
class Tag:
    person: Person
    text: str


@dataclass(frozen=True, slots=True)
class Copy:
    account: str
    room: str
    whole: bool
    """False where some reader could not open the task, and so may learn only that it exists."""


@dataclass(frozen=True, slots=True, kw_only=True)
class _Step:
    seq: int = 0
    at: int = 0


@dataclass(frozen=True, slots=True)
class Said(_Step):
    room: str
    message: str
    author: Person
    text: str
    role: Literal["request", "answer", "held", "context"]
    """A held request came while a decision was due. Context wakes nothing."""
    thread: str | None = None
    attachments: tuple[Attachment, ...] = ()
    look_back: bool = False
    """Whether the messages before it are part of the request."""
    edited: bool = False
    account: str = ""
    """Set where it was heard by another account than the task's own."""
    kind: Literal["said"] = "said"


@dataclass(frozen=True, slots=True)
class Gathered(_Step):
    """What was fetched from the platform to go with a message."""

    said: int
    earlier: tuple[Line, ...] = ()
    files: tuple[SavedFile, ...] = ()
    problems: tuple[str, ...] = ()
    kind: Literal["gathered"] = "gathered"


@dataclass(frozen=True, slots=True)
class Erased(_Step):
    message: str
    kind: Literal["erased"] = "erased"


@dataclass(frozen=True, slots=True)
class RunStarted(_Step):
    kind: Literal["run started"] = "run started"


@dataclass(frozen=True, slots=True)
class TookIn(_Step):
    """From here on the model sees everything said so far."""

    kind: Literal["took in"] = "took in"


@dataclass(frozen=True, slots=True)
class Prompted(_Step):
    """A word from the bot itself to the model."""

    text: str
    kind: Literal["prompted"] = "prompted"


@dataclass(frozen=True, slots=True)
class Replied(_Step):
    blocks: tuple[Block, ...]
    stop: Literal["end", "tools", "length", "pause", "refusal", "context"]
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    took: int = 0
    shed: tuple[Shed, ...] = ()
    """What the provider refused in the history so far. It is left out from here on."""
    links: tuple[str, ...] = ()
    """Addresses that the provider's own web search gave."""
    kind: Literal["replied"] = "replied"

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks if isinstance(block, Text))

    @property
    def calls(self) -> list[Call]:
        return [block for block in self.blocks if isinstance(block, Call)]


@dataclass(frozen=True, slots=True)
class Interrupted(_Step):
    """Work that was cut short by a stop, a limit, a shutdown or an `error`."""

    took: int
    usage: Usage = field(default_factory=Usage)
    error: str = ""
    kind: Literal["interrupted"] = "interrupted"


@dataclass(frozen=True, slots=True)
class Proposed(_Step):
    call: str
    preview: Preview
    fingerprint: str
    """Of everything the approval covers: tool, config, arguments and preview."""
    approvals_needed: int = 1
    kind: Literal["proposed"] = "proposed"


@dataclass(frozen=True, slots=True)
class Asked(_Step):
    call: str
    question: str
    team: bool = False
    kind: Literal["asked"] = "asked"


@dataclass(frozen=True, slots=True)
class Unconfirmed(_Step):
    call: str
    why: str
    kind: Literal["unconfirmed"] = "unconfirmed"


@dataclass(frozen=True, slots=True)
class Copied(_Step):
    card: int
    copies: tuple[Copy, ...]
    kind: Literal["copied"] = "copied"


@dataclass(frozen=True, slots=True)
class Reminded(_Step):
    card: int
    kind: Literal["reminded"] = "reminded"


@dataclass(frozen=True, slots=True)
class Decided(_Step):
    card: int
    verdict: Control
    by: Person
    route: str
    reason: str = ""
    final: bool = True
    """False for the first of two approvals."""
    kind: Literal["decided"] = "decided"


@dataclass(frozen=True, slots=True)
class Started(_Step):
    """Committed before the tool is called."""

    call: str
    effect: Effect
    preview: Preview | None = None
    granted_by: str = ""
    """The admin whose standing permission stood in for an approval."""
    kind: Literal["started"] = "started"


@dataclass(frozen=True, slots=True)
class Finished(_Step):
    call: str
    outcome: Outcome
    text: str = ""
    took: int = 0
    tag: Tag | None = None
    attachment: str = ""
    """The path of a file that goes out with the answer."""
    links: tuple[str, ...] = ()
    """Addresses that a search or a web page gave."""
    media: tuple[SavedFile, ...] = ()
    kind: Literal["finished"] = "finished"


@dataclass(frozen=True, slots=True)
class StopAsked(_Step):
    by: Person | None
    """None when the task's first message was deleted."""
    route: str
    kind: Literal["stop asked"] = "stop asked"


@dataclass(frozen=True, slots=True)
class RolledOver(_Step):
    """The run reached a limit, and `auto_continue` gave it a fresh allowance."""

    kind: Literal["rolled over"] = "rolled over"


@dataclass(frozen=True, slots=True)
class WrappingUp(_Step):
    because: Guardrail
    kind: Literal["wrapping up"] = "wrapping up"


@dataclass(frozen=True, slots=True)
class RunEnded(_Step):
    ending: Ending
    problem: str = ""
    silent: bool = False
    kind: Literal["run ended"] = "run ended"


Step = (
    Said
    | Gathered
    | Erased
    | RunStarted
    | TookIn
    | Prompted
    | Replied
    | Interrupted
    | Proposed
    | Asked
    | Unconfirmed
    | Copied
    | Reminded
    | Decided
    | Started
    | Finished
    | StopAsked
    | RolledOver
    | WrappingUp
    | RunEnded
)

CODEC: TypeAdapter[Step] = TypeAdapter(Annotated[Step, Discriminator("kind")])
