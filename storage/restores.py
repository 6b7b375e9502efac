"""The queries that make a restored database safe to start on."""

from storage.database import Transaction
from storage.inbox import UNREAD


async def others_are_connected(tx: Transaction) -> bool:
    """Whether another process uses this PostgreSQL database as the same user."""
    sql = """SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
             AND usename = current_user AND pid <> pg_backend_pid()"""
    return bool(await tx.run(sql))


async def known_accounts(tx: Transaction) -> list[str]:
    """The name of every account that has notes or events, among the other owners of notes."""
    sql = """SELECT owner FROM notes WHERE workspace = :workspace UNION
             SELECT account FROM inbox WHERE workspace = :workspace"""
    return [row[0] for row in await tx.run(sql)]


async def discard_what_may_be_stale(tx: Transaction, webhooks: str) -> None:
    """Drop the events that may have been handled since the backup, and the tokens that may be revoked."""
    await tx.run(f"UPDATE inbox SET payload = NULL WHERE {UNREAD}", account=webhooks)
    for table in ("credentials", "leases", "errands", "held_events", "followed_pulls"):
        await tx.run(f"DELETE FROM {table} WHERE workspace = :workspace")
