"""Tasks, and the ways to find them."""

import secrets
import sqlite3
from dataclasses import dataclass
from typing import Literal

from storage.chat import Person, State
from storage.database import Transaction

Origin = Literal["dm", "mention"]


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    agent: str
    origin: Origin
    requester: Person
    platform: str
    room: str
    thread: str | None
    """None until the bot has posted the root of a thread that it starts itself."""
    title: str
    direct: bool = False
    """Whether its room is a one-to-one DM."""
    parent: str | None = None
    state: State = "working"
    length: int = 0
    """The number of steps in its record."""
    epoch: int = 0
    """Raised by each driver that takes the task, which shuts out the one before."""
    wake_at: int | None = None

    @property
    def account(self) -> str:
        return account_name(self.platform, self.agent)


def account_name(platform: str, agent: str) -> str:
    return f"{platform}/{agent}"


def new_id() -> str:
    return secrets.token_hex(8)


def _task(row: sqlite3.Row) -> Task:
    platform, _, person = row["requester"].partition(":")
    names = ("id", "agent", "origin", "platform", "room", "thread", "title", "parent", "state", "length")
    requester = Person(platform, person, row["requester_name"])
    plain = {name: row[name] for name in names}
    return Task(
        requester=requester, direct=bool(row["direct"]), epoch=row["epoch"], wake_at=row["wake_at"], **plain
    )


async def _select(tx: Transaction, condition: str, **values: object) -> list[Task]:
    rows = await tx.run(f"SELECT * FROM tasks WHERE workspace = :workspace AND {condition}", **values)
    return [_task(row) for row in rows]


async def create(tx: Transaction, task: Task) -> bool:
    """False if its thread already holds a task."""
    rows = await tx.run(
        """INSERT INTO tasks VALUES (:id, :workspace, :agent, :origin, :parent, :requester, :name, :platform,
               :room, :thread, :direct, :title, :state, 0, 0, 0, NULL, :now, :now)
           ON CONFLICT DO NOTHING RETURNING id""",
        **{name: getattr(task, name) for name in ("id", "agent", "origin", "parent", "platform", "room")},
        requester=task.requester.account,
        name=tx.store.secrets.hide(task.requester.name),
        thread=task.thread,
        direct=int(task.direct),
        title=tx.store.secrets.hide(task.title),
        state=task.state,
    )
    return bool(rows)


async def get(tx: Transaction, id: str) -> Task:
    return (await _select(tx, "id = :id", id=id))[0]


async def claim(tx: Transaction, id: str) -> Task:
    """Take the task from whichever driver had it."""
    rows = await tx.run(
        "UPDATE tasks SET epoch = epoch + 1 WHERE workspace = :workspace AND id = :id RETURNING *", id=id
    )
    return _task(rows[0])


async def in_thread(tx: Transaction, platform: str, room: str, thread: str) -> Task | None:
    condition = "platform = :platform AND room = :room AND thread = :thread"
    return next(iter(await _select(tx, condition, platform=platform, room=room, thread=thread)), None)


async def that_heard(tx: Transaction, account: str, room: str, message: str) -> list[Task]:
    """The account's tasks whose record holds this message."""
    condition = """id IN (SELECT task FROM heard
                          WHERE workspace = :workspace AND room = :room AND message = :message)"""
    found = await _select(tx, condition, room=room, message=message)
    return [task for task in found if task.account == account]


async def waiting(tx: Transaction) -> list[Task]:
    return await _select(tx, "state IN ('approval', 'question', 'unconfirmed') ORDER BY created_at")


async def requested_by(tx: Transaction, person: Person, limit: int) -> list[Task]:
    condition = "requester = :requester ORDER BY created_at DESC LIMIT :limit"
    return await _select(tx, condition, requester=person.account, limit=limit)


async def threads(tx: Transaction, platform: str, agent: str, room: str) -> list[str]:
    rows = await tx.run(
        """SELECT thread FROM tasks WHERE workspace = :workspace AND platform = :platform AND room = :room
           AND agent = :agent AND thread IS NOT NULL ORDER BY updated_at DESC""",
        platform=platform,
        agent=agent,
        room=room,
    )
    return [row["thread"] for row in rows]


async def settle_in(tx: Transaction, id: str, room: str, thread: str) -> None:
    """Give a task the thread that the bot has just started for it."""
    sql = "UPDATE tasks SET room = :room, thread = :thread, wake_at = :now WHERE id = :id AND thread IS NULL"
    await tx.run(sql, id=id, room=room, thread=thread)
    tx.signal("tasks", id)


async def wake_working(tx: Transaction, agent: str) -> None:
    for row in await tx.run(
        """UPDATE tasks SET wake_at = :now
           WHERE workspace = :workspace AND agent = :agent AND state = 'working' RETURNING id""",
        agent=agent,
    ):
        tx.signal("tasks", row["id"])


async def due(tx: Transaction) -> tuple[list[Task], int | None]:
    """The tasks that should be running, and when the next one will be."""
    later = await tx.run("SELECT min(wake_at) FROM tasks WHERE workspace = :workspace AND wake_at > :now")
    return await _select(tx, "wake_at <= :now"), later[0][0]


async def started_in_the_last_minute(tx: Transaction, person: Person) -> int:
    rows = await tx.run(
        """SELECT count(*) FROM tasks WHERE workspace = :workspace AND requester = :requester
           AND created_at BETWEEN :now - 60000 AND :now""",
        requester=person.account,
    )
    return int(rows[0][0])
