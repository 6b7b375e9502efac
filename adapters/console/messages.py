"""The messages in the console's rooms, as they read now. Their files are kept on disk."""

import json
import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from adapters.posts import Post
from storage import signals, tasks
from storage.chat import Attachment, Message, Person
from storage.database import Transaction

_ONE = "workspace = :workspace AND room = :room AND id = :id"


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
        return Message(self.room, self.id, self.author, text, self.at, thread, attachments=files, code=code)


@cache
def codec(kind: type) -> TypeAdapter[Any]:
    """Built when first used, so that a console that nobody opens costs nothing."""
    return TypeAdapter(kind)


def _encoded(message: Stored) -> str:
    return codec(Stored).dump_json(message, exclude_defaults=True).decode()


async def _select(tx: Transaction, condition: str, **values: object) -> list[Stored]:
    rows = await tx.run(f"SELECT body, reaction FROM console_messages WHERE {condition}", **values)
    return [codec(Stored).validate_python(json.loads(body) | {"reaction": emoji}) for body, emoji in rows]


async def get(tx: Transaction, room: str, id: str) -> Stored | None:
    return next(iter(await _select(tx, _ONE, room=room, id=id)), None)


async def latest(tx: Transaction, room: str, thread: str, limit: int, before: int = 2**62) -> list[Stored]:
    """A thread's replies, or with no `thread` the top-level messages. Oldest first."""
    condition = """workspace = :workspace AND room = :room AND thread = :thread AND at < :before
                   ORDER BY at DESC LIMIT :limit"""
    return (await _select(tx, condition, room=room, thread=thread, before=before, limit=limit))[::-1]


async def reply_counts(tx: Transaction, room: str, roots: list[str]) -> dict[str, int]:
    """Without deleted replies, the only ones whose body has that key."""
    ids = {f"root{number}": id for number, id in enumerate(roots)}
    sql = f"""SELECT thread, count(*) FROM console_messages WHERE workspace = :workspace AND room = :room
              AND thread IN (:{", :".join(ids)}) AND body NOT LIKE '%"deleted":%' GROUP BY thread"""
    return {row[0]: row[1] for row in await tx.run(sql, room=room, **ids)} if ids else {}


async def add(tx: Transaction, message: Stored) -> Stored | None:
    """None if its id is taken. No two messages in a room have the same time."""
    [(at,)] = await tx.run(
        """UPDATE console_rooms SET clock = CASE WHEN clock < :now THEN :now ELSE clock + 1 END
           WHERE workspace = :workspace AND id = :room RETURNING clock""",
        room=message.room,
    )
    message = replace(message, at=at)
    rows = await tx.run(
        """INSERT INTO console_messages VALUES (:workspace, :room, :id, :thread, :at, :body, '')
           ON CONFLICT DO NOTHING RETURNING id""",
        room=message.room,
        id=message.id,
        thread=message.thread,
        at=at,
        body=_encoded(message),
    )
    tx.signal(signals.CONSOLE_ROOM, message.room)
    return message if rows else None


async def change(tx: Transaction, message: Stored) -> None:
    sql = f"UPDATE console_messages SET body = :body WHERE {_ONE}"
    await tx.run(sql, room=message.room, id=message.id, body=_encoded(message))
    tx.signal(signals.CONSOLE_ROOM, message.room)


async def mark(tx: Transaction, room: str, id: str, emoji: str) -> None:
    await tx.run(f"UPDATE console_messages SET reaction = :emoji WHERE {_ONE}", room=room, id=id, emoji=emoji)
    tx.signal(signals.CONSOLE_ROOM, room)


async def remove(tx: Transaction, room: str, id: str) -> None:
    await tx.run(f"DELETE FROM console_messages WHERE {_ONE}", room=room, id=id)
    tx.signal(signals.CONSOLE_ROOM, room)


async def note(tx: Transaction, room: str, author: Person, text: str, thread: str = "") -> None:
    await add(tx, Stored(room, tasks.new_id(), author, thread, text, note=True))


async def remove_all(tx: Transaction, room: str) -> list[Upload]:
    """Returns their files, which are still on disk."""
    condition = "workspace = :workspace AND room = :room"
    found = await _select(tx, condition, room=room)
    await tx.run(f"DELETE FROM console_messages WHERE {condition}", room=room)
    return [file for message in found for file in message.files]


def files_in(accounts: Path) -> Path:
    """Where all agents' and people's files are, given the folder that holds the console's accounts."""
    return accounts / ".files"


def keep_file(folder: Path, id: str, name: str, content: bytes) -> Upload:
    """It is on disk before any message names it. Blocks."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / id).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file)
    return Upload(id, name, len(content))
