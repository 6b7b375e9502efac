"""What the agent knows about its rooms and the people in them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from cachetools import FIFOCache
from nio import Api

from adapters.errors import Gone, Refused
from adapters.matrix.homeserver import Homeserver, path
from storage.chat import Json, Person

ROOMS_REMEMBERED = 500

_PUBLIC_BY_JOIN_RULE = {"public": True, "restricted": None, "knock_restricted": None}


@dataclass(frozen=True, slots=True)
class Room:
    id: str
    name: str
    encrypted: bool
    members: frozenset[str]
    """Joined or invited."""
    names: dict[str, str]
    successor: str | None
    public: bool | None
    """Readable or joinable without an invitation. None if that holds only for the members of a space."""

    @classmethod
    def from_state(cls, room: str, events: list[Json]) -> "Room":
        state = {event["type"]: event["content"] for event in events if event["state_key"] == ""}
        people = {each["state_key"]: each["content"] for each in events if each["type"] == "m.room.member"}
        return cls(
            id=room,
            name=str(state.get("m.room.name", {}).get("name", "")),
            # Even with its content wiped: encryption is never switched off.
            encrypted="m.room.encryption" in state,
            members=frozenset(id for id in people if people[id].get("membership") in ("join", "invite")),
            names={user: display_name(user, content) for user, content in people.items()},
            successor=str(state.get("m.room.tombstone", {}).get("replacement_room", "")) or None,
            public=state.get("m.room.history_visibility", {}).get("history_visibility") == "world_readable"
            or _PUBLIC_BY_JOIN_RULE.get(str(state.get("m.room.join_rules", {}).get("join_rule")), False),
        )

    def name_of(self, user: str) -> str:
        return self.names.get(user) or display_name(user, {})


def display_name(user: str, profile: Json) -> str:
    name = profile.get("displayname")
    return (" ".join(name.split()) if isinstance(name, str) else "") or localpart(user)


def localpart(user: str) -> str:
    return user[1:].partition(":")[0]


@dataclass(frozen=True, slots=True)
class Members:
    """Who may invite and instruct the agent."""

    patterns: Sequence[str]
    people: Sequence[str]

    def __contains__(self, user: str) -> bool:
        return user in self.people or any(fnmatchcase(user, pattern) for pattern in self.patterns)

    def person(self, user: str, name: str, *, bot: bool = False) -> Person:
        return Person("matrix", user, name, "bot" if bot else "member" if user in self else "guest")


class Rooms:
    """The state of rooms, remembered only while the sync stream is there to say that it changed.

    Stale state could mean plain text in a room that has since been encrypted.
    """

    def __init__(self, server: Homeserver) -> None:
        self._server = server
        self._known = FIFOCache[str, Room](ROOMS_REMEMBERED)
        self._watched = False
        self._changes = 0
        self._direct: Json = {}
        self._writing_direct = asyncio.Lock()

    async def get(self, room: str) -> Room:
        return self._known.get(room) or await self.fetch(room)

    async def fetch(self, room: str) -> Room:
        changes = self._changes
        found = Room.from_state(room, await self._server.call(Api.room_get_state, room))
        if self._watched and changes == self._changes:
            self._known[room] = found
        return found

    async def find(self, reference: str) -> str | None:
        """Find a room by id, alias, or a name that only it has. An upgraded one gives its successor."""
        joined: list[str] = (await self._server.call(Api.joined_rooms))["joined_rooms"]
        if reference.startswith("!"):
            matches = [reference]
        elif reference.startswith("#") and ":" in reference:
            try:
                matches = [(await self._server.request(*Api.room_resolve_alias(reference)))["room_id"]]
            except Refused:
                return None
        else:
            name = reference.removeprefix("#").casefold()
            matches = [room for room in joined if name and (await self.get(room)).name.casefold() == name]
        found = {await self._newest(room, set(joined)) for room in matches if room in joined}
        return found.pop() if len(found) == 1 else None

    async def _newest(self, room: str, joined: set[str]) -> str:
        successor = (await self.get(room)).successor
        return await self._newest(successor, joined - {room}) if successor and successor in joined else room

    def know(self, user: str) -> bool:
        """Whether this user is in one of the rooms whose state is at hand."""
        return any(user in room.members for room in self._known.values())

    def follow(self, sync: Json) -> None:
        """Forget what a sync response says has changed."""
        rooms = sync.get("rooms", {})
        joined = [room for room, news in rooms.get("join", {}).items() if _changes_state(news)]
        for room in [*joined, *rooms.get("leave", {}), *rooms.get("invite", {})]:
            self._known.pop(room, None)
            self._changes += 1
        if not self._watched:
            self._watched = True
            self._changes += 1

    def lose_track(self) -> None:
        self._watched = False
        self._known.clear()

    def direct_rooms(self, user: str) -> list[str]:
        """The rooms that began as DMs with this person, newest first."""
        rooms = self._direct.get(user)
        return rooms[::-1] if isinstance(rooms, list) else []

    def direct_with(self, room: Room) -> str | None:
        """The other person, if the room began as a DM and still holds only the two."""
        if len(room.members) != 2 or self._server.user not in room.members:
            return None
        (other,) = room.members - {self._server.user}
        return other if room.id in self.direct_rooms(other) else None

    async def load_direct(self) -> None:
        with suppress(Gone):
            self._direct = await self._server.call(Api.direct_room_list, self._server.user)

    async def mark_direct(self, room: str, user: str) -> None:
        """Note in the account data that a room is a DM, which only the invitation says."""
        async with self._writing_direct:
            await self.load_direct()
            if room not in (earlier := self.direct_rooms(user)[::-1]):
                direct = self._direct | {user: [*earlier, room]}
                address = path("user", self._server.user, "account_data", "m.direct")
                await self._server.request("PUT", address, direct)
                self._direct = direct


def _changes_state(news: Json) -> bool:
    timeline = news.get("timeline", {})
    events = [*news.get("state", {}).get("events", []), *timeline.get("events", [])]
    return bool(timeline.get("limited")) or any("state_key" in event for event in events)
