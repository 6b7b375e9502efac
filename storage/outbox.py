"""What should be showing in chat, and how much of that has been sent.

`pending` is 0 once an entry is sent, 1 while it is due, and 2 while it is held.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Literal

from storage import signals
from storage.database import Row, Transaction

Kind = Literal["root", "reply", "post", "relay", "copy", "mark", "notice"]
"""In a task's thread: its `root`, the `reply` that shows progress and may become the answer, a `relay` of
what was said outside chat, any other `post`, and the `mark` on the root. A `copy` of a card is elsewhere,
and a `notice` shows no step."""


@dataclass(frozen=True, slots=True)
class OutboxEntry:
    key: str
    """Only ever compared whole. What an entry is, and whose, is in `kind`, `task` and `about`."""
    account: str
    wanted: str
    room: str | None = None
    person: str | None = None
    """Set instead of `room` for a DM, which may not exist yet."""
    thread: str | None = None
    task: str | None = None
    step: int = 0
    """The step that it shows."""
    sent: str = "{}"

    lane: str = ""
    """A lane's entries are sent one at a time. A thread's are in the lane of its task's id."""
    held: bool = False
    """It waits until its task has a thread."""
    kind: Kind = "notice"
    about: str | None = None
    """For an entry that gives no way into a task: the task with which it is deleted."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "lane", self.lane or f"{self.person or self.room} {self.thread}")


_COLUMNS = [field.name for field in fields(OutboxEntry) if field.name != "held"]


async def want(tx: Transaction, *entries: OutboxEntry) -> None:
    """Add entries. One whose key is known replaces what was wanted before."""
    sql = """INSERT INTO outbox (workspace, key, account, lane, room, person, thread, task, step, wanted,
                                 pending, created_at, kind, about)
             VALUES (:workspace, :key, :account, :lane, :room, :person, :thread, :task, :step, :wanted,
                     :pending, :now, :kind, :about)
             ON CONFLICT (workspace, key) DO UPDATE SET wanted = :wanted, pending = :pending
             WHERE outbox.wanted <> :wanted"""
    rows = ({name: getattr(it, name) for name in _COLUMNS} | {"pending": 1 + it.held} for it in entries)
    await tx.run_each(sql, rows)
    for entry in entries:
        tx.signal(signals.OUTBOX.of(entry.account), entry.lane)


async def _select(tx: Transaction, condition: str, **values: object) -> list[OutboxEntry]:
    rows = await tx.run(f"SELECT * FROM outbox WHERE workspace = :workspace AND {condition}", **values)
    return [OutboxEntry(**{name: row[name] for name in _COLUMNS}) for row in rows]


async def get(tx: Transaction, account: str, key: str) -> OutboxEntry | None:
    return next(iter(await _select(tx, "key = :key AND account = :account", key=key, account=account)), None)


async def of_message(tx: Transaction, account: str, room: str, message: str) -> OutboxEntry | None:
    condition = "account = :account AND room = :room AND message = :message"
    return next(iter(await _select(tx, condition, account=account, room=room, message=message)), None)


async def made_since(tx: Transaction, account: str, key: str, at: int) -> bool:
    condition = "key = :key AND account = :account AND created_at >= :at"
    return bool(await _select(tx, condition, account=account, key=key, at=at))


async def pending(tx: Transaction, account: str, lane: str) -> list[OutboxEntry]:
    due = "account = :account AND lane = :lane AND pending <> 0 AND pending = 1"
    return await _select(tx, f"{due} ORDER BY created_at, step", account=account, lane=lane)


async def copies_in(tx: Transaction, account: str, room: str) -> list[str]:
    """The messages in a room that are copies of a card whose task still waits."""
    sql = """SELECT message FROM outbox JOIN tasks ON tasks.id = outbox.task
             WHERE outbox.workspace = :workspace AND account = :account AND outbox.room = :room
             AND message IS NOT NULL AND outbox.thread IS NULL AND message <> tasks.thread
             AND state IN ('approval', 'question', 'unconfirmed')"""
    rows = await tx.run(sql, account=account, room=room)
    return [row["message"] for row in rows]


async def note_sent(
    tx: Transaction, entry: OutboxEntry, sent: str, room: str | None, message: str | None, *, complete: bool
) -> None:
    """Record what has been sent. The entry stays pending if what is wanted has changed since it was read."""
    await tx.run(
        """UPDATE outbox SET sent = :sent, room = :room, message = :message,
           pending = CASE WHEN :complete = 1 AND wanted = :wanted THEN 0 ELSE 1 END
           WHERE workspace = :workspace AND key = :key""",
        key=entry.key,
        wanted=entry.wanted,
        sent=sent,
        room=room,
        message=message,
        complete=int(complete),
    )


async def pending_lanes(tx: Transaction, account: str) -> list[str]:
    sql = """SELECT DISTINCT lane FROM outbox
             WHERE workspace = :workspace AND account = :account AND pending <> 0 AND pending = 1"""
    return [row["lane"] for row in await tx.run(sql, account=account)]


async def disown_replies(tx: Transaction, task: str, since: int) -> None:
    """Leave a task's replies from this step on as they stand in chat. What they show next is a new post."""
    sql = """UPDATE outbox SET sent = :unsent, message = NULL, pending = 0
             WHERE task = :task AND kind = 'reply' AND step >= :since"""
    await tx.run(sql, unsent=f'{{"posted":{tx.now}}}', task=task, since=since)


async def rewrite(tx: Transaction, task: str, change: Callable[[int, str], str]) -> None:
    """Change all that a task has posted. `change` is given an entry's step, and what is wanted there."""
    posted = "SELECT key, account, lane, step, wanted FROM outbox WHERE task = :id OR about = :id"
    update = """UPDATE outbox SET wanted = :wanted, pending = CASE WHEN pending = 0 THEN 1 ELSE pending END
                WHERE workspace = :workspace AND key = :key"""
    for row in await tx.run(posted, id=task):
        if (wanted := change(row["step"], row["wanted"])) != row["wanted"]:
            await tx.run(update, wanted=wanted, key=row["key"])
            tx.signal(signals.OUTBOX.of(row["account"]), row["lane"])


async def unsent(tx: Transaction, task: str, home: str) -> list[Row]:
    """The entries of a task and of its home, in their thread, that have no message and are not due."""
    sql = """SELECT key, task, step, wanted, pending FROM outbox
             WHERE task IN (:task, :home) AND lane = :home AND message IS NULL AND pending <> 1"""
    return await tx.run(sql, task=task, home=home)
