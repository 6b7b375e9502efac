"""Sending, changing and finding the agent's own events."""

import asyncio
import mimetypes
from contextlib import suppress
from uuid import uuid4

from nio import Api
from nio.crypto.attachments import encrypt_attachment

from adapters.errors import Gone, Refused
from adapters.interface import Action, Found, Limit, Place
from adapters.matrix import drawing, parsing
from adapters.matrix.homeserver import Homeserver
from adapters.matrix.keys import Keys
from adapters.matrix.parsing import STAMP
from adapters.matrix.rooms import Rooms
from adapters.posts import Post
from storage.chat import Json

SYNAPSE_DEFAULT = Limit("events", per_second=0.2, burst=10, certain=False)
"""Shared by every event that an account sends, in all its rooms."""
BINARY = "application/octet-stream"
IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
SEARCH_DEPTH = 1000
"""How many of its own events `find` looks back through."""


class MatrixWriter:
    has_buttons = False
    leaves_tombstones = True
    posts_quietly = True

    def __init__(self, server: Homeserver, keys: Keys, rooms: Rooms) -> None:
        self._server, self._keys, self._rooms = server, keys, rooms

    def render(self, key: str, post: Post) -> list[Json]:
        return drawing.render(key, post)

    def limit(self, action: Action, room: str) -> Limit:
        return SYNAPSE_DEFAULT

    async def post(self, place: Place, mark: str, page: Json) -> str:
        content = _marked(page, mark)
        if self._rooms.direct_with(await self._rooms.get(place.room)):
            content = drawing.quiet_unless_addressed(content)
        if place.thread:
            fallback = {"is_falling_back": True, "m.in_reply_to": {"event_id": place.thread}}
            content["m.relates_to"] = {"rel_type": "m.thread", "event_id": place.thread} | fallback
        message = await self._send(place.room, content, mark)
        # A transaction id outlives its event: a page that was deleted and is wanted again needs another.
        while (event := await self._server.event(place.room, message)) and not event["content"]:
            message = await self._send(place.room, content, f"{mark}{message}")
        return message

    async def upload(self, place: Place, mark: str, name: str, content: bytes) -> None:
        kind = (await asyncio.to_thread(mimetypes.guess_type, name))[0] or BINARY
        page = {
            "msgtype": "m.image" if kind in IMAGES else "m.file",
            "body": name,
            "filename": name,
            "info": {"mimetype": kind, "size": len(content)},
            "m.mentions": {},
        }
        if (await self._rooms.get(place.room)).encrypted:
            content, secrets = await asyncio.to_thread(encrypt_attachment, content)
            page["file"] = secrets | {"url": await self._store(content, BINARY)}
        else:
            page["url"] = await self._store(content, kind, name)
        await self.post(place, mark, page)

    async def _store(self, content: bytes, kind: str, name: str | None = None) -> str:
        method, target = Api.upload("", name)
        return str((await self._server.request(method, target, content, kind))["content_uri"])

    async def find(self, place: Place, mark: str) -> Found | None:
        me, searched = self._server.user, 0
        if place.thread:
            events = self._server.related(place.room, place.thread, "m.thread")
        else:
            mine = {"senders": [me], "types": parsing.MESSAGE_TYPES}
            events = self._server.timeline(place.room, None, only=mine)
        with suppress(Gone):
            async for event in events:
                if event["sender"] != me:
                    continue
                if parsing.stamp(event).get("mark") == mark and not parsing.related(event, "m.replace"):
                    return Found(event["event_id"], event["origin_server_ts"])
                if (searched := searched + 1) == SEARCH_DEPTH:
                    break
        return None

    async def edit(self, place: Place, message: str, mark: str, page: Json) -> None:
        await self._check_present(place.room, message)
        await self._send(place.room, drawing.as_edit(_marked(page, mark), message), uuid4().hex)

    async def delete(self, room: str, message: str) -> None:
        if (event := await self._server.event(room, message)) and event["content"]:
            await self._server.call(Api.room_redact, room, message, uuid4())

    async def react(self, room: str, message: str, emoji: str) -> str:
        """Add a reaction. It is never encrypted, being only a relation that the homeserver must see."""
        await self._check_present(room, message)
        content = {"m.relates_to": {"rel_type": "m.annotation", "event_id": message, "key": emoji}}
        try:
            return await self._put(room, "m.reaction", content, uuid4().hex)
        except Refused:
            async for event in self._server.related(room, message, "m.annotation"):
                if (event["sender"], event["content"]) == (self._server.user, content):
                    return str(event["event_id"])
            raise

    async def unreact(self, room: str, message: str, reaction: str) -> None:
        await self.delete(room, reaction)

    async def _check_present(self, room: str, message: str) -> None:
        """Raise `Gone` for a deleted message, for which the homeserver still takes edits and reactions."""
        event = await self._server.event(room, message)
        if event is None:
            # It also hides a room's events from those who are no longer in it, which is `Refused`.
            await self._server.call(Api.joined_members, room)
        if not (event and event["content"]):
            raise Gone("the message was deleted")

    async def _send(self, room_id: str, content: Json, transaction: str) -> str:
        room = await self._rooms.get(room_id)
        if self._server.user not in room.members:
            raise Refused("the agent is no longer in that room; invite it again")
        if not room.encrypted:
            return await self._put(room_id, "m.room.message", content, transaction)
        # The stamp stays readable so that `find` and clicks work even after the keys are lost.
        visible = {key: content[key] for key in ("m.relates_to", STAMP) if key in content}
        sealed = await self._keys.encrypt(room_id, room.members, "m.room.message", content)
        return await self._put(room_id, "m.room.encrypted", sealed | visible, transaction)

    async def _put(self, room: str, kind: str, content: Json, transaction: str) -> str:
        return str((await self._server.call(Api.room_send, room, kind, content, transaction))["event_id"])


def _marked(page: Json, mark: str) -> Json:
    return page | {STAMP: page.get(STAMP, {}) | {"mark": mark}}
