"""The rows of the console's messages. `adapters.console.messages` gives their JSON bodies a meaning."""

from storage import signals
from storage.database import Row, Transaction, among

_IN_A_ROOM = "FROM console_messages WHERE workspace = :workspace AND room = :room"
_ONE = "workspace = :workspace AND room = :room AND id = :id"


async def get(tx: Transaction, room: str, id: str) -> list[Row]:
    return await tx.run(f"SELECT body, reaction {_IN_A_ROOM} AND id = :id", room=room, id=id)


async def latest(tx: Transaction, room: str, thread: str, limit: int, before: int) -> list[Row]:
    sql = f"""SELECT body, reaction {_IN_A_ROOM} AND thread = :thread AND at < :before
              ORDER BY at DESC LIMIT :limit"""
    return await tx.run(sql, room=room, thread=thread, before=before, limit=limit)


async def earlier(tx: Transaction, room: str, before: int) -> list[Row]:
    """Gives a page of a room's messages and replies, newest first."""
    sql = f"SELECT body, reaction {_IN_A_ROOM} AND at < :before ORDER BY at DESC LIMIT 200"
    return await tx.run(sql, room=room, before=before)


async def reply_counts(tx: Transaction, room: str, roots: list[str]) -> dict[str, int]:
    """How many replies each root has. Deleted ones, whose body alone has that key, are left out."""
    listed, values = among(roots)
    sql = f"""SELECT thread, count(*) {_IN_A_ROOM}
              AND thread IN {listed} AND body NOT LIKE '%"deleted":%' GROUP BY thread"""
    return {row[0]: row[1] for row in await tx.run(sql, room=room, **values)}


async def next_time(tx: Transaction, room: str) -> int:
    """The time for a new message, which is later than that of any other in the room."""
    sql = """UPDATE console_rooms SET clock = CASE WHEN clock < :now THEN :now ELSE clock + 1 END
             WHERE workspace = :workspace AND id = :room RETURNING clock"""
    return int((await tx.run(sql, room=room))[0][0])


async def add(tx: Transaction, room: str, id: str, thread: str, at: int, body: str) -> bool:
    """Store a message, and return whether its id was free."""
    sql = """INSERT INTO console_messages VALUES (:workspace, :room, :id, :thread, :at, :body, '')
             ON CONFLICT DO NOTHING RETURNING id"""
    tx.signal(signals.CONSOLE_ROOM, room)
    return bool(await tx.run(sql, room=room, id=id, thread=thread, at=at, body=body))


async def change(tx: Transaction, room: str, id: str, body: str) -> None:
    await tx.run(f"UPDATE console_messages SET body = :body WHERE {_ONE}", room=room, id=id, body=body)
    tx.signal(signals.CONSOLE_ROOM, room)


async def mark(tx: Transaction, room: str, id: str, emoji: str) -> None:
    await tx.run(f"UPDATE console_messages SET reaction = :emoji WHERE {_ONE}", room=room, id=id, emoji=emoji)
    tx.signal(signals.CONSOLE_ROOM, room)


async def remove(tx: Transaction, room: str, id: str) -> None:
    await tx.run(f"DELETE FROM console_messages WHERE {_ONE}", room=room, id=id)
    tx.signal(signals.CONSOLE_ROOM, room)


async def remove_all(tx: Transaction, room: str) -> list[Row]:
    return await tx.run(f"DELETE {_IN_A_ROOM} RETURNING body, reaction", room=room)
