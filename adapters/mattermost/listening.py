"""The websocket: kept open, resumed, and caught up behind."""

import asyncio
import json
import logging
import time
from contextlib import suppress
from itertools import count
from typing import NamedTuple, NoReturn

import aiohttp

from adapters.errors import BadSetting, PlatformError, Unavailable
from adapters.events import Event
from adapters.interface import Delivery
from adapters.mattermost import deliveries
from adapters.mattermost.catching_up import Backlog
from adapters.mattermost.client import Client
from adapters.mattermost.lists import Row
from adapters.mattermost.people import People
from adapters.mattermost.reading import Reader
from storage.chat import Json
from storage.database import StorageError
from storage.retrying import Backoff

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = 0.2, 15.0
LONGEST_CATCH_UP_PAUSE = 600.0


class Position(NamedTuple):
    """Where a new socket may resume: after the last event that was committed."""

    connection_id: str = ""
    sequence_number: int = 0


class Listener:
    def __init__(
        self, client: Client, backlog: Backlog, reader: Reader, people: People, me: str, heartbeat: float
    ) -> None:
        self._client, self._backlog, self._reader, self._people = client, backlog, reader, people
        self._me, self._heartbeat = me, heartbeat
        self._position = Position()
        self._answers_pings = False
        self.problem: str | None = "connecting to Mattermost"

    async def read(self, payload: Json) -> Event | None:
        return await self._reader.read(payload)

    async def listen(self) -> NoReturn:
        pauses = Backoff(FIRST_PAUSE, LONGEST_PAUSE)
        while True:
            began = time.monotonic()
            try:
                await self._connect()
            except* (PlatformError, aiohttp.ClientError, OSError) as errors:
                error = errors.exceptions[0]
                about = f"`{error.key}`" if isinstance(error, BadSetting) else "no connection to Mattermost"
                self.problem = f"{about}: {str(error) or 'timed out'}"
                log.warning("%s; trying again", self.problem)
            except* StorageError as errors:
                self.problem = str(errors.exceptions[0])
                log.warning("Could not store what came from Mattermost; trying again: %s", self.problem)
            except* Exception:
                self.problem = "the Mattermost listener failed; see the log"
                log.exception("The Mattermost listener failed; trying again")
            if time.monotonic() - began > LONGEST_PAUSE:
                pauses.reset()
            await asyncio.sleep(pauses.after())

    async def _connect(self) -> None:
        resume = self._position._asdict() if self._position.connection_id else {}
        self._backlog.behind |= not resume
        # The socket is read all the time, so that a long catch-up leaves none of its pings unanswered.
        frames: asyncio.Queue[Json] = asyncio.Queue(10_000)
        async with self._client.socket(resume, 2 * self._heartbeat) as socket, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._receive(socket, frames))
            tasks.create_task(self._digest(frames))

    async def _receive(self, socket: aiohttp.ClientWebSocketResponse, frames: asyncio.Queue[Json]) -> None:
        """Queue the frames, and ping the server itself, since a proxy can answer for a dead socket."""
        numbers = count(1)
        heard, asked = False, True
        with suppress(ConnectionError):
            await socket.send_json({"seq": next(numbers), "action": "ping"})
        while True:
            try:
                async with asyncio.timeout(self._heartbeat):
                    received = await socket.receive()
            except TimeoutError:
                if asked and self._answers_pings:
                    raise Unavailable("the socket went silent") from None
                asked = True
                await socket.send_json({"seq": next(numbers), "action": "ping"})
                continue
            if received.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                if not heard:
                    # A bad token only closes the socket. This call raises the reason.
                    await self._client.api.users.get_user("me")
                raise Unavailable("the socket closed")
            heard, asked = True, False
            try:
                frame = {**json.loads(received.data)}
            except (ValueError, TypeError):
                log.warning("Skipped a malformed frame")
                continue
            self._answers_pings |= "seq_reply" in frame
            await frames.put(frame)

    async def _digest(self, frames: asyncio.Queue[Json]) -> None:
        due, pauses = 0.0, Backoff(2 * FIRST_PAUSE, LONGEST_CATCH_UP_PAUSE)
        while True:
            # Only a frame shows that the socket is subscribed, so catching up waits for the first.
            batch = await _batch(frames, self._heartbeat)
            position, gap = _follow(self._position, batch)
            if gap:
                self._people.forget_all()
                self._backlog.behind, due = True, 0.0
                pauses.reset()
            if self._backlog.behind and time.monotonic() >= due:
                await self._backlog.catch_up()
                due = time.monotonic() + pauses.after()
            await self._accept(batch)
            self._position = position
            self.problem = "not caught up in every channel; see the log" if self._backlog.behind else None

    async def _accept(self, batch: list[Json]) -> None:
        found, rows = [], []
        for frame in batch:
            try:
                event = frame.get("event")
                if event == "reaction_added":
                    reaction = json.loads(frame["data"]["reaction"])
                    room = frame.get("broadcast", {}).get("channel_id") or reaction["channel_id"]
                    found += deliveries.reacted(reaction, room, self._me)
                elif event in ("posted", "post_edited", "post_deleted"):
                    rows.append(row := Row.model_validate_json(frame["data"]["post"]))
                    found += self._about_post(event, row, frame["data"].get("channel_type"))
                elif event == "user_updated":
                    self._people.forget(frame["data"]["user"])
            except (ValueError, LookupError, TypeError, AttributeError):
                log.warning("Skipped a malformed %s event", event)
        await self._backlog.accept_live(found, rows)

    def _about_post(self, event: str, row: Row, channel_type: str | None) -> list[Delivery]:
        if event == "post_deleted":
            return deliveries.deleted(row, self._me)
        if self._backlog.is_stale(row):
            return []
        if event == "posted":
            return deliveries.posted(row, self._me, channel_type)
        return deliveries.edited(row, self._me, max(row.edit_at - 1, self._backlog.start))


def _follow(position: Position, batch: list[Json]) -> tuple[Position, bool]:
    """The position after these frames, and whether events were lost. A hello means that none were kept."""
    gap = False
    for frame in batch:
        match frame:
            case {"event": "hello", "seq": int(seq), "data": {"connection_id": str(connection)}}:
                position, gap = Position(connection, seq + 1), True
            case {"event": event, "seq": int(seq)}:
                gap |= event == "hello" or seq != position.sequence_number
                position = position._replace(sequence_number=seq + 1)
    return position, gap


async def _batch(frames: asyncio.Queue[Json], seconds: float) -> list[Json]:
    """Every frame that is waiting, so that a burst costs one commit. Empty if none comes in time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            return [await frames.get(), *(frames.get_nowait() for _ in range(frames.qsize()))]
    return []
