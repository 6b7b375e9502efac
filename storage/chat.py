"""The people, messages and controls of a chat, in no platform's terms."""

from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]

State = Literal[
    "working", "waiting", "approval", "question", "unconfirmed",
    "finished", "failed", "stopped", "out_of_budget",
]  # fmt: skip
Control = Literal[
    "approve", "reject", "withdraw", "edit", "drop", "allow", "revoke",
    "happened", "did not happen", "stop", "continue",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Person:
    platform: str
    id: str
    """The platform's permanent id, never a name that someone else could take later."""
    name: str
    standing: Literal["member", "guest", "bot"] = "member"
    """Only members instruct and decide. Outsiders and deactivated accounts are guests; webhooks are bots."""

    @property
    def account(self) -> str:
        return f"{self.platform}:{self.id}"


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    source: Json
    """Whatever the adapter needs to download it later."""
    voice: bool = False
    """Whether it is a voice note, and so its author's own words rather than any recording."""
    transcript: Json | None = None
    """The source of the platform's own transcript of it, which downloads as plain text."""


@dataclass(frozen=True, slots=True)
class Message:
    room: str
    id: str
    author: Person
    text: str
    """Its whole content as readable text: this agent is `@handle`, anyone else `@Their Name`."""
    at: int
    """Milliseconds on the platform's clock, which is never compared with ours."""
    thread: str | None = None
    """The id of the root, for a message inside a thread."""
    direct: bool = False
    """Written in a one-to-one DM with this agent."""
    mentions: tuple[str, ...] = ()
    """The ids of the people and agents it names, in order. Names in code or quotes do not count."""
    reply_to: str | None = None
    """The message it answers, where a platform has replies as well as threads."""
    attachments: tuple[Attachment, ...] = ()
    code: str = ""
    """In history, on the agent's own posts: the `Post.code` that was hidden in this page, if any."""
    links_to: tuple[str, ...] = ()
    """The ids of the messages that it links to or forwards. Only those in its own room can be fetched."""

    @property
    def root(self) -> str:
        return self.thread or self.id


def with_file_names(message: Message) -> str:
    return " ".join([message.text, *(f"[file: {file.name}]" for file in message.attachments)]).strip()
