"""The audit log. Entries leave only when `retention.audit_days` is set."""

import json
from collections.abc import Sequence
from typing import Literal

from storage.chat import Json
from storage.database import Transaction, among, equal

_NAMING = {"agent", "id", "into", "members", "model", "person", "room", "saga", "tool"}
"""The details that name something of ours. Any other is text, in which secrets are hidden."""


async def log(
    tx: Transaction, action: str, actor: str, route: str, task: str | None, **detail: object
) -> None:
    hide = tx.store.secrets.hide_within
    shown = {key: it if key in _NAMING else hide(it) for key, it in detail.items()}
    sql = "INSERT INTO audit VALUES (:workspace, :now, :action, :actor, :route, :task, :detail)"
    await tx.run(sql, action=action, actor=actor, route=route, task=task, detail=json.dumps(shown))


async def forget_reason(tx: Transaction, task: str, card: int, at: int) -> None:
    """Take the reason out of a rejection, since the message that gave it has been deleted."""
    entry = "workspace = :workspace AND at = :at AND task = :task AND action = 'reject'"
    for (old,) in await tx.run(f"SELECT detail FROM audit WHERE {entry}", at=at, task=task):
        if (detail := json.loads(old))["card"] == card:
            new = json.dumps(detail | {"reason": ""})
            sql = f"UPDATE audit SET detail = :new WHERE {entry} AND detail = :old"
            await tx.run(sql, at=at, task=task, old=old, new=new)


async def entries(
    tx: Transaction,
    limit: int,
    before: int | None = None,
    *,
    action: str = "",
    actors: Sequence[str] = (),
    task: str = "",
) -> list[Json]:
    """A page of the log, newest first. It runs past `limit` to the end of its last millisecond."""
    chosen = {name: value for name, value in {"action": action, "task": task}.items() if value}
    listed, named = among(actors)
    earlier = f"FROM audit WHERE {equal(chosen)} AND at < :before"
    earlier += f" AND actor IN {listed}" if named else ""
    sql = f"""SELECT at, action, actor, route, task, detail {earlier}
              AND at >= (SELECT min(at) FROM (SELECT at {earlier} ORDER BY at DESC LIMIT :limit) AS page)
              ORDER BY at DESC"""
    rows = await tx.run(sql, before=2**62 if before is None else before, limit=limit, **chosen | named)
    return [dict(row) | {"detail": json.loads(row["detail"])} for row in rows]


async def distinct(tx: Transaction, column: Literal["action", "actor"]) -> list[str]:
    """Every value that the log can be filtered by."""
    rows = await tx.run(f"SELECT DISTINCT {column} FROM audit WHERE workspace = :workspace ORDER BY 1")
    return [row[0] for row in rows]


async def remove_before(tx: Transaction, cutoff: int) -> None:
    await tx.run("DELETE FROM audit WHERE workspace = :workspace AND at < :cutoff", cutoff=cutoff)
