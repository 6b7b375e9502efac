"""After a restore, catching up brings events that the bot may have acted on since the backup.

None of them starts or steers anything. Whoever has had no answer is told to ask again.
"""

from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from cachetools import LRUCache

from adapters.errors import Refused
from adapters.events import Click, Edited, Event, Unreadable
from adapters.interface import REPLAYED, Place
from adapters.posts import PART, SETTLED
from bot.core.meaning import Say, Start, Word, meaning
from bot.surfaces.chat.incoming import Incoming
from bot.surfaces.chat.triggers import rules_fitting
from storage import inbox, notes, outbox, tasks
from storage.chat import Json, Message
from storage.database import Store

ASK_AGAIN = (
    "I was restored from a backup, and cannot tell how far I got with this."
    " If it still needs doing, mention me and ask again."
)
REPLAYING = "replaying"
"""Owns a note for each account that has not caught up since a restore."""
DEPTH, THREADS_KEPT = 100, 200


class _Post(NamedTuple):
    id: str
    mine: bool
    code: str


@dataclass
class Replays:
    store: Store
    account: str
    restored_at: int = 0
    expected: bool = False
    """Until the account has caught up, after however many starts, nothing in its inbox counts as new."""
    _threads: LRUCache[Place, list[_Post]] = field(default_factory=lambda: LRUCache(THREADS_KEPT))

    async def load(self) -> None:
        async with self.store.reading() as tx:
            self.expected = self.account in await notes.read(tx, REPLAYING, "restores")
            self.restored_at = max(map(int, await notes.read(tx, "restores")), default=0)

    async def mark(self) -> None:
        """Mark each row of the inbox as replayed, since one may wait days for its key."""
        async with self.store.transaction() as tx:
            await inbox.flag_unread(tx, self.account, REPLAYED)
            await notes.remove(tx, REPLAYING, self.account)
        self.expected = False

    async def absorbs(self, incoming: Incoming, payload: Json, event: Event | None) -> bool:
        """Whether the event goes no further. Deletions, and edits that ask for nothing, always do go on."""
        if REPLAYED not in payload:
            return False
        if isinstance(event, Edited) and incoming.account.me.id in event.added:
            event = event.message
        match event:
            case Click():
                return not await self._posted_anew(event.key or "")
            case Message():
                await self._see_to(incoming, event)
                return True
            case Unreadable():
                place = Place(event.room, event.thread or event.id)
                if answered := await self._was_answered(await self._thread(incoming, place), place, event.id):
                    async with incoming.settling(for_now=True):
                        pass
                return answered
        return False

    async def _see_to(self, incoming: Incoming, message: Message) -> None:
        here = Place(message.room, message.root)
        # The backup knows nothing of a thread whose task began after it.
        spoke = message.thread and any(post.mine for post in await self._thread(incoming, here))
        place = await _answered_in(incoming, message, mine=bool(spoke))
        if place and not await self._was_answered(await self._thread(incoming, place), place, message.id):
            async with incoming.settling() as tx:
                once = f"restored {self.restored_at} {here}"
                await incoming.tell(tx, here, ASK_AGAIN, message.author, once=once)

    async def _was_answered(self, posts: list[_Post], place: Place, message: str) -> bool:
        """Whether the agent has since made posts that the database has forgotten, and settled them all.

        A post with no code, as earlier versions made them, may be open.
        """
        async with self.store.reading() as tx:
            mine = [post for post in _after(message, posts) if post.mine]
            codes = {
                it.code for it in mine if not await outbox.of_message(tx, self.account, place.room, it.id)
            }
        return codes - {PART} == {SETTLED}

    async def _posted_anew(self, key: str) -> bool:
        async with self.store.reading() as tx:
            return await outbox.made_since(tx, self.account, key, self.restored_at)

    async def _thread(self, incoming: Incoming, place: Place) -> list[_Post]:
        """Read a thread, once for all its replayed messages, since they were all there by then."""
        if place not in self._threads:
            self._threads[place] = await _read(incoming, place)
        return self._threads[place]


def _after(message: str, posts: list[_Post]) -> list[_Post]:
    return list(takewhile(lambda post: post.id != message, reversed(posts)))


async def _read(incoming: Incoming, place: Place) -> list[_Post]:
    try:
        history = await incoming.account.directory.history(place, None, DEPTH)
    except Refused:
        return []
    # An upload has no code. It is a part of the post before it.
    me = incoming.account.me.id
    return [_Post(it.id, it.author.id == me, PART if it.attachments else it.code) for it in history]


async def _answered_in(incoming: Incoming, message: Message, *, mine: bool) -> Place | None:
    """Where the answer to it would be. None if it asks for none, as with a decision or a stop."""
    here = Place(message.room, message.root)
    async with incoming.workspace.store.reading() as tx:
        task = await tasks.in_thread(tx, incoming.platform, message.room, message.root)
        if not message.thread and await rules_fitting(tx, incoming, message):
            return here
    at = incoming.situation(message, "mine" if (task.agent == incoming.handle if task else mine) else "free")
    match meaning(message, replace(at, state="approval")):  # So that "reject" and a reason is a decision.
        case Word() if message.direct:
            return Place(message.room, message.thread)
        case Word() | Start() | Say(context=False):
            return here
    return None
