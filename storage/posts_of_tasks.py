"""Changing what a task has posted, in any of its runs."""

from collections.abc import Callable

from storage import signals
from storage.database import Transaction


async def rewrite(tx: Transaction, task: str, change: Callable[[int, str], str]) -> None:
    """`change` is given the step that an outbox entry shows, and what is wanted there."""
    sql = "SELECT key, account, lane, step, wanted FROM outbox WHERE task = :id OR about = :id"
    for row in await tx.run(sql, id=task):
        if (wanted := change(row["step"], row["wanted"])) != row["wanted"]:
            await tx.run(
                """UPDATE outbox SET wanted = :wanted, pending = CASE WHEN pending = 0 THEN 1 ELSE pending END
                   WHERE workspace = :workspace AND key = :key""",
                wanted=wanted,
                key=row["key"],
            )
            tx.signal(signals.OUTBOX.of(row["account"]), row["lane"])
