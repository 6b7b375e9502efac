"""The entries of a task's record. They are stored as JSON, and only a deletion changes one."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Discriminator, TypeAdapter

from storage.card_steps import Copied as Copied
from storage.card_steps import Decided as Decided
from storage.card_steps import EditFailed as EditFailed
from storage.card_steps import Escalated as Escalated
from storage.card_steps import Expired as Expired
from storage.card_steps import Proposed as Proposed
from storage.card_steps import Reminded as Reminded
from storage.chat import Attachment, Json, Person
from storage.parts import (
    BaseStep,
    Block,
    Call,
    Line,
    MessageFile,
    Preview,
    Quote,
    SavedFile,
    Tag,
    Text,
    Usage,
)

VERSION = 2
"""Stored with each step. Earlier steps are read as they are, and a database with later ones is refused."""

Effect = Literal["read", "write", "irreversible"]
Outcome = Literal["succeeded", "failed", "skipped", "stopped", "unknown"]
"""A skipped call has changed nothing. A stopped one was waiting, for a time or for its subtasks."""
Ending = Literal["finished", "failed", "stopped", "out_of_budget"]
Shed = Literal["thoughts", "pdfs", "media", "calls"]
Guardrail = Literal["stop", "calls", "time", "repeats", "turns", "run budget", "monthly budget"]
THE_SYSTEM = Person("system", "", "Threadwork", "bot")
"""The author of the request with which an outside event wakes a task."""


@dataclass(frozen=True, slots=True)
class Said(BaseStep):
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
    via: str = ""
    """Where it was said, if not in chat. The thread then shows a copy."""
    added: str = ""
    """The end of `text`, where the bot has added instructions of its own to its author's words."""
    reminder: bool = False
    """A schedule asks it, and the run may not end without a word."""
    refers_to: tuple[str, ...] = ()
    """The ids of the messages that it replies or links to."""
    sent: int = 0
    """When it was written, on the platform's clock."""
    kind: Literal["said"] = "said"

    @property
    def is_event(self) -> bool:
        return self.author.platform == THE_SYSTEM.platform

    @property
    def own_words(self) -> str:
        return self.text.removesuffix(self.added).rstrip()


@dataclass(frozen=True, slots=True)
class Gathered(BaseStep):
    """What was fetched from the platform to go with a message."""

    said: int
    earlier: tuple[Line, ...] = ()
    files: tuple[SavedFile, ...] = ()
    problems: tuple[str, ...] = ()
    heard: tuple[Line, ...] = ()
    """What is said in the message's own voice notes."""
    kind: Literal["gathered"] = "gathered"


@dataclass(frozen=True, slots=True)
class Erased(BaseStep):
    message: str
    files: tuple[str, ...] = ()
    """The paths of its files, for a task that shares a folder with the one that fetched them."""
    kind: Literal["erased"] = "erased"


@dataclass(frozen=True, slots=True)
class RunStarted(BaseStep):
    kind: Literal["run started"] = "run started"


@dataclass(frozen=True, slots=True)
class TookIn(BaseStep):
    """From here on the model sees everything said so far."""

    kind: Literal["took in"] = "took in"


@dataclass(frozen=True, slots=True)
class Prompted(BaseStep):
    """A word from the bot itself to the model."""

    text: str
    kind: Literal["prompted"] = "prompted"


@dataclass(frozen=True, slots=True)
class Replied(BaseStep):
    blocks: tuple[Block, ...]
    stop: Literal["end", "tools", "length", "pause", "refusal", "context"]
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    took: int = 0
    shed: tuple[Shed, ...] = ()
    """What the provider refused in the history so far. It is left out from here on."""
    links: tuple[str, ...] = ()
    """Addresses that the provider's own web search gave."""
    window: int = 0
    """Tokens of the model's context that were in use when it ended."""
    kind: Literal["replied"] = "replied"

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks if isinstance(block, Text))

    @property
    def calls(self) -> list[Call]:
        return [block for block in self.blocks if isinstance(block, Call)]


@dataclass(frozen=True, slots=True)
class Interrupted(BaseStep):
    """Work that was cut short by a stop, a limit, a shutdown or an `error`."""

    took: int
    usage: Usage = field(default_factory=Usage)
    error: str = ""
    too_long: bool = False
    """The error is that the prompt has outgrown the model, which a compaction can mend."""
    kind: Literal["interrupted"] = "interrupted"


@dataclass(frozen=True, slots=True)
class Asked(BaseStep):
    """A call waits for a person's answer, which becomes its result."""

    call: str
    question: str
    team: bool = False
    kind: Literal["asked"] = "asked"


@dataclass(frozen=True, slots=True)
class Delegated(BaseStep):
    """A call waits for the subtasks of a plan."""

    call: str
    plan: Json
    kind: Literal["delegated"] = "delegated"


@dataclass(frozen=True, slots=True)
class Waiting(BaseStep):
    """A call that has changed nothing yet waits for a time or an event. Then its tool is called again."""

    call: str
    what: str
    """In words for the thread, such as "the checks of pull request 7". Empty for a mere time."""
    until: int
    event: str = ""
    """The name of an outside event that ends the wait sooner."""
    kind: Literal["waiting"] = "waiting"


@dataclass(frozen=True, slots=True)
class Woken(BaseStep):
    call: str
    by: Literal["time", "event"]
    kind: Literal["woken"] = "woken"


@dataclass(frozen=True, slots=True)
class Unconfirmed(BaseStep):
    call: str
    why: str
    kind: Literal["unconfirmed"] = "unconfirmed"


@dataclass(frozen=True, slots=True)
class Started(BaseStep):
    """A call is about to be made. This step is committed before the tool is called."""

    call: str
    effect: Effect
    preview: Preview | None = None
    granted_by: str = ""
    """The admin whose standing permission stood in for an approval."""
    allowed_on: int | None = None
    """The card on which a person let this tool run unasked for the rest of the task."""
    kind: Literal["started"] = "started"


@dataclass(frozen=True, slots=True)
class Finished(BaseStep):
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
    partway: bool = False
    """It failed after it had begun, so some of its changes may stay."""
    quotes: tuple[Quote, ...] = ()
    kind: Literal["finished"] = "finished"


@dataclass(frozen=True, slots=True)
class StopAsked(BaseStep):
    by: Person | None
    """None when the task's first message was deleted."""
    route: str
    kind: Literal["stop asked"] = "stop asked"


@dataclass(frozen=True, slots=True)
class RolledOver(BaseStep):
    """The run reached a limit, and `auto_continue` gave it a fresh allowance."""

    kind: Literal["rolled over"] = "rolled over"


@dataclass(frozen=True, slots=True)
class WrappingUp(BaseStep):
    because: Guardrail
    kind: Literal["wrapping up"] = "wrapping up"


@dataclass(frozen=True, slots=True)
class RunEnded(BaseStep):
    ending: Ending
    problem: str = ""
    silent: bool = False
    kind: Literal["run ended"] = "run ended"


@dataclass(frozen=True, slots=True)
class Compacted(BaseStep):
    """From here on the model reads `summary` in place of the steps before `upto`."""

    upto: int
    summary: str
    usage: Usage
    took: int
    files: tuple[MessageFile, ...] = ()
    """Unread messages that the model is given as files. It gets any other whole."""
    tight: bool = False
    """There was no room for their images and PDFs either."""
    began: int = 0
    """The length of the record that was summed up."""
    kind: Literal["compacted"] = "compacted"


@dataclass(frozen=True, slots=True)
class Branched(BaseStep):
    """The steps before this one are copies of another task's."""

    source: str
    kind: Literal["branched"] = "branched"


@dataclass(frozen=True, slots=True)
class Briefed(BaseStep):
    """The first step of a child task."""

    max_turns: int
    depth: int
    speakers: tuple[Person, ...]
    """Everyone who instructed its parent. It may use only what they all may."""
    kind: Literal["briefed"] = "briefed"


@dataclass(frozen=True, slots=True)
class Spawned(BaseStep):
    call: str
    node: str
    child: str
    kind: Literal["spawned"] = "spawned"


@dataclass(frozen=True, slots=True)
class Halted(BaseStep):
    child: str
    kind: Literal["halted"] = "halted"


@dataclass(frozen=True, slots=True)
class Returned(BaseStep):
    """A child task has ended."""

    child: str
    ending: Ending
    text: str
    changes: tuple[str, ...] = ()
    kind: Literal["returned"] = "returned"


@dataclass(frozen=True, slots=True)
class Noted(BaseStep):
    """An external agent's word on its progress, or on what it spent."""

    text: str = ""
    usage: Usage = field(default_factory=Usage)
    took: int = 0
    kind: Literal["noted"] = "noted"


def overflow_path(call: str) -> str:
    """Where in the task's folder a result is saved that is too long for its step."""
    return f"results/{call}.txt"


Wait = Asked | Delegated | Waiting
"""What a tool can return in place of a result."""
Spending = Replied | Interrupted | Compacted | Noted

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
    | Delegated
    | Waiting
    | Woken
    | Unconfirmed
    | Copied
    | Reminded
    | Escalated
    | Expired
    | EditFailed
    | Decided
    | Started
    | Finished
    | StopAsked
    | RolledOver
    | WrappingUp
    | RunEnded
    | Compacted
    | Branched
    | Briefed
    | Spawned
    | Halted
    | Returned
    | Noted
)

CODEC: TypeAdapter[Step] = TypeAdapter(Annotated[Step, Discriminator("kind")], config={"defer_build": True})
