"""The seam between the bot and a platform.

A platform's package describes itself in a `descriptor.Platform`, whose `connect` yields an `Account`.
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
"""The restore protocol keeps the bot from acting twice on what happened after a backup was made.

A restore sets the notes back to those in the backup, so catching up brings events that were already
seen. It also writes the note RESTORED, with a value that differs for each restore. The bot reads nothing
until the listener's `problem` is first None, and treats all that the inbox then holds as replayed.

A listener that keeps a `problem` until every room is caught up, as on Matrix, has nothing more to do.
One that clears it while some room is still behind, as on Slack, must mark that room's events itself:

1. While the RESTORED note is not empty, add `REPLAYED: True` to the payload of each delivery that a
   room's first successful catch-up brings. Never add it to a live event.
2. In the same `Host.accept`, note that this room has been caught up since that value of RESTORED, so
   that what it misses later, even across a restart, counts as new.
3. Once every room is caught up, set the RESTORED note to "".

A replayed message starts and steers nothing. Its author is told to ask again, unless `history` shows,
by `Message.code`, that the agent has answered it.
"""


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


@dataclass(frozen=True, slots=True)
class Page:
    """A stretch of a room's whole history."""

    messages: list[Message]
    cursor: str
    """Where the stretch before it begins. Empty at the room's start."""
    threads: tuple[str, ...] = ()
    """The roots whose replies the platform gives only through `history`."""
    pace: Limit = Limit("archive", 4, 20)
    """How fast to read on, so that most of the platform's allowance stays for live work."""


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
        """One page for each message the post needs, with its buttons on the last. Pure.

        Each page holds its `Post.code` where people do not see it, and an edit replaces that too.
        """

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
        only top-level messages. The agent's own are included, each with its `code`; deleted ones are not.
        """

    async def message_in(self, room: str, message: str) -> Message | None:
        """One message as it reads now, if it is in this room and has not been deleted."""

    async def archive(self, room: str, cursor: str) -> Page:
        """One request's worth of a room's messages, replies included. An empty `cursor` gives the newest."""

    async def is_encrypted(self, room: str) -> bool:
        """Whether the room is encrypted from end to end."""

    async def members(self, room: str) -> set[str]:
        """The ids of everyone in the room right now."""

    async def group(self, reference: str) -> set[str]:
        """The ids of everyone in one of the platform's own groups right now."""

    async def is_public(self, room: str) -> bool | None:
        """Whether people can read the room, or join it, without being invited. None if only some can."""

    async def room_name(self, room: str) -> str:
        """What people call the room, without a leading sign. Empty if it has no name, as a DM has none."""

    async def named(self, room: str, name: str) -> list[Person]:
        """The room's members whose id, username or display name this is, in any letter case."""

    async def person(self, reference: str) -> Person | None:
        """Look someone up afresh, by id or by their entry under `[people]`."""

    async def time_zone(self, person: str) -> str:
        """The zone in the profile of someone who has just written, as "Europe/Berlin". Empty if none."""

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
