"""What the run loop needs from a model, in no provider's terms."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from pydantic_core import from_json

from skills.folder import existing_file
from skills.tool import Tool, ToolError
from storage.parts import Block, Call, Usage
from storage.steps import Replied, Shed


@dataclass(frozen=True, slots=True)
class Media:
    """An image or a PDF."""

    folder: Path
    path: str
    media_type: str

    def base64(self) -> str | None:
        try:
            return b64encode(existing_file(self.folder, self.path).read_bytes()).decode()
        except ToolError:
            return None


@dataclass(frozen=True, slots=True)
class ToolResult:
    call: str
    text: str
    failed: bool


@dataclass(slots=True)
class Heard:
    """The turn before the model's: the results of its calls, then whatever else is new."""

    results: list[ToolResult] = field(default_factory=list)
    parts: list[str | Media] = field(default_factory=list)


@dataclass(slots=True)
class Spoke:
    blocks: list[Block]


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    tools: Sequence[Tool]
    turns: Sequence[Heard | Spoke]
    """They alternate, and none is empty."""
    may_call_tools: bool = True

    @property
    def media(self) -> list[Media]:
        return [p for t in self.turns if isinstance(t, Heard) for p in t.parts if isinstance(p, Media)]


@dataclass(slots=True)
class Draft:
    """A reply as it streams in."""

    pieces: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    """Of the attempt under way."""
    billed: int | None = None
    """What that attempt cost, if the provider says."""
    spent: Usage = field(default_factory=Usage)
    setback: str = ""
    """Why it is being tried again, in words for the thread."""


class ModelError(Exception):
    """A model call failed. The text says what happened and what to do, in words for the thread."""

    said = ""
    """The server's own words, if it refused the request."""


class TryAgain(ModelError):
    def __init__(self, text: str, after: float | None = None) -> None:
        super().__init__(text)
        self.after = after


class TooLong(ModelError):
    TEXT = "This task has outgrown what the model can read. Start a new thread with what matters."

    def __init__(self) -> None:
        super().__init__(self.TEXT)


class HistoryRefused(ModelError):
    """The provider would not take the request, and may take it without some of `sheds`, likeliest first."""

    def __init__(self, text: str, *sheds: Shed) -> None:
        super().__init__(text)
        # Many models take images and no PDFs, so those go first and alone.
        self.sheds: list[Shed] = list(sheds)
        if "media" in sheds:
            self.sheds.insert(sheds.index("media"), "pdfs")


class Problem(NamedTuple):
    """What is wrong with a key in a model's table, and its fix."""

    key: str
    text: str
    certain: bool = True
    """Whether every request will fail. Some servers answer to names that they do not list."""


@dataclass(frozen=True, slots=True)
class Listed:
    """A model in its provider's list."""

    id: str
    created: float = 0
    ends: str = ""
    """The day of its shutdown, or "soon", once that is announced."""


class Provider(Protocol):
    async def check(self) -> Problem | None:
        """Asks the provider about the key and the model. Raises if it is away."""

    async def models(self) -> list[Listed]:
        """The models that it offers, or none if it does not say. Raises if it is away."""

    async def reply(self, prompt: Prompt, draft: Draft) -> Replied:
        """One attempt, which keeps `draft` up to date. Leaves the usage and time for the caller."""

    async def close(self) -> None: ...


def parsed_call(id: str, tool: str, arguments: str) -> Call:
    try:
        parsed = from_json(arguments, allow_inf_nan=False)
    except ValueError:
        parsed = None
    return Call(id, tool, parsed) if isinstance(parsed, dict) else Call(id, tool, {}, garbled=True)
