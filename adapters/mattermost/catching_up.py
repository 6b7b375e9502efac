"""How far each room has been read, and fetching what happened there since."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from adapters.errors import BadSetting, PlatformError, Refused, Unavailable
from adapters.interface import Delivery, Host
from adapters.mattermost import deliveries, lists
from adapters.mattermost.client import Client, essential
from adapters.mattermost.lists import Row
from storage.chat import Json
from storage.retrying import retried

log = logging.getLogger(__name__)
T = TypeVar("T")

OVERLAP = 5000
"""Milliseconds that are read again, because posts are not announced strictly in the order of their times."""
READ_ATTEMPTS, FIRST_PAUSE = 3, 0.2
SINCE_LIMIT = 1000
MOST_THREADS = 50
"""How many of a busy room's task threads are read again for edits and reactions."""


class Backlog:
    """Fetches what was missed. It notes a server time for each room, and `start`, when work began."""

    def __init__(self, client: Client, host: Host, me: str, notes: dict[str, str]) -> None:
        self._client, self._host, self._me = client, host, me
        self._times = {name: int(at) for name, at in notes.items() if name.startswith(("start", "room:"))}
        self._fetched: dict[str, int] = {}
        self._turns = asyncio.Semaphore(4)
        self.behind = True
        """Whether something may have been missed. No live event moves a cursor meanwhile."""

    @property
    def start(self) -> int:
        return self._times.get("start", 0)

    def is_stale(self, row: Row) -> bool:
        """Whether catching up already gave a later state of this post than a live event has."""
        return row.changed_at < self._fetched.get(row.id, 0)

    async def accept_live(self, found: Sequence[Delivery], rows: Sequence[Row]) -> None:
        times = {}
        if rows and "start" not in self._times:
            times["start"] = min(row.changed_at for row in rows) - 1
        for row in rows:
            name = f"room:{row.channel_id}"
            cursor = times.get(name) or self._times.get(name, times.get("start", self.start))
            times[name] = cursor if self.behind else max(cursor, row.changed_at)
        # The account's own streaming edits should not cost a commit each.
        if found or "start" in times or any(at > self._times.get(n, 0) + OVERLAP for n, at in times.items()):
            await self._commit(found, times)

    async def catch_up(self) -> None:
        """Fetch what each room missed. A failure is logged and leaves `behind` set, for the next try."""
        self.behind, self._fetched = True, {}
        listed = await self._try("the list of channels", lambda: lists.channels(self._client, self._me))
        if "start" not in self._times:
            if listed is not None:
                latest = await asyncio.gather(*map(self._latest, listed))
                await self._commit([], {"start": max(latest, default=0)})
                self.behind = False
            return
        known = [{"id": name.removeprefix("room:")} for name in self._times if name != "start"]
        channels = known if listed is None else listed
        done = await asyncio.gather(*map(self._room, channels), return_exceptions=True)
        if failure := next((result for result in done if isinstance(result, BaseException)), None):
            raise failure
        self.behind = listed is None or not all(done)

    async def _latest(self, channel: Json) -> int:
        room = channel["id"]
        rows = await self._try(f"channel {room}", lambda: lists.posts(self._client, room, per_page=60))
        return int(max([channel.get("last_post_at", 0), *(row.changed_at for row in rows or [])]))

    async def _room(self, channel: Json) -> bool:
        room = channel["id"]
        cursor = self._times.get(f"room:{room}", self.start)
        since = max(self.start, cursor - OVERLAP)
        rows = await self._try(f"channel {room}", lambda: self._changes(room, since))
        if rows:
            since = max([since, *(row.create_at for row in rows if self._lets_me_in(row))])
            found = deliveries.missed(rows, since, self._me, channel.get("type"))
            await self._commit(found, {f"room:{room}": max(cursor, *(row.changed_at for row in rows))})
            self._fetched |= {row.id: row.changed_at for row in rows if row.create_at > since or row.edit_at}
        return rows is not None

    async def _changes(self, room: str, since: int) -> list[Row]:
        """Fetch a room's changes. `since` tells of edits, deletions and reactions, with holes once full."""
        try:
            with essential():
                changed = await lists.posts(self._client, room, since=max(since, 1))
        except Refused as error:
            log.warning("Channel %s is closed to this account, so it is skipped: %s", room, error)
            return []
        if len(changed) < SINCE_LIMIT:
            return changed
        log.info("Paging through channel %s; edits and deletions of older posts may be missed", room)
        rows = {row.id: row for row in changed}
        for root in (await self._host.threads(room))[:MOST_THREADS]:
            with suppress(Refused):
                rows |= {row.id: row for row in await lists.thread(self._client, room, root)}
        newest = 0
        async for page in lists.backwards(self._client, room):
            newest = newest or page[-1].create_at
            # Later changes come over the socket. Here they would move the cursor past newer posts.
            rows |= {row.id: row.model_copy(update={"update_at": min(row.update_at, newest)}) for row in page}
            if page[0].create_at <= since or any(map(self._lets_me_in, page)):
                break
        return sorted(rows.values(), key=lambda row: row.create_at)

    def _lets_me_in(self, row: Row) -> bool:
        """Whether the account joined the channel here. What was said before was not said to it."""
        added = row.type == "system_add_to_channel" and row.prop("addedUserId") == self._me
        return added or (row.type == "system_join_channel" and row.user_id == self._me)

    async def _try(self, what: str, fetch: Callable[[], Awaitable[T]]) -> T | None:
        async with self._turns:
            try:
                return await retried(fetch, _may_pass, READ_ATTEMPTS, FIRST_PAUSE)
            except PlatformError as error:
                if _is_signed_out(error):
                    raise
                log.warning("Could not catch up on %s, and will try again later: %s", what, error)
                return None

    async def _commit(self, found: Sequence[Delivery], times: dict[str, int]) -> None:
        await self._host.accept(found, {name: str(at) for name, at in times.items()})
        self._times |= times


def _is_signed_out(error: BaseException) -> bool:
    return isinstance(error, BadSetting) and error.key == "token"


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Unavailable) and not _is_signed_out(error)
