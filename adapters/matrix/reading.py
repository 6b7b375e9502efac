"""Matrix events as ours. Edits and reactions only point to a message, so they are read with it."""

from dataclasses import replace

from adapters.events import Click, Deleted, Edited, Event, Unreadable
from adapters.matrix import parsing
from adapters.matrix.homeserver import Homeserver
from adapters.matrix.keys import Keys
from adapters.matrix.rooms import Members, Room, Rooms
from storage.chat import Json, Message, Person

UNREADABLE = {"body": "[an encrypted message that could not be read]"}


class Reader:
    def __init__(self, server: Homeserver, keys: Keys, rooms: Rooms, members: Members, handle: str) -> None:
        self._server, self._keys, self._rooms, self._members = server, keys, rooms, members
        self._handle = handle

    async def read(self, room_id: str, event: Json) -> Event | None:
        if not parsing.matters(event, self._server.user):
            return None
        if event["type"] == "m.room.redaction":
            target = parsing.text(event, "redacts") or parsing.text(event["content"], "redacts")
            return Deleted(room_id, target) if target else None
        room = await self._rooms.get(room_id)
        if parsing.related(event, "m.annotation"):
            return await self._click(room, event)
        clear = await self._keys.decrypt(room_id, event, patiently=True)
        if clear is None:
            thread = parsing.related(event, "m.thread")
            return Unreadable(room_id, event["event_id"], thread, self._author(room, event))
        if original := parsing.related(event, "m.replace"):
            return await self._edited(room, event, original)
        message = self._message(room, clear, clear["content"])
        return message and await self._in_its_thread(message)

    async def as_it_reads(self, room: Room, event: Json) -> Message | None:
        """A message from history, with the latest edit that the homeserver bundled with it."""
        clear = await self._keys.decrypt(room.id, event) or event | {"content": event["content"] | UNREADABLE}
        edit = event.get("unsigned", {}).get("m.relations", {}).get("m.replace", {})
        edited = "content" in edit and parsing.edits(edit, event) and await self._content(room, edit)
        message = self._message(room, clear, edited or clear["content"])
        stamp = parsing.stamp(edit if edited else event)
        return message and replace(message, code=parsing.text(stamp, "code"))

    def _author(self, room: Room, event: Json) -> Person:
        bot = parsing.from_bot(event) or event["sender"] == self._server.user
        return self._members.person(event["sender"], room.name_of(event["sender"]), bot=bot)

    def _message(self, room: Room, event: Json, content: Json) -> Message | None:
        """Make a message that `event` places and `content` words. They differ after an edit."""
        text, mentions = parsing.readable(
            content, lambda user: self._handle if user == self._server.user else room.name_of(user)
        )
        attachments = parsing.attachments(content)
        if event["type"] not in parsing.MESSAGE_TYPES or not (text or attachments):
            return None
        return Message(
            room=room.id,
            id=event["event_id"],
            author=self._author(room, event),
            text=text,
            at=event["origin_server_ts"],
            thread=parsing.related(event, "m.thread"),
            direct=self._rooms.direct_with(room) is not None,
            mentions=mentions,
            reply_to=parsing.replied_to(event),
            attachments=attachments,
            links_to=parsing.links_to(text),
        )

    async def _in_its_thread(self, message: Message) -> Message:
        """Put a plain reply into its target's thread, since a client without threads sends one."""
        if message.reply_to and not message.thread:
            answered = await self._server.event(message.room, message.reply_to)
            return replace(message, thread=parsing.related(answered, "m.thread") if answered else None)
        return message

    async def _content(self, room: Room, version: Json) -> Json:
        """What an original or an edit makes its message say. Empty if that cannot be read."""
        clear = await self._keys.decrypt(room.id, version)
        content: Json = clear["content"] if clear else {}
        return parsing.table(content, "m.new_content") if parsing.related(version, "m.replace") else content

    async def _versions(self, room: Room, original: Json) -> list[Json]:
        """A message and its valid edits, oldest first."""
        related = self._server.related(room.id, original["event_id"], "m.replace")
        edits = [edit async for edit in related if parsing.edits(edit, original)]
        return [original, *sorted(edits, key=_age)]

    async def _edited(self, room: Room, edit: Json, target: str) -> Edited | None:
        original = await self._server.event(room.id, target)
        if not (original and parsing.edits(edit, original)):
            return None
        clear = await self._keys.decrypt(room.id, original) or original
        if not (now := self._message(room, clear, await self._content(room, edit))):
            return None
        _, *edits = await self._versions(room, original)
        previous = [original, *(earlier for earlier in edits if _age(earlier) < _age(edit))][-1]
        _, before = parsing.readable(await self._content(room, previous), room.name_of)
        added = tuple(user for user in now.mentions if user not in before)
        return Edited(await self._in_its_thread(now), added)

    async def _click(self, room: Room, reaction: Json) -> Click | None:
        control, target = parsing.control(reaction), parsing.related(reaction, "m.annotation")
        post = await self._server.event(room.id, target) if control and target else None
        if not (control and post and post["sender"] == self._server.user):
            return None
        stamps = [parsing.stamp(version) for version in await self._versions(room, post)]
        if not (offers := [stamp for stamp in stamps if control in stamp.get("buttons", ())]):
            return None
        thread = parsing.related(post, "m.thread") or post["event_id"]
        person = self._author(room, reaction)
        return Click(room.id, thread, offers[-1]["key"], person, control, route="reaction")


def _age(event: Json) -> tuple[int, str]:
    return event["origin_server_ts"], event["event_id"]
