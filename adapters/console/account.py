"""An agent's account in the console. There is no server to call: the platform is the bot's own database."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from adapters.console import messages
from adapters.console.messages import Stored, codec
from adapters.console.speaking import EVENTS
from adapters.errors import Gone, Refused
from adapters.events import Event
from adapters.interface import Account, Action, Found, Host, Limit, Page, Place
from adapters.posts import Post
from storage import tasks
from storage.chat import Attachment, Json, Message, Person
from storage.console import message_rows, rooms
from storage.database import Store, Transaction


@asynccontextmanager
async def connect(store: Store, host: Host) -> AsyncIterator[Account]:
    me, files = rooms.agent(host.handle), messages.files_in(host.folder.parent)
    yield Account(me, Listener(), Writer(store, me, files), Directory(store, me, files, host.address))


class Listener:
    problem: str | None = None

    async def listen(self) -> NoReturn:
        """Wait for ever, since whoever speaks writes to the inbox themselves."""
        while True:
            await asyncio.Future()

    async def read(self, payload: Json) -> Event | None:
        event: Event = codec(EVENTS[payload["kind"]]).validate_python(payload["event"])
        return event


@dataclass
class Writer:
    store: Store
    me: Person
    files: Path
    has_buttons: bool = True
    leaves_tombstones: bool = False
    posts_quietly: bool = True

    def render(self, key: str, post: Post) -> list[Json]:
        """Make one page, which holds a post of any length. Its files follow as uploads."""
        return [{"key": key, "post": codec(Post).dump_python(replace(post, files=()), mode="json")}]

    def limit(self, action: Action, room: str) -> Limit:
        return Limit("console", 1000, 1000, certain=False)

    async def post(self, place: Place, mark: str, page: Json) -> str:
        return await self._add(_with_page(self._blank(place, mark), page))

    async def upload(self, place: Place, mark: str, name: str, content: bytes) -> None:
        message = self._blank(place, mark)
        file = await asyncio.to_thread(messages.keep_file, self.files, message.id, name, content)
        await self._add(replace(message, files=(file,)))

    async def find(self, place: Place, mark: str) -> Found | None:
        async with self.store.reading() as tx:
            message = await messages.get(tx, place.room, self._blank(place, mark).id)
        return Found(message.id, message.at) if message else None

    async def edit(self, place: Place, message: str, mark: str, page: Json) -> None:
        """Replace a post. An agent that has left a room can still settle its cards there."""
        async with self.store.transaction() as tx:
            old = await messages.get(tx, place.room, message)
            if not (old and old.post and old.post.kind == "card"):
                await _joined(tx, self.me, place.room)
            if not old:
                raise Gone("That message has been deleted.")
            await messages.change(tx, replace(_with_page(old, page), edits=old.edits + 1))

    async def delete(self, room: str, message: str) -> None:
        async with self.store.transaction() as tx:
            await message_rows.remove(tx, room, message)

    async def react(self, room: str, message: str, emoji: str) -> str:
        """Set the message's one reaction. With real buttons, it never needs more."""
        async with self.store.transaction() as tx:
            await message_rows.mark(tx, room, message, emoji)
        return emoji

    async def unreact(self, room: str, message: str, reaction: str) -> None:
        await self.react(room, message, "")

    def _blank(self, place: Place, mark: str) -> Stored:
        """An empty message whose id comes from its mark, so that nothing can be posted twice."""
        id = tasks.new_id(f"{self.me.id} {place.room} {mark}")
        return Stored(place.room, id, self.me, place.thread or "")

    async def _add(self, message: Stored) -> str:
        async with self.store.transaction() as tx:
            await _joined(tx, self.me, message.room)
            await messages.add(tx, message)
        return message.id


@dataclass
class Directory:
    store: Store
    me: Person
    files: Path
    address: str

    async def history(self, place: Place, before: str | None, limit: int) -> list[Message]:
        async with self.store.reading() as tx:
            await _joined(tx, self.me, place.room)
            end = await messages.get(tx, place.room, before) if before else None
            root = await messages.get(tx, place.room, place.thread) if place.thread else None
            found = await messages.latest(tx, place.room, place.thread or "", limit, end.at if end else 2**62)
        return [it.as_message() for it in (root, *found) if it and not (it.deleted or it.note)]

    async def message_in(self, room: str, message: str) -> Message | None:
        async with self.store.reading() as tx:
            await _joined(tx, self.me, room)
            found = await messages.get(tx, room, message)
        return found.as_message() if found and not (found.deleted or found.note) else None

    async def archive(self, room: str, cursor: str) -> Page:
        async with self.store.reading() as tx:
            await _joined(tx, self.me, room)
            found = [*map(messages.decoded, await message_rows.earlier(tx, room, int(cursor or 2**62)))]
        said = [it.as_message() for it in found if not (it.deleted or it.note)]
        return Page(said, str(found[-1].at) if found else "")

    async def is_encrypted(self, room: str) -> bool:
        return False

    async def members(self, room: str) -> set[str]:
        return {member.id for member in await self._members(room)}

    async def group(self, reference: str) -> set[str]:
        raise Refused("The console has no groups. Use a room.")

    async def is_public(self, room: str) -> bool:
        return False

    async def room_name(self, room: str) -> str:
        async with self.store.reading() as tx:
            return (await rooms.names(tx)).get(room, "")

    async def named(self, room: str, name: str) -> list[Person]:
        name = name.removeprefix("@").lower()
        return [one for one in await self._members(room) if name in (one.id.lower(), one.name.lower())]

    async def person(self, reference: str) -> Person | None:
        async with self.store.reading() as tx:
            return await rooms.person(tx, reference)

    async def time_zone(self, person: str) -> str:
        """Give none, since the console notes the browser's zone itself."""
        return ""

    async def room(self, reference: str) -> str | None:
        async with self.store.reading() as tx:
            mine = await rooms.shared_with(tx, self.me.id)
        return next((id for id, name in mine.items() if reference.removeprefix("#") in (id, name)), None)

    async def dm(self, person: str) -> str:
        async with self.store.transaction() as tx:
            return await rooms.open_dm(tx, self.me.name, person)

    async def link(self, room: str, message: str) -> str:
        return f"{self.address}/chat/{room}/{message}"

    async def download(self, attachment: Attachment, most: int) -> bytes:
        def read() -> bytes:
            with (self.files / str(attachment.source["id"])).open("rb") as file:
                return file.read(most + 1)

        try:
            content = await asyncio.to_thread(read)
        except FileNotFoundError:
            raise Refused("It has been deleted.") from None
        if len(content) > most:
            raise Refused(f"It is larger than {most:,} bytes.")
        return content

    async def _members(self, room: str) -> tuple[Person, ...]:
        async with self.store.reading() as tx:
            return found.members if (found := await rooms.get(tx, room)) else ()


def _with_page(message: Stored, page: Json) -> Stored:
    return replace(message, key=page["key"], post=codec(Post).validate_python(page["post"]))


async def _joined(tx: Transaction, me: Person, id: str) -> None:
    if not ((room := await rooms.get(tx, id)) and room.has(me.id)):
        raise Refused(f"{me.name} is not in that room. Add it under the room's members.")
