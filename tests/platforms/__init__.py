"""Each platform as the people in a test use it, behind the one `Chat` interface."""

from dataclasses import dataclass, field
from typing import Protocol

MEMBERS = ("ann", "bob", "ada")
GUEST = "gus"
OTHER_BOT = "robo"
AGENTS = ("helper", "scout")


@dataclass
class Seen:
    """A message as a person sees it now, with its edits applied."""

    id: str
    author: str
    thread: str | None
    text: str
    """Everything visible without a click, as plain text."""
    buttons: set[str] = field(default_factory=set)
    """Labels. Where reactions stand in for buttons, the labels of those the agent offers."""
    notified: set[str] = field(default_factory=set)
    """Who it has pinged, by name. "room" stands for any ping of a whole room or group."""
    reactions: set[str] = field(default_factory=set)
    """The emoji that agents have put on it."""
    files: dict[str, bytes] = field(default_factory=dict)
    tables: list[list[list[str]]] = field(default_factory=list)
    """The rows of each table that the platform would draw as one."""
    edits: int = 0


class Chat(Protocol):
    """People and agents go by the names above. Their display names are those, capitalised.

    A platform's module has `open_chat(...)`, an async context manager that yields a fresh one.
    """

    platform: str
    extra_config: dict
    """Top-level tables the bot's config needs, such as `server`."""

    def account(self, agent):
        """The `[agents.NAME.PLATFORM]` table."""

    def reference(self, person):
        """This person's entry under `[people]`."""

    async def room(self, *people, agents=("helper",)):
        """A new channel. The bot is running, and this returns once the agents are in it."""

    async def dm(self, person, agent="helper"):
        """The DM between the two: the one that either has opened, or else a new one."""

    async def dms(self, person, agent="helper"):
        """The messages in that DM, without opening one. Accepts the agent's invitation, if any."""

    async def say(self, person, room, text, thread=None, files=None):
        """Write as a client would, with each `@name` a real mention. Returns the message's id."""

    async def edit(self, person, room, message, text): ...

    async def delete(self, person, room, message): ...

    async def click(self, person, room, message, label, reason=""):
        """Press a button, or react. A button that is gone can be pressed, as from a stale screen."""

    async def messages(self, room):
        """Every message in the room and its threads as `Seen`, oldest first."""

    async def unfold(self, person, room, message):
        """The folded text of a message, opened the way a person would open it."""

    async def remove(self, room, agent="helper"):
        """Put an agent out of a room."""

    def refusing_posts(self):
        """A context manager in which every write from an agent gets a 503."""

    def lose_next_receipt(self):
        """Store an agent's next new message, then drop the connection instead of answering."""

    def cut_off(self):
        """An async context manager in which agents' connections are closed and new ones fail."""

    async def garble(self, room):
        """Deliver events that are malformed."""
