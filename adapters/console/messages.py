"""The messages in the console's rooms, as they read now. Their files are kept on disk."""

import json
import os
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter

from adapters.posts import Post
from storage import tasks
from storage.chat import Attachment, Message, Person
from storage.console import message_rows
from storage.database import Row, Transaction


@dataclass(frozen=True, slots=True)
class Upload:
    id: str
    name: str
    size: int


@dataclass(frozen=True, slots=True)
class Stored:
    room: str
    id: str
    author: Person
    thread: str = ""
    """Empty for a top-level message."""
    text: str = ""
    post: Post | None = None
    """What an agent's message holds instead of `text`."""
    key: str = ""
    """The post's key in the outbox."""
    files: tuple[Upload, ...] = ()
    edits: int = 0
    deleted: bool = False
    note: bool = False
    """Its text says what its author did, such as "added Bob". No agent hears it."""
    at: int = 0
    reaction: str = ""

    @property
    def root(self) -> str:
        return self.thread or self.id

    def as_message(self) -> Message:
        text = f"{self.post.title}\n{self.post.text}".strip() if self.post else self.text
        files = tuple(Attachment(file.name, {"id": file.id}) for file in self.files)
        code, thread = self.post.code() if self.post else "", self.thread or None
        links = tuple(re.findall(rf"/chat/{re.escape(self.room)}/([\w-]+)", self.text))
        return Message(
            self.room,
            self.id,
            self.author,
            text,
            self.at,
            thread,
            attachments=files,
            code=code,
            links_to=links,
        )


@cache
def codec(kind: type) -> TypeAdapter[Any]:
    """The JSON codec of a type, built at first use so that an unopened console costs nothing."""
    return TypeAdapter(kind)


def encoded(message: Stored) -> str:
    return codec(Stored).dump_json(message, exclude_defaults=True).decode()


def decoded(row: Row) -> Stored:
    fields = json.loads(row["body"]) | {"reaction": row["reaction"]}
    return cast(Stored, codec(Stored).validate_python(fields))


async def get(tx: Transaction, room: str, id: str) -> Stored | None:
    return next(map(decoded, await message_rows.get(tx, room, id)), None)


async def latest(tx: Transaction, room: str, thread: str, limit: int, before: int = 2**62) -> list[Stored]:
    """A thread's replies, or with no `thread` the top-level messages. Oldest first."""
    return [decoded(row) for row in reversed(await message_rows.latest(tx, room, thread, limit, before))]


async def add(tx: Transaction, message: Stored) -> Stored | None:
    """Store a message, and return it with its time. None if its id is taken."""
    new = replace(message, at=await message_rows.next_time(tx, message.room))
    return new if await message_rows.add(tx, new.room, new.id, new.thread, new.at, encoded(new)) else None


async def change(tx: Transaction, message: Stored) -> None:
    await message_rows.change(tx, message.room, message.id, encoded(message))


async def note(tx: Transaction, room: str, author: Person, text: str, thread: str = "") -> None:
    await add(tx, Stored(room, tasks.new_id(), author, thread, text, note=True))


async def remove_all(tx: Transaction, room: str) -> list[Upload]:
    """Delete a room's messages. Returns their files, which are still on disk."""
    return [file for row in await message_rows.remove_all(tx, room) for file in decoded(row).files]


def files_in(accounts: Path) -> Path:
    """Where all agents' and people's files are, given the folder that holds the console's accounts."""
    return accounts / ".files"


def keep_file(folder: Path, id: str, name: str, content: bytes) -> Upload:
    """Write a file to disk, before any message names it. This blocks."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / id).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file)
    return Upload(id, name, len(content))
