"""Reading back what was written while no events arrived."""

import logging
from functools import partial

from adapters.errors import Unavailable
from adapters.interface import Delivery
from adapters.slack import deliveries
from adapters.slack.api import Api, Denied, pages
from adapters.slack.deliveries import Identity, micros
from adapters.slack.directory import ALL_ROOMS
from storage.chat import Json
from storage.retrying import retried

log = logging.getLogger(__name__)

OVERLAP = 60_000_000
"""Events can overtake each other, so the minute before a cursor is read again."""
RECENT_THREADS, RECENT = 10, 24 * 3600 * 1_000_000
"""So many of a room's threads, if active so lately, are read even with no new reply, to see their edits."""
_PAGE = 200


class Archive:
    def __init__(self, api: Api, me: Identity) -> None:
        self._api, self._me = api, me

    async def rooms(self) -> list[str]:
        listing = pages(self._call, "users.conversations", **ALL_ROOMS)
        return [room["id"] async for page in listing for room in page["channels"]]

    async def newest(self) -> int:
        """The present on Slack's clock, as near as the agent's rooms tell it."""
        read = [await self._call("conversations.history", channel=r, limit=_PAGE) for r in await self.rooms()]
        return max((_last_touched(message) for page in read for message in page["messages"]), default=0)

    async def missed(
        self, room: str, start: int, cursor: int, threads: list[str], latest: int
    ) -> tuple[list[Delivery], int]:
        """What happened in a room after `cursor`, in order, and the cursor that follows.

        Nothing written up to `start` counts. `threads` are the roots whose replies matter, and
        `latest` is the last thing heard in any room.
        """
        since = max(start, cursor - OVERLAP)
        top_level = await self._top_level(room, since, threads)
        for message in top_level.values():
            if message.get("subtype") in {"channel_join", "group_join"} and self._me.wrote(message):
                start = max(start, micros(message["ts"]))
        since = max(since, start)
        # Taken before the threads are read: a later reply says nothing of the rest of the room.
        reached = max([cursor, *map(_last_touched, top_level.values())])

        messages, gone = dict(top_level), []
        for root in _worth_reading(top_level, threads, since, latest):
            thread = await self._thread(room, root)
            if thread is None or thread.get(root, {}).get("subtype") == "tombstone":
                gone.append(deliveries.deleted(room, root))
            messages |= thread or {}

        found: list[tuple[int, Delivery | None]] = []
        for message in messages.values():
            written, changed = micros(message["ts"]), _edited_at(message)
            if written > since:
                found.append((written, deliveries.said(room, message, self._me)))
            if written > start and changed and max(changed, written) > since:
                # Slack keeps no earlier version, so an older message's mentions all count as added.
                previous = message if written > cursor else {}
                found.append((max(changed, written), deliveries.edited(room, message, previous, self._me)))
        found.sort(key=lambda entry: entry[0])
        return [*(delivery for _, delivery in found if delivery), *gone], reached

    async def _top_level(self, room: str, since: int, threads: list[str]) -> dict[str, Json]:
        """Read a room back to `since`, and further while one more page may save reading many threads."""
        found: dict[str, Json] = {}
        calls = 0
        async for page in pages(self._call, "conversations.history", channel=room, limit=_PAGE):
            found |= {message["ts"]: message for message in page["messages"]}
            calls += 1
            oldest = min((micros(message["ts"]) for message in page["messages"]), default=since + 1)
            if oldest <= since and sum(micros(root) < oldest for root in threads) <= RECENT_THREADS * calls:
                break
        return found

    async def _thread(self, room: str, root: str) -> dict[str, Json] | None:
        """Read a thread's messages, or return None if it was deleted."""
        listing = pages(self._call, "conversations.replies", channel=room, ts=root, limit=_PAGE)
        try:
            return {message["ts"]: message async for page in listing for message in page["messages"]}
        except Denied as error:
            if error.code == "thread_not_found":
                return None
            log.warning("Could not catch up on the thread %s in %s: %s", root, room, error)
            return {}

    async def _call(self, method: str, **args: object) -> Json:
        """Make a read, which unlike a send is safe to repeat."""
        read = partial(self._api.call, method, **args)
        return await retried(read, lambda error: isinstance(error, Unavailable), attempts=4, first=0.2)


def _worth_reading(top_level: dict[str, Json], threads: list[str], since: int, latest: int) -> list[str]:
    """Choose the threads to read. History has no replies, but a root shows when its last one came."""
    replied = {ts: micros(root["latest_reply"]) for ts, root in top_level.items() if "latest_reply" in root}
    stones = {ts for ts, root in top_level.items() if root.get("subtype") == "tombstone"}
    unsure = [root for root in threads if root not in replied or root in stones]
    active = [root for root, at in replied.items() if at > since]
    recent = [root for root in threads[:RECENT_THREADS] if replied.get(root, 0) > latest - RECENT]
    return list(dict.fromkeys([*recent, *unsure, *active]))


def _edited_at(message: Json) -> int:
    """When it was edited, rounded up, as Slack gives only the second. 0 if it never was."""
    return micros(message["edited"]["ts"]) + 999_999 if "edited" in message else 0


def _last_touched(message: Json) -> int:
    return micros(message.get("latest_reply") or message["ts"])
