import json
from dataclasses import dataclass, field


@dataclass
class Call:
    tool: str
    arguments: dict | str
    """A string is sent as it is, however broken."""
    id: str = ""
    """By default, the same ids come in every reply, as they do from some models."""
    attached: dict = field(default_factory=dict)
    """More fields on a call in Chat Completions."""

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Reply:
    text: str = ""
    calls: tuple = ()
    thought: str = ""
    stop: str = ""
    """In Anthropic's words."""
    tokens: tuple = (100, 20)
    usage: dict = field(default_factory=dict)
    """More for OpenAI's count of them."""
    items: tuple = ()
    """More items for the Responses API, or blocks for Messages, ahead of the text."""
    error: dict | None = None
    """What a response of that API fails with."""
    one_index: bool = False
    """Every call streams under index 0, as from Ollama."""
    piece: int = 10_000
    """Characters in each streamed piece."""
    delay: float = 0
    cut_off: bool = False
    hang_up: bool = False
    """Before a single byte of an answer."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    raw: object = None
    """The whole body instead: JSON as a dict or list, events as a string, or an iterator of bytes."""

    def pieces(self, text):
        return [text[at : at + self.piece] for at in range(0, len(text), self.piece)]


def call(tool, /, **arguments):
    return Call(tool, arguments)


def says(*parts, **options):
    text = "".join(part for part in parts if isinstance(part, str))
    return Reply(text, tuple(part for part in parts if isinstance(part, Call)), **options)
