"""Looking up messages, people, rooms and files."""

import asyncio
import re
from collections.abc import AsyncIterator
from urllib.parse import quote

from nio import Api, EncryptionError, RoomPreset
from nio.crypto.attachments import decrypt_attachment

from adapters.errors import Gone, Refused
from adapters.files import read_at_most
from adapters.interface import Page, Place
from adapters.matrix import parsing
from adapters.matrix.homeserver import Homeserver, path
from adapters.matrix.keys import Keys
from adapters.matrix.reading import Reader
from adapters.matrix.rooms import Members, Rooms, display_name, localpart
from storage.chat import Attachment, Json, Message, Person

HISTORY_DEPTH = 2000
"""How many events a history looks through. In a busy room most are edits and replies in threads."""

_ENCRYPTION = {"type": "m.room.encryption", "state_key": "", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
_MEDIA = re.compile(r"mxc://([\w\[][\w.:\]-]*)/([\w-]+)")


class MatrixDirectory:
    def __init__(
        self, server: Homeserver, keys: Keys, rooms: Rooms, members: Members, reader: Reader
    ) -> None:
        self._server, self._keys, self._rooms, self._members = server, keys, rooms, members
        self._reader = reader
        self._opening_dm = asyncio.Lock()

    async def history(self, place: Place, before: str | None, limit: int) -> list[Message]:
        room = await self._rooms.get(place.room)
        messages: list[Message] = []
        if limit > 0 and not (before and before == place.thread):
            searched = 0
            async for event in await self._earlier(place, before, limit):
                edit = parsing.related(event, "m.replace")
                here = parsing.related(event, "m.thread") == place.thread and not edit
                if here and (message := await self._reader.as_it_reads(room, event)):
                    messages.append(message)
                if len(messages) == limit or (searched := searched + 1) == HISTORY_DEPTH:
                    break
        root = await self._server.event(room.id, place.thread) if place.thread else None
        if root and (message := await self._reader.as_it_reads(room, root)):
            messages.append(message)
        return messages[::-1]

    async def message_in(self, room: str, message: str) -> Message | None:
        event = await self._server.event(room, message)
        return await self._reader.as_it_reads(await self._rooms.get(room), event) if event else None

    async def _earlier(self, place: Place, before: str | None, limit: int) -> AsyncIterator[Json]:
        start = None
        if before:
            context = path("rooms", place.room, "context", before)
            no_state = quote('{"types":[]}')
            start = (await self._server.request("GET", f"{context}?limit=0&filter={no_state}"))["start"]
        if place.thread:
            return self._server.related(place.room, place.thread, "m.thread", start)
        return self._server.timeline(place.room, start, only={"types": parsing.MESSAGE_TYPES}, size=2 * limit)

    async def archive(self, room: str, cursor: str) -> Page:
        known, only = await self._rooms.get(room), {"types": parsing.MESSAGE_TYPES}
        page = await self._server.call(
            Api.room_messages, room, cursor or None, limit=200, message_filter=only
        )
        originals = (event for event in page["chunk"] if not parsing.related(event, "m.replace"))
        messages = [
            message for event in originals if (message := await self._reader.as_it_reads(known, event))
        ]
        return Page(messages, "" if page.get("end", cursor) == cursor else page["end"])

    async def is_encrypted(self, room: str) -> bool:
        return (await self._rooms.get(room)).encrypted

    async def members(self, room: str) -> set[str]:
        return set((await self._server.call(Api.joined_members, room))["joined"])

    async def group(self, reference: str) -> set[str]:
        raise Refused("Matrix has no groups. Use a room.")

    async def is_public(self, room: str) -> bool | None:
        return (await self._rooms.fetch(room)).public

    async def room_name(self, room: str) -> str:
        return (await self._rooms.get(room)).name

    async def named(self, room: str, name: str) -> list[Person]:
        wanted = name.removeprefix("@").casefold()
        joined = (await self._server.call(Api.joined_members, room))["joined"]
        people = [self._person(id, {"displayname": joined[id].get("display_name")}) for id in joined]
        return [p for p in people if wanted in map(str.casefold, (p.id[1:], localpart(p.id), p.name))]

    async def person(self, reference: str) -> Person | None:
        if not (reference.startswith("@") and ":" in reference):
            return None
        try:
            profile = await self._server.request(*Api.profile_get(reference))
        except Gone:
            # Someone with neither a name nor a picture has no profile, just like a closed account.
            return self._person(reference, {}) if self._rooms.know(reference) else None
        except Refused:
            # Some homeservers show a profile only to those who share a room with it.
            profile = {}
        return self._person(reference, profile)

    def _person(self, user: str, profile: Json) -> Person:
        return self._members.person(user, display_name(user, profile), bot=user == self._server.user)

    async def time_zone(self, person: str) -> str:
        """Give none, since a room's member events hold only a name and a picture."""
        return ""

    async def room(self, reference: str) -> str | None:
        return await self._rooms.find(reference)

    async def dm(self, person: str) -> str:
        async with self._opening_dm:
            joined = (await self._server.call(Api.joined_rooms))["joined_rooms"]
            for known in self._rooms.direct_rooms(person):
                if known in joined and self._rooms.direct_with(await self._rooms.get(known)) == person:
                    return known
            created = await self._server.call(
                Api.room_create,
                is_direct=True,
                preset=RoomPreset.trusted_private_chat,
                invite=[person],
                initial_state=[_ENCRYPTION] if await self._keys.has_devices(person) else [],
            )
            await self._rooms.mark_direct(created["room_id"], person)
            return str(created["room_id"])

    async def link(self, room: str, message: str) -> str:
        via = self._server.user.partition(":")[2]
        return f"https://matrix.to/#/{quote(room, safe='!:')}/{quote(message, safe='$:')}?via={quote(via)}"

    async def download(self, attachment: Attachment, most: int) -> bytes:
        if not (media := _MEDIA.fullmatch(attachment.source["url"])):
            raise Refused("the file is not on a Matrix server; upload it here")
        async with self._server.open(*Api.download(*media.groups())) as response:
            content = await read_at_most(response, most)
        if not (file := attachment.source["encryption"]):
            return content
        try:
            secrets = file["key"]["k"], file["hashes"]["sha256"], file["iv"]
            return bytes(await asyncio.to_thread(decrypt_attachment, content, *secrets))
        except (EncryptionError, KeyError, TypeError, ValueError) as error:
            raise Refused("the file could not be decrypted; send it again") from error
