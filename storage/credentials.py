"""Sign-in links, console sessions and personal API tokens. Only their digests are stored."""

import hashlib
import secrets
from typing import Literal

from storage.chat import Json, Person
from storage.database import Store, Transaction

Kind = Literal["link", "session", "token"]

MINUTE = 60_000
LIFETIMES: dict[Kind, int] = {
    "link": 10 * MINUTE,
    "session": 7 * 24 * 60 * MINUTE,
    "token": 365 * 24 * 60 * MINUTE,
}


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


async def issue(tx: Transaction, kind: Kind, person: Person, label: str = "") -> str:
    secret = f"tw{kind[0]}-{secrets.token_hex(24)}"
    # A token's row stays, so that it is good again once a clock that was ahead is corrected.
    await tx.run(
        "DELETE FROM credentials WHERE workspace = :workspace AND expires_at < :now AND kind <> 'token'"
    )
    await tx.run(
        """INSERT INTO credentials
           VALUES (:workspace, :digest, :kind, :person, :name, :now, :expires, :label, NULL)""",
        digest=digest(secret),
        kind=kind,
        person=person.account,
        name=person.name,
        label=label,
        expires=tx.now + LIFETIMES[kind],
    )
    return secret


async def sign_in_link(tx: Transaction, address: str, person: Person) -> str:
    return f"{address}/sign-in/{await issue(tx, 'link', person)}"


async def holder(tx: Transaction, kind: Kind, secret: str, *, use_up: bool = False) -> Person | None:
    matching = """FROM credentials
                  WHERE workspace = :workspace AND digest = :digest AND kind = :kind AND expires_at >= :now"""
    sql = f"DELETE {matching} RETURNING *" if use_up else f"SELECT * {matching}"
    for row in await tx.run(sql, digest=digest(secret), kind=kind):
        platform, _, id = row["person"].partition(":")
        return Person(platform, id, row["name"])
    return None


async def note_use(store: Store, token: str) -> None:
    """Notes when a token was last used. That costs a write at most once a minute."""
    stale = f"workspace = :workspace AND digest = :digest AND coalesce(used_at, 0) < :now - {MINUTE}"
    async with store.reading() as tx:
        due = await tx.run(f"SELECT 1 FROM credentials WHERE {stale}", digest=digest(token))
    if due:
        async with store.transaction() as tx:
            await tx.run(f"UPDATE credentials SET used_at = :now WHERE {stale}", digest=digest(token))


async def tokens(tx: Transaction) -> list[Json]:
    """The tokens that have not expired. The id of each is the start of its digest."""
    rows = await tx.run(
        """SELECT substr(digest, 1, 8) AS id, person, name, created_at, expires_at, label, used_at
           FROM credentials WHERE workspace = :workspace AND kind = 'token' AND expires_at >= :now
           ORDER BY created_at"""
    )
    return [dict(row) for row in rows]


async def revoke(tx: Transaction, id: str) -> bool:
    sql = "DELETE FROM credentials WHERE workspace = :workspace AND substr(digest, 1, 8) = :id RETURNING kind"
    return bool(await tx.run(sql, id=id))
