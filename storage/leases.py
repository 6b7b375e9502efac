"""Which tasks an external agent's harness may claim, and which it holds. Tokens are stored as digests."""

from dataclasses import dataclass, fields

from storage import signals
from storage.database import Transaction
from storage.journal import Journal

_READY = "its_turn = 1 AND (SELECT wake_at FROM tasks WHERE tasks.id = leases.task) IS NULL"


@dataclass(frozen=True, slots=True)
class Lease:
    task: str
    agent: str
    its_turn: bool
    """Whether the run loop last rested for the harness. A task that has been woken since is not ready."""
    claimed_at: int
    lasts: int
    """Milliseconds, from each renewal."""
    until: int


async def update(journal: Journal, *, wanted: bool) -> None:
    """Offer a task to its harness, or stop offering it. A lease ends when a card waits or the run is over."""
    tx, task, record = journal.tx, journal.task, journal.record
    ended = any(step.kind == "run ended" for step in record.steps[task.length :])
    if ended or record.card or record.stop:
        await tx.run("DELETE FROM leases WHERE task = :task", task=task.id)
    if wanted:
        sql = """INSERT INTO leases (workspace, task, agent, its_turn, offered_at)
                 VALUES (:workspace, :task, :agent, 1, :now) ON CONFLICT (task) DO UPDATE SET its_turn = 1"""
        await tx.run(sql, task=task.id, agent=task.agent)
        tx.signal(signals.LEASES, f"@{task.agent}")
    else:
        await tx.run("UPDATE leases SET its_turn = 0 WHERE task = :task", task=task.id)
    tx.signal(signals.LEASES, task.id)


async def next_free(tx: Transaction, agent: str) -> Lease | None:
    """The lease that can be claimed soonest, which is at once if its `until` has passed."""
    return await _first(tx, f"agent = :agent AND {_READY} ORDER BY until, offered_at", agent=agent)


async def take(journal: Journal, token: str, lasts: int) -> bool:
    """Claim a task for this token. Returns False if another process was quicker."""
    sql = f"""UPDATE leases SET token = :token, claimed_at = :now, lasts = :lasts, until = :now + :lasts
              WHERE task = :task AND until <= :now AND {_READY} RETURNING task"""
    rows = await journal.tx.run(sql, task=journal.task.id, token=token, lasts=lasts)
    return bool(rows)


async def held_with(tx: Transaction, token: str) -> Lease | None:
    return await _first(tx, "token = :token AND until > :now", token=token)


async def renew(tx: Transaction, task: str) -> None:
    await tx.run("UPDATE leases SET until = :now + lasts WHERE task = :task", task=task)


async def is_new_report(tx: Transaction, task: str, id: str) -> bool:
    sql = "INSERT INTO lease_reports VALUES (:workspace, :task, :id) ON CONFLICT DO NOTHING RETURNING id"
    return bool(await tx.run(sql, task=task, id=id))


async def _first(tx: Transaction, condition: str, **values: object) -> Lease | None:
    sql = f"SELECT * FROM leases WHERE workspace = :workspace AND {condition} LIMIT 1"
    rows = await tx.run(sql, **values)
    return Lease(**{field.name: rows[0][field.name] for field in fields(Lease)}) if rows else None
