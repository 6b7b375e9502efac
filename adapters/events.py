"""What can happen in a chat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from storage.chat import Control, Message, Person


@dataclass(frozen=True, slots=True)
class Edited:
    message: Message
    """The message as it reads now, under its original id."""
    added: tuple[str, ...]
    """The ids that it names now and did not name before. All of them, where that is unknown."""


@dataclass(frozen=True, slots=True)
class Deleted:
    room: str
    id: str


@dataclass(frozen=True, slots=True)
class Click:
    """A button, or a reaction that stands for one."""

    room: str
    thread: str
    """The root of the thread it happened in: the post itself, if that is not a reply."""
    key: str | None
    """The key of the post it was on. None for a control of the whole thread, such as a native stop."""
    person: Person
    """Looked up afresh, because roles are checked at the click."""
    control: Control
    reason: str = ""
    route: str = "button"
    remember: bool = False
    """They ticked "Remember this" beside their reason."""
    calls: Sequence[int] | None = None
    """The numbers of the calls that they picked in a form, or of the one that they edited."""
    texts: dict[str, str] | None = None
    """What an edit form's fields held."""


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A message that cannot be decrypted yet. It stays in the inbox until `Host.retry_unreadable`."""

    room: str
    id: str
    thread: str | None
    author: Person


Event = Message | Edited | Deleted | Click | Unreadable


def seen_late(message: Message) -> Message:
    """Mark a message that was edited before the bot read it, so that no edit passes for a control."""
    return message if message.author.standing == "bot" else replace(message, text=f"(edited) {message.text}")
