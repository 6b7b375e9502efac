"""The values that steps are made of."""

import json
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Discriminator

from storage.chat import Json, Person


@dataclass(frozen=True, slots=True, kw_only=True)
class BaseStep:
    """A step's place in its record, and its time."""

    seq: int = 0
    at: int = 0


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
    unlisted: bool = False
    """The model made it through `use_tool`."""
    kind: Literal["call"] = "call"

    @property
    def signature(self) -> str:
        """The same for any two calls of one tool with the same arguments."""
        return json.dumps([self.tool, self.arguments], sort_keys=True)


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
    searches: int = 0
    own_key: bool = False
    """Paid with the workspace's own key, and so outside the monthly cap."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.searches + other.searches,
            other.own_key and (self.own_key or not self.cost),  # In doubt, it counts toward the cap.
        )


@dataclass(frozen=True, slots=True)
class Line:
    """An earlier message, given as context."""

    message: str
    author: Person
    text: str
    referred_to: bool = False
    """Whether the message that it was fetched for replies or links to it."""
    at: int = 0


@dataclass(frozen=True, slots=True)
class SavedFile:
    path: str
    """Relative to the task's folder."""
    media_type: str
    size: int
    message: str = ""
    """The message that it was attached to, if that is not the one that it was fetched for."""
    converted: Literal["no", "to text", "to picture", "failed"] = "no"
    converted_size: int = 0
    """Of its copy at `text_path` or `picture_path`."""

    @property
    def paths(self) -> tuple[str, ...]:
        """Its own path, and those of the copies that may be made of it."""
        return self.path, text_path(self.path), picture_path(self.path)


COPIES = ".converted"
"""The folder, within a task's, for what is made from its files."""


def text_path(path: str) -> str:
    return f"{COPIES}/{path}.txt"


def picture_path(path: str) -> str:
    return f"{COPIES}/{path}.jpg"


@dataclass(frozen=True, slots=True)
class MessageFile:
    """The text of a message that was too long to give to the model."""

    step: int
    path: str


@dataclass(frozen=True, slots=True)
class Quote:
    """A chat message that a tool's result repeats, whole or as a task's title."""

    room: str
    message: str
    line: int
    """Of the result's text, from 0."""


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
class Edit:
    """The arguments that a person wants a proposed call to have."""

    call: str
    arguments: Json
    approves: bool = False
    """They approved the card with this change, so nobody need ask them again."""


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
