"""What each agent has spent, by day (UTC)."""

from collections.abc import Iterable
from datetime import UTC, datetime

from storage.chat import Json
from storage.database import Transaction
from storage.parts import Usage


def _day(at: int) -> str:
    return datetime.fromtimestamp(at / 1000, UTC).date().isoformat()


async def add(tx: Transaction, agent: str, usages: Iterable[Usage]) -> None:
    rows = (
        {"agent": agent, "day": _day(tx.now), "own_key": int(usage.own_key), "cost": usage.cost or 0}
        | {"tokens": usage.tokens, "unpriced": usage.tokens if usage.cost is None else 0}
        for usage in usages
        if usage.tokens or usage.cost
    )
    sql = """INSERT INTO spend VALUES (:workspace, :day, :agent, :own_key, :cost, :tokens, :unpriced)
             ON CONFLICT (workspace, day, agent, own_key) DO UPDATE SET cost = spend.cost + :cost,
             tokens = spend.tokens + :tokens, unpriced_tokens = spend.unpriced_tokens + :unpriced"""
    await tx.run_each(sql, rows)


async def on_the_shared_key_this_month(tx: Transaction) -> int:
    sql = """SELECT sum(cost) FROM spend
             WHERE workspace = :workspace AND day BETWEEN :first AND :last AND own_key = 0"""
    month = _day(tx.now)[:8]
    return int((await tx.run(sql, first=f"{month}01", last=f"{month}31"))[0][0] or 0)


async def by_day(tx: Transaction, days: int) -> list[Json]:
    sql = "SELECT * FROM spend WHERE workspace = :workspace AND day > :first ORDER BY day, agent"
    return [dict(row) for row in await tx.run(sql, first=_day(tx.now - days * 86_400_000))]
