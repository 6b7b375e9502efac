"""The seam between the bot and a platform.

A platform's package has a `settings.Settings` model, which imports no platform library, and an
`account.connect(settings, host)` async context manager, which signs in and yields an `Account`.
Adapters never retry a send or wait out a rate limit: they raise, and the outbox decides.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NoReturn, Protocol

from adapters.events import Event
from adapters.posts import Post
from storage.chat import Attachment, Json, Message, Person

if TYPE_CHECKING:
    from aiohttp import web

Action = Literal["post", "edit", "delete", "upload", "react", "unreact"]
Handler = Callable[["web.Request"], Awaitable["web.StreamResponse"]]

RESTORED, REPLAYED = "restored", "replayed"
"""A restore leaves the first as a note, with a new value each time. A listener that reports no problem
before every room is caught up must then set the second in the payloads that those rooms bring."""


@dataclass(frozen=True, slots=True)
class Delivery:
    """An event as the platform sent it."""

    key: str
    """The same for every copy of one event, live or caught up. Later copies are dropped."""
    room: str
    """A room's deliveries are read one at a time, in order."""
    payload: Json


@dataclass(frozen=True, slots=True)
class Place:
    room: str
    thread: str | None = None


@dataclass(frozen=True, slots=True)
class Found:
    id: str
    at: int
    """When it was first posted, on the same clock as `Message.at`."""


@dataclass(frozen=True, slots=True)
class Limit:
    """A token bucket that the platform keeps. Actions with the same `name` share it."""

    name: str
    per_second: float
    burst: int
    certain: bool = True
    """False where each server sets its own: it is then heeded from the first 429 on."""


class Host(Protocol):
    """What the bot offers one account."""

    handle: str
    folder: Path
    """A private folder for this account's own files, such as encryption keys."""
    address: str
    """Where people reach the bot's own server."""
    people: Sequence[str]
    """This platform's entries under `[people]`, as written."""

    async def accept(self, deliveries: Sequence[Delivery], notes: Mapping[str, str] | None = None) -> None:
        """Commit deliveries and notes (cursors, say) together. Acknowledge only after this returns."""

    async def notes(self) -> dict[str, str]:
        """The latest value of every note. Empty at the very first start."""

    async def threads(self, room: str) -> list[str]:
        """The roots of the threads in this room where a reply matters, most recently active first."""

    async def post(self, key: str) -> Post | None:
        """A post as the bot wants it now."""

    async def overview(self, person: Person) -> Post:
        """What waits on this person, and their recent tasks. For their eyes only."""

    async def retry_unreadable(self) -> None:
        """Read again every delivery that was `Unreadable`."""

    def route(self, name: str, handler: Handler) -> str | None:
        """Serve POST `/{platform}/{handle}/{name}`. Returns its address, if there is a `public_url`."""


class Listener(Protocol):
    problem: str | None
    """Why events are not arriving. None once connected and caught up."""

    async def listen(self) -> NoReturn:
        """Hand every delivery to the host, reconnecting and catching up, until cancelled."""

    async def read(self, payload: Json) -> Event | None:
        """What a delivery means, or None if nothing, as for the account's own messages."""


class Writer(Protocol):
    has_buttons: bool
    """Without them, the bot offers `BUTTON_EMOJI` as reactions on the post."""
    leaves_tombstones: bool
    """Whether a deleted message leaves a trace, so that shrinking it looks better."""
    posts_quietly: bool
    """Whether a new post in a DM that has nobody to `notify` arrives without a notification."""

    def render(self, key: str, post: Post) -> list[Json]:
        """One page for each message the post needs, with its buttons on the last. Pure."""

    def limit(self, action: Action, room: str) -> Limit: ...

    async def post(self, place: Place, mark: str, page: Json) -> str:
        """Send a page with a hidden `mark` that `find` can see, and return the message's id."""

    async def upload(self, place: Place, mark: str, name: str, content: bytes) -> None: ...

    async def find(self, place: Place, mark: str) -> Found | None:
        """This account's message or upload with that mark, if it has arrived."""

    async def edit(self, place: Place, message: str, mark: str, page: Json) -> None: ...

    async def delete(self, room: str, message: str) -> None: ...

    async def react(self, room: str, message: str, emoji: str) -> str:
        """Add a reaction, or find it already there. Returns what `unreact` needs."""

    async def unreact(self, room: str, message: str, reaction: str) -> None: ...


class Directory(Protocol):
    async def history(self, place: Place, before: str | None, limit: int) -> list[Message]:
        """The last `limit` messages before the one with id `before`, oldest first, as they read now.

        A thread's history always starts with its root, which `limit` does not count. A room's holds
        only top-level messages. The agent's own messages are included; deleted ones are not.
        """

    async def members(self, room: str) -> set[str]:
        """The ids of everyone in the room right now."""

    async def is_public(self, room: str) -> bool | None:
        """Whether people can read the room, or join it, without being invited. None if only some can."""

    async def room_name(self, room: str) -> str:
        """What people call the room, without a leading sign. Empty if it has no name, as a DM has none."""

    async def named(self, room: str, name: str) -> list[Person]:
        """The room's members whose id, username or display name this is, in any letter case."""

    async def person(self, reference: str) -> Person | None:
        """Look someone up afresh, by id or by their entry under `[people]`."""

    async def room(self, reference: str) -> str | None:
        """The id of a room that the agent is in, from its id or its name."""

    async def dm(self, person: str) -> str:
        """The id of the DM with this person, opened if need be."""

    async def link(self, room: str, message: str) -> str: ...

    async def download(self, attachment: Attachment, most: int) -> bytes:
        """Its content. Raises `Refused` as soon as it proves longer than `most` bytes."""


@dataclass(frozen=True, slots=True)
class Account:
    """One agent, signed in on one platform."""

    me: Person
    listener: Listener
    writer: Writer
    directory: Directory
