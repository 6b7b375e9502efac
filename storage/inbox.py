"""Events as the platforms sent them. A handled row keeps only its key, to turn later copies away."""

import json
from collections.abc import Iterable

from storage import signals
from storage.chat import Json
from storage.database import Transaction

UNREAD = "workspace = :workspace AND account = :account AND payload IS NOT NULL"


async def put(tx: Transaction, account: str, deliveries: Iterable[tuple[str, str, Json]]) -> None:
    """Add (key, room, payload) rows, each behind those that its room already has waiting."""
    rows = [
        {"account": account, "key": key, "room": room, "payload": json.dumps(payload)}
        for key, room, payload in deliveries
    ]
    sql = f"""INSERT INTO inbox (workspace, account, key, room, position, payload)
              VALUES (:workspace, :account, :key, :room,
                      (SELECT coalesce(max(position), 0) + 1 FROM inbox WHERE {UNREAD} AND room = :room),
                      :payload)
              ON CONFLICT DO NOTHING"""
    await tx.run_each(sql, rows)
    for room in {row["room"] for row in rows}:
        tx.signal(signals.INBOX.of(account), room)


async def unread(tx: Transaction, account: str, room: str, limit: int) -> list[tuple[str, Json]]:
    sql = f"""SELECT key, payload FROM inbox WHERE {UNREAD} AND room = :room AND unreadable = 0
              ORDER BY position LIMIT :limit"""
    rows = await tx.run(sql, account=account, room=room, limit=limit)
    return [(row["key"], json.loads(row["payload"])) for row in rows]


async def done(tx: Transaction, account: str, key: str) -> None:
    """Mark an event as handled. A row that a failed commit lost is added, as the event will come again."""
    sql = """INSERT INTO inbox (workspace, account, key, room, position)
             VALUES (:workspace, :account, :key, '', 0)
             ON CONFLICT (workspace, account, key) DO UPDATE SET payload = NULL"""
    await tx.run(sql, account=account, key=key)


async def set_aside(tx: Transaction, account: str, key: str) -> None:
    await tx.run(f"UPDATE inbox SET unreadable = 1 WHERE {UNREAD} AND key = :key", account=account, key=key)


async def flag_unread(tx: Transaction, account: str, flag: str) -> None:
    """Set a key to true in the payload of each of an account's rows that is still to be read."""
    sql = f"UPDATE inbox SET payload = :opening || substr(payload, 2) WHERE {UNREAD}"
    await tx.run(sql, opening=f'{{"{flag}": true, ', account=account)


async def resume(tx: Transaction, account: str) -> None:
    """Ask for every unhandled event to be read, including those that were set aside."""
    sql = f"UPDATE inbox SET unreadable = 0 WHERE {UNREAD} RETURNING room"
    for row in await tx.run(sql, account=account):
        tx.signal(signals.INBOX.of(account), row["room"])


async def has(tx: Transaction, account: str, key: str) -> bool:
    sql = "SELECT 1 FROM inbox WHERE workspace = :workspace AND account = :account AND key = :key"
    return bool(await tx.run(sql, account=account, key=key))
