"""Sign-in links, console sessions and personal API tokens. Only their digests are stored."""

import hashlib
import secrets
from typing import Literal

from adapters.errors import PlatformError
from bot.workspace import Workspace
from gate.roles import OPERATOR
from storage.chat import Json, Person
from storage.database import Transaction

Kind = Literal["link", "session", "token"]

MINUTE = 60_000
LIFETIMES: dict[Kind, int] = {
    "link": 10 * MINUTE,
    "session": 7 * 24 * 60 * MINUTE,
    "token": 365 * 24 * 60 * MINUTE,
}


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


async def issue(tx: Transaction, kind: Kind, person: Person) -> str:
    secret = f"tw{kind[0]}-{secrets.token_hex(24)}"
    await tx.run("DELETE FROM credentials WHERE workspace = :workspace AND expires_at < :now")
    await tx.run(
        "INSERT INTO credentials VALUES (:workspace, :digest, :kind, :person, :name, :now, :expires)",
        digest=digest(secret),
        kind=kind,
        person=person.account,
        name=person.name,
        expires=tx.now + LIFETIMES[kind],
    )
    return secret


async def sign_in_link(tx: Transaction, workspace: Workspace, person: Person) -> str:
    return f"{workspace.config.server.address}/sign-in/{await issue(tx, 'link', person)}"


async def holder(tx: Transaction, kind: Kind, secret: str, *, use_up: bool = False) -> Person | None:
    condition = "WHERE workspace = :workspace AND digest = :digest AND kind = :kind AND expires_at >= :now"
    sql = (
        f"DELETE FROM credentials {condition} RETURNING *"
        if use_up
        else f"SELECT * FROM credentials {condition}"
    )
    for row in await tx.run(sql, digest=digest(secret), kind=kind):
        platform, _, id = row["person"].partition(":")
        return Person(platform, id, row["name"])
    return None


async def tokens(tx: Transaction) -> list[Json]:
    """Each goes by the start of its digest."""
    rows = await tx.run(
        """SELECT substr(digest, 1, 8) AS id, person, name, created_at, expires_at FROM credentials
           WHERE workspace = :workspace AND kind = 'token' AND expires_at >= :now ORDER BY created_at"""
    )
    return [dict(row) for row in rows]


async def revoke(tx: Transaction, id: str) -> bool:
    sql = "DELETE FROM credentials WHERE workspace = :workspace AND substr(digest, 1, 8) = :id RETURNING kind"
    return bool(await tx.run(sql, id=id))


async def still_a_member(workspace: Workspace, person: Person) -> bool:
    """False once they have left `[people]`, or their platforms call them a guest or deactivated."""
    identity = workspace.roles.identity(person)
    if identity != OPERATOR.id and ":" not in identity and identity not in workspace.config.people:
        return False
    standings = []
    for platform, id in workspace.roles.accounts(identity).items():
        directories = (workspace.connected(f"{platform}/{agent}") for agent in workspace.config.agents)
        for directory in filter(None, directories if platform != "console" else ()):
            try:
                found = await directory.person(id)
            except PlatformError:
                continue
            standings.append(found.standing if found else "guest")
    return not standings or "member" in standings
