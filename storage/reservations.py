"""Money set aside for model calls in flight, and the calls that wait for room under a cap.

Amounts are millionths of a dollar. A task has one row at most.
"""

from dataclasses import asdict, dataclass

from storage import signals
from storage.database import Transaction
from storage.tasks import Task

MONTHLY = ""
"""The queue of calls that wait for room under the monthly cap. Any other queue is named for a home task."""


@dataclass(frozen=True, slots=True)
class Reservation:
    most: int = 0
    """What the call can cost at worst."""
    least: int = 0
    """What it is taken to have cost if its process dies."""
    own_key: bool = False
    queue: str | None = None
    """Set while the call waits, with nothing reserved."""


@dataclass(frozen=True, slots=True)
class Outlay:
    """What one task has spent in all, and has reserved."""

    task: str
    parent: str | None
    spent: int
    reserved: int


async def of(tx: Transaction, task: Task) -> Reservation | None:
    for row in await tx.run("SELECT * FROM reservations WHERE task = :task", task=task.id):
        return Reservation(row["most"], row["least"], bool(row["own_key"]), row["queue"])
    return None


async def put(tx: Transaction, task: Task, reservation: Reservation, seconds: float) -> None:
    """Store a task's reservation. It lapses after `seconds`, so a stuck task holds nobody up for good."""
    await tx.run(
        """INSERT INTO reservations
           VALUES (:workspace, :task, :home, :most, :least, :own_key, :queue, :now, :expires_at)
           ON CONFLICT (task) DO UPDATE
           SET most = :most, least = :least, own_key = :own_key, queue = :queue, expires_at = :expires_at""",
        task=task.id,
        home=task.home,
        expires_at=tx.now + int(seconds * 1000),
        **asdict(reservation) | {"own_key": int(reservation.own_key)},
    )


async def drop(tx: Transaction, task: Task) -> None:
    await tx.run("DELETE FROM reservations WHERE task = :task", task=task.id)


async def call_next(tx: Transaction, task: Task) -> None:
    """Wake the first in each queue that this task may have held up. Each wakes the next as it leaves."""
    for queue in (MONTHLY, task.home):
        sql = """SELECT task FROM reservations WHERE workspace = :workspace AND queue = :queue
                 AND expires_at > :now ORDER BY made_at LIMIT 1"""
        for row in await tx.run(sql, queue=queue):
            tx.signal(signals.TASK_DUE, row["task"])


async def on_the_shared_key(tx: Transaction, but: Task) -> int:
    """What all other tasks have reserved under the monthly cap."""
    sql = """SELECT sum(most) FROM reservations
             WHERE workspace = :workspace AND own_key = 0 AND expires_at > :now AND task <> :task"""
    rows = await tx.run(sql, task=but.id)
    return int(rows[0][0] or 0)


async def in_family(tx: Transaction, home: str) -> list[Outlay]:
    """The outlay of a task, and of all that it has delegated."""
    outlay = """SELECT id, parent, cost, most FROM tasks
                LEFT JOIN reservations ON task = id AND expires_at > :now
                WHERE tasks.workspace = :workspace"""
    sql = f"{outlay} AND id = :home UNION ALL {outlay} AND tasks.home = :home AND parent IS NOT NULL"
    rows = await tx.run(sql, home=home)
    return [Outlay(row["id"], row["parent"], row["cost"] or 0, row["most"] or 0) for row in rows]
