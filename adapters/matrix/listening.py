"""The sync loop: every event handed over once, in order, with the cursor that follows it."""

import asyncio
import logging
from contextlib import suppress
from typing import NoReturn
from uuid import uuid4

from nio import Api

from adapters.errors import EXPECTED, PlatformError, Refused
from adapters.events import Event
from adapters.interface import Delivery, Host
from adapters.matrix import parsing
from adapters.matrix.homeserver import Homeserver
from adapters.matrix.invitations import Invitation, Invitations, invite_event
from adapters.matrix.keys import Keys
from adapters.matrix.reading import Reader
from adapters.matrix.rooms import Members, Rooms
from storage.chat import Json
from storage.retrying import Backoff

log = logging.getLogger(__name__)

POLL_SECONDS = 20.0
LONGEST_PAUSE = 10.0
INVITATION_SEARCH = 5000
"""How many events before a join are searched for the invitation."""

_NOTHING = {"not_types": ["*"]}
_ROOM = {"ephemeral": _NOTHING, "account_data": _NOTHING, "timeline": {"limit": 50}}
_FILTER = {"presence": _NOTHING, "account_data": _NOTHING, "room": _ROOM}
_FIRST_FILTER = _FILTER | {"room": _ROOM | {"state": _NOTHING, "timeline": {"limit": 1}}}


def _never_asked_before(only: Json) -> Json:
    """The same filter in other words: for two minutes, Synapse repeats its answer to a repeated request."""
    return only | {"presence": {"not_types": ["*", uuid4().hex]}}


class MatrixListener:
    def __init__(
        self, server: Homeserver, keys: Keys, rooms: Rooms, members: Members, reader: Reader, host: Host
    ) -> None:
        self._server, self._keys, self._rooms, self._members = server, keys, rooms, members
        self._reader, self._host = reader, host
        self._notes: dict[str, str] = {}
        self.problem: str | None = "connecting"

    async def read(self, payload: Json) -> Event | None:
        return await self._reader.read(payload["room"], payload["event"])

    async def listen(self) -> NoReturn:
        self._notes = await self._host.notes()
        if "cursor" in self._notes:
            # The last process may have died between saving a room key and saying so.
            await self._host.retry_unreadable()
        invitations = Invitations(self._server, self._rooms, self._host, self._notes)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(invitations.answer_forever())
                await self._sync_forever(invitations)
        finally:
            self.problem = "not listening"
            self._rooms.lose_track()

    async def _sync_forever(self, invitations: Invitations) -> NoReturn:
        pauses = Backoff(0.2, LONGEST_PAUSE)
        while True:
            try:
                await self._sync(invitations)
                self.problem = None
                pauses.reset()
            except Exception as error:
                if self.problem != (problem := str(error) or repr(error)):
                    log.warning("Matrix sync failed: %s", problem, exc_info=not isinstance(error, EXPECTED))
                self.problem = problem
                self._rooms.lose_track()
                await asyncio.sleep(pauses.after(error))

    async def _sync(self, invitations: Invitations) -> None:
        since = self._notes.get("cursor")
        wait, only = int(POLL_SECONDS * 1000), _FILTER if since else _FIRST_FILTER
        if self.problem:
            wait, only = 0, _never_asked_before(only)
        sync = await self._server.call(Api.sync, since, wait, only)
        cursor, rooms = sync["next_batch"], sync.get("rooms", {})
        self._rooms.follow(sync)
        if await self._keys.receive(sync):
            await self._host.retry_unreadable()

        invited = self._invitations(rooms.get("invite", {}))
        notes = {"cursor": cursor} | ({} if since else {f"start:{room}": cursor for room in invited})
        deliveries: list[Delivery] = []
        for room, news in rooms.get("join", {}).items() if since else ():
            events = await self._new_events(room, news.get("timeline", {}), cursor)
            invited = await self._upgrades(room, events) | invited
            deliveries += [
                Delivery(event["event_id"], room, {"room": room, "event": event})
                for event in events
                if parsing.matters(event, self._server.user)
            ]
        await invitations.add(invited)
        if cursor != since:
            await self._host.accept(deliveries, notes)
            self._notes |= notes
        # Whatever fails here is still due after the next sync.
        with suppress(PlatformError):
            await self._keys.maintain()

    def _invitations(self, invites: Json) -> dict[str, Invitation]:
        found = {}
        for room, news in invites.items():
            if event := invite_event(self._server.user, news):
                sender, direct = event["sender"], event["content"].get("is_direct") is True
                found[room] = Invitation(sender, sender in self._members, sender if direct else None)
        return found

    async def _upgrades(self, room: str, events: list[Json]) -> dict[str, Invitation]:
        """Turn a member's upgrade of a room into an invitation to the new one."""
        found = {}
        for event in events:
            successor = parsing.text(event["content"], "replacement_room")
            tombstone = (event["type"], event.get("state_key")) == ("m.room.tombstone", "")
            if tombstone and successor and event["sender"] in self._members:
                other = self._rooms.direct_with(await self._rooms.get(room))
                found[successor] = Invitation(event["sender"], True, other)
        return found

    async def _new_events(self, room: str, timeline: Json, cursor: str) -> list[Json]:
        """A room's events since the last sync, oldest first."""
        events: list[Json] = timeline.get("events", [])
        try:
            if timeline.get("limited") and not any(map(self._is_my_join, events)):
                gap = self._server.timeline(room, timeline.get("prev_batch", cursor), self._notes["cursor"])
                events = [event async for event in gap][::-1] + events
            joined = any(map(self._is_my_join, events))
            return await self._since_invitation(room, cursor) if joined else events
        except Refused as error:
            log.warning("Could not catch up on %s: %s", room, error)
            return []

    def _is_my_join(self, event: Json) -> bool:
        """Whether the agent entered here. A change of name or picture is also a `join`."""
        before = event.get("unsigned", {}).get("prev_content", {}).get("membership")
        return self._my_membership(event) == "join" and before != "join"

    def _my_membership(self, event: Json) -> str:
        mine = (event["type"], event.get("state_key")) == ("m.room.member", self._server.user)
        return parsing.text(event["content"], "membership") if mine else ""

    async def _since_invitation(self, room: str, cursor: str) -> list[Json]:
        """The part of a new room's history that followed the invitation. Only that is work."""
        events: list[Json] = []
        after_join = None
        first_start = self._notes.get(f"start:{room}")
        async for event in self._server.timeline(room, cursor, first_start):
            if after_join is None:
                after_join = len(events) if self._is_my_join(event) else None
            elif self._my_membership(event) == "invite" or await self._replaces_my_room(event):
                return events[::-1]
            elif self._my_membership(event) or len(events) > after_join + INVITATION_SEARCH:
                break
            events.append(event)
        else:
            if first_start:
                return events[::-1]
        return events[:after_join][::-1]

    async def _replaces_my_room(self, event: Json) -> bool:
        old = parsing.text(parsing.table(event["content"], "predecessor"), "room_id")
        if old and (event["type"], event.get("state_key")) == ("m.room.create", ""):
            return old in (await self._server.call(Api.joined_rooms))["joined_rooms"]
        return False
