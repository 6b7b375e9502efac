"""When each webhook body was accepted, by its digest, to tell a repeat from a new event."""

from typing import NamedTuple

from storage.database import Transaction


class Seen(NamedTuple):
    last_at: int
    identified_at: int | None
    """When it first came beside a delivery id that its signature did not cover."""


async def get(tx: Transaction, source: str, digest: str) -> Seen | None:
    sql = """SELECT last_at, identified_at FROM webhook_bodies
             WHERE workspace = :workspace AND source = :source AND digest = :digest"""
    rows = await tx.run(sql, source=source, digest=digest)
    return Seen(*rows[0]) if rows else None


async def note(tx: Transaction, source: str, digest: str, *, identified: bool) -> None:
    sql = """INSERT INTO webhook_bodies VALUES (:workspace, :source, :digest, :now, :identified_at)
             ON CONFLICT (workspace, source, digest) DO UPDATE
             SET last_at = :now, identified_at = coalesce(webhook_bodies.identified_at, :identified_at)"""
    await tx.run(sql, source=source, digest=digest, identified_at=tx.now if identified else None)


async def forget_older(tx: Transaction, milliseconds: int) -> None:
    """Delete the digests that were last seen this long ago, apart from those with an `identified_at`."""
    sql = """DELETE FROM webhook_bodies
             WHERE workspace = :workspace AND identified_at IS NULL AND last_at < :cutoff"""
    await tx.run(sql, cutoff=tx.now - milliseconds)
