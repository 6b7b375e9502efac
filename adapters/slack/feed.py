"""Hands each room's events to the host in order, with whatever a gap hid put in first."""

import asyncio
import logging
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from adapters.errors import EXPECTED, PlatformError
from adapters.interface import REPLAYED, RESTORED, Delivery, Host
from adapters.slack.catch_up import Archive
from storage.retrying import Backoff

log = logging.getLogger(__name__)

START, CURSOR, READ_SINCE = "start", "cursor:", "read since:"
"""Notes. The last, before a room's id, holds the restore since which that room has been caught up."""
CLICK_PATIENCE = 2
"""Slack waits three seconds for an interaction, and never sends it again."""
FIRST_PAUSE, LONGEST_PAUSE = 5.0, 600.0

Report = Callable[[str | None], None]
"""Takes the reason why events are not arriving, or None once they are."""


@dataclass(slots=True)
class _Gap:
    """A time without events, and how far each room has been caught up since."""

    certain: bool = True
    """Live events wait only behind a gap that is known to be there."""
    rooms: set[str] | None = None
    """The agent's rooms, once listed. One that it joins later has missed nothing."""
    closed: dict[str, bool] = field(default_factory=dict)
    """By room: whether catching up worked."""

    def is_untried(self, room: str) -> bool:
        return self.certain and room not in self.closed and (self.rooms is None or room in self.rooms)


class Feed:
    def __init__(self, host: Host, archive: Archive, notes: dict[str, str], *, sees_gaps: bool) -> None:
        """Start from the notes. Without `sees_gaps`, a live event proves nothing and moves no cursor."""
        self._host, self._archive, self._sees_gaps = host, archive, sees_gaps
        self._notes = notes
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._gap = _Gap()

    async def mark_start(self) -> None:
        """Note where history ends, at the very first start. Failing that, the first live event does."""
        if START not in self._notes:
            try:
                await self._start_at(await self._archive.newest())
            except EXPECTED as error:
                log.warning("Could not note where Slack's history ends: %s", error)

    def note_gap(self) -> None:
        self._gap = _Gap()

    def suspect_gap(self) -> None:
        self._gap = _Gap(certain=False)

    async def catch_up(self, report: Report, patience: float = math.inf) -> None:
        """Catch up on every room, or give up after pausing for about `patience` seconds in all.

        Live events flow even where this fails, so a failure is logged and does not count as a problem.
        """
        pauses = Backoff(FIRST_PAUSE, LONGEST_PAUSE)
        while True:
            done = await self._try_rooms()
            report(None)
            if done or (patience := patience - (pause := pauses.after())) < 0:
                return
            await asyncio.sleep(pause)

    async def _try_rooms(self) -> bool:
        """Try every room that is behind. Returns whether none is left."""
        gap = self._gap
        if gap.rooms is None:
            try:
                gap.rooms = set(await self._archive.rooms())
            except PlatformError as error:
                log.warning("Could not list the agent's rooms, so only known ones are caught up: %s", error)
        rooms = self._known_rooms() if gap.rooms is None else gap.rooms
        for room in sorted(rooms, key=self._cursor, reverse=True):
            async with self._turns[room]:
                if not gap.closed.get(room):
                    await self._close(gap, room)
        done = gap.rooms is not None and all(gap.closed[room] for room in rooms)
        if done and self._notes.get(RESTORED):
            await self._accept([], {RESTORED: ""})
        return done

    async def take(self, delivery: Delivery, at: int) -> None:
        """Hand over a live event, which happened `at` that time on Slack's clock."""
        room = delivery.room
        async with self._turns[room]:
            await self._start_at(at - 1)
            if at <= int(self._notes[START]):
                return
            await self._close_first(room)
            moves = self._sees_gaps and self._gap.closed.get(room, True)
            await self._accept([delivery], self._moved(room, at) if moves else {})

    async def take_click(self, delivery: Delivery) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(CLICK_PATIENCE), self._turns[delivery.room]:
                await self._close_first(delivery.room)
        await self._host.accept([delivery])

    async def _close_first(self, room: str) -> None:
        while self._gap.is_untried(room):
            await self._close(self._gap, room)

    async def _close(self, gap: _Gap, room: str) -> None:
        try:
            if START in self._notes:
                start, threads = int(self._notes[START]), await self._host.threads(room)
                latest = max(map(self._cursor, self._known_rooms()), default=0)
                missed, cursor = await self._archive.missed(room, start, self._cursor(room), threads, latest)
                notes = self._moved(room, cursor)
                if (restore := self._notes.get(RESTORED)) and self._notes.get(READ_SINCE + room) != restore:
                    missed = [replace(each, payload=each.payload | {REPLAYED: True}) for each in missed]
                    notes[READ_SINCE + room] = restore
                await self._accept(missed, notes)
        except Exception as error:  # One room's trouble must not hold up its live events, or other rooms.
            log.warning("Could not catch up on %s: %s", room, error, exc_info=not isinstance(error, EXPECTED))
            gap.closed[room] = False
        else:
            gap.closed[room] = True

    def _known_rooms(self) -> set[str]:
        return {name.removeprefix(CURSOR) for name in self._notes if name.startswith(CURSOR)}

    def _cursor(self, room: str) -> int:
        return int(self._notes.get(CURSOR + room, 0))

    def _moved(self, room: str, cursor: int) -> dict[str, str]:
        return {CURSOR + room: str(cursor)} if cursor > self._cursor(room) else {}

    async def _accept(self, deliveries: list[Delivery], notes: dict[str, str]) -> None:
        if deliveries or notes:
            await self._host.accept(deliveries, notes)
            self._notes |= notes

    async def _start_at(self, at: int) -> None:
        if START not in self._notes:
            await self._host.accept([], {START: str(at)})
            self._notes.setdefault(START, str(at))
