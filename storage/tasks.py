"""Tasks, and the ways to find them."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Literal

from storage import codec, signals
from storage.chat import Person, State
from storage.database import Row, Transaction, among
from storage.parts import Quote
from storage.steps import Said

Origin = Literal[
    "dm", "mention", "cli", "console", "api", "schedule", "watch", "assigned issue", "channel rule",
    "handoff", "delegation", "branch",
]  # fmt: skip
UNATTENDED: tuple[Origin, ...] = ("schedule", "watch", "assigned issue", "channel rule")
"""Nobody waits for these, so they show nothing until they need someone or have something to report."""


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    agent: str
    origin: Origin
    requester: Person
    platform: str
    room: str
    """Empty until the bot has opened the DM for a thread that it starts itself."""
    thread: str | None
    """None until the bot has posted the root of such a thread, and always for a child."""
    title: str
    direct: bool = False
    """Whether its room is a one-to-one DM."""
    source: str = ""
    """Markdown for the root of a thread that the bot starts itself."""
    parent: str | None = None
    home: str = ""
    """The task whose thread it shows in: itself, or a child's first ancestor."""
    saga: str = ""
    state: State = "working"
    length: int = 0
    """The number of steps in its record."""
    epoch: int = 0
    """Raised by each driver that takes the task, which shuts out the one before."""
    cost: int | None = 0
    wake_at: int | None = None
    created_at: int = 0
    updated_at: int = 0
    waits_for: str | None = None
    waits_until: int | None = None
    """Both are set only in the state "waiting". The first is empty if it waits for that time alone."""
    trigger_id: str | None = None
    """The schedule, watch or rule that started it."""

    def __post_init__(self) -> None:
        for name in ("home", "saga"):
            object.__setattr__(self, name, getattr(self, name) or self.id)

    @property
    def account(self) -> str:
        return account_name(self.platform, self.agent)


def account_name(platform: str, agent: str) -> str:
    return f"{platform}/{agent}"


def new_id(seed: str = "") -> str:
    """Make an id. The same seed gives the same id, so that one cause cannot start two tasks."""
    return hashlib.sha256(seed.encode()).hexdigest()[:16] if seed else secrets.token_hex(8)


def short_id(seed: str) -> str:
    return new_id(seed)[:8]


_PLAIN = [field.name for field in fields(Task) if field.name not in ("requester", "direct")]


def _task(row: Row) -> Task:
    platform, _, person = row["requester"].partition(":")
    requester = Person(platform, person, row["requester_name"])
    return Task(requester=requester, direct=bool(row["direct"]), **{name: row[name] for name in _PLAIN})


async def select(tx: Transaction, condition: str, **values: object) -> list[Task]:
    rows = await tx.run(f"SELECT * FROM tasks WHERE workspace = :workspace AND {condition}", **values)
    return [_task(row) for row in rows]


async def create(tx: Transaction, task: Task) -> Task | None:
    """Store a new task. Returns None if its id is taken, or its thread already holds a task."""
    hide = tx.store.secrets.hide
    title, source = hide(task.title), hide(task.source)
    task = replace(task, title=title, source=source, created_at=tx.now, updated_at=tx.now)
    rows = await tx.run(
        f"""INSERT INTO tasks (workspace, requester, requester_name, direct, {", ".join(_PLAIN)})
            VALUES (:workspace, :requester, :name, :direct, :{", :".join(_PLAIN)})
            ON CONFLICT DO NOTHING RETURNING id""",
        requester=task.requester.account,
        name=hide(task.requester.name),
        direct=int(task.direct),
        **{name: getattr(task, name) for name in _PLAIN},
    )
    return task if rows else None


async def find(tx: Transaction, id: str) -> Task | None:
    return next(iter(await select(tx, "id = :id", id=id)), None)


async def get(tx: Transaction, id: str) -> Task:
    return (await select(tx, "id = :id", id=id))[0]


async def claim(tx: Transaction, task: Task) -> int:
    """Take a task, whose journal is open, from whichever driver had it. Returns its new epoch."""
    await tx.run("UPDATE tasks SET epoch = :epoch WHERE id = :id", id=task.id, epoch=task.epoch + 1)
    return task.epoch + 1


async def fail(tx: Transaction, task: Task, wake_at: int | None) -> Task:
    """Mark a task as failed without adding a step, because its record cannot be read."""
    sql = """UPDATE tasks SET state = 'failed', wake_at = :wake_at,
             awaits = NULL, waits_for = NULL, waits_until = NULL WHERE id = :id"""
    await tx.run(sql, id=task.id, wake_at=wake_at)
    tx.signal(signals.TASK_CHANGED, task.id)
    return replace(task, state="failed", wake_at=wake_at)


async def in_thread(tx: Transaction, platform: str, room: str, thread: str) -> Task | None:
    condition = "platform = :platform AND room = :room AND thread = :thread"
    return next(iter(await select(tx, condition, platform=platform, room=room, thread=thread)), None)


async def latest_of(tx: Transaction, requester: Person) -> Task | None:
    """The task that this person began last, leaving out subtasks."""
    condition = "requester = :requester AND parent IS NULL ORDER BY created_at DESC LIMIT 1"
    return next(iter(await select(tx, condition, requester=requester.account)), None)


async def that_heard(tx: Transaction, room: str, message: str) -> list[Task]:
    """The tasks whose record holds this message, in the order in which to lock them."""
    condition = """id IN (SELECT task FROM heard
                          WHERE workspace = :workspace AND room = :room AND message = :message)"""
    return await select(tx, f"{condition} ORDER BY home", room=room, message=message)


async def under_way(tx: Transaction) -> list[Task]:
    return await select(tx, "state IN ('working', 'waiting', 'approval', 'question', 'unconfirmed')")


async def waiting(tx: Transaction) -> list[Task]:
    return await select(tx, "state IN ('approval', 'question', 'unconfirmed') ORDER BY created_at")


async def home_of(tx: Transaction, task: Task) -> Task:
    return await get(tx, task.home) if task.parent else task


async def lineage(tx: Transaction, task: Task) -> list[Task]:
    """A task, its parent, and so on up to its home."""
    return [task, *await lineage(tx, await get(tx, task.parent))] if task.parent else [task]


async def in_doubt(tx: Transaction, home: str) -> list[Task]:
    """The tasks of a family that have made a call whose outcome was unknown."""
    return await select(tx, "home = :home AND in_doubt = 1", home=home)


async def family(tx: Transaction, home: Task) -> list[Task]:
    """A task and all that it has delegated."""
    # Without the +, SQLite reads every task in order of age rather than sort a few.
    return [home, *await select(tx, "home = :home AND parent IS NOT NULL ORDER BY +created_at", home=home.id)]


async def held_up(tx: Transaction, homes: list[str]) -> dict[str, State]:
    """For each of these tasks in whose thread a child's card waits: the state of the first such child."""
    listed, named = among(homes)
    condition = f"""home IN {listed} AND parent IS NOT NULL
                    AND state IN ('approval', 'unconfirmed') ORDER BY created_at DESC"""
    return {child.home: child.state for child in await select(tx, condition, **named)} if homes else {}


async def as_shown(tx: Transaction, listed: list[Task]) -> list[Task]:
    """The tasks as people see them, where one that is held up by a child has that child's state."""
    states = await held_up(tx, [task.id for task in listed if task.state == "working"])
    return [replace(task, state=states[task.id]) if task.id in states else task for task in listed]


async def requested_by(tx: Transaction, accounts: Mapping[str, str], limit: int) -> list[Task]:
    """The latest tasks of one person, given their id on each platform."""
    condition = "requester = :requester AND parent IS NULL ORDER BY created_at DESC LIMIT :limit"
    found = []
    for platform, id in accounts.items():
        found += await select(tx, condition, requester=f"{platform}:{id}", limit=limit)
    return sorted(found, key=lambda task: -task.created_at)[:limit]


async def threads(tx: Transaction, platform: str, agent: str, room: str) -> list[str]:
    sql = """SELECT thread FROM tasks WHERE workspace = :workspace AND platform = :platform AND room = :room
             AND agent = :agent AND thread IS NOT NULL ORDER BY updated_at DESC"""
    rows = await tx.run(sql, platform=platform, agent=agent, room=room)
    return [row["thread"] for row in rows]


async def give_room(tx: Transaction, id: str, room: str) -> None:
    await tx.run("UPDATE tasks SET room = :room WHERE id = :id AND room = ''", id=id, room=room)


async def settle_in(tx: Transaction, id: str, room: str, thread: str) -> None:
    """Give a task the thread that the bot has just started for it, and send what was held for that."""
    place = {"id": id, "room": room, "thread": thread}
    await tx.run("UPDATE tasks SET room = :room, thread = :thread WHERE id = :id AND thread IS NULL", **place)
    sql = """UPDATE outbox SET room = :room, thread = :thread, pending = 1
             WHERE workspace = :workspace AND lane = :id AND pending <> 0 AND pending = 2 RETURNING account"""
    for row in await tx.run(sql, **place):
        tx.signal(signals.OUTBOX.of(row["account"]), id)


async def wake_working(tx: Transaction, agent: str) -> None:
    sql = """UPDATE tasks SET wake_at = :now
             WHERE workspace = :workspace AND agent = :agent AND state = 'working' RETURNING id"""
    for row in await tx.run(sql, agent=agent):
        tx.signal(signals.TASK_DUE, row["id"])


async def due(tx: Transaction) -> tuple[list[str], int | None]:
    """The tasks that should be running, and when the next one will be."""
    later = await tx.run("SELECT min(wake_at) FROM tasks WHERE workspace = :workspace AND wake_at > :now")
    # A task that was saved in the future has had the clock set back under it.
    sql = """SELECT id FROM tasks WHERE workspace = :workspace AND wake_at IS NOT NULL
             AND (wake_at <= :now OR (state = 'working' AND updated_at > :now))"""
    rows = await tx.run(sql)
    return [row["id"] for row in rows], later[0][0]


async def started_in_the_last_minute(tx: Transaction, person: Person) -> int:
    sql = """SELECT count(*) FROM tasks WHERE workspace = :workspace AND requester = :requester
             AND parent IS NULL AND created_at BETWEEN :now - 60000 AND :now"""
    rows = await tx.run(sql, requester=person.account)
    return int(rows[0][0])


async def starting_with(tx: Transaction, prefix: str) -> list[Task]:
    """The tasks whose id starts so. It stops at two, which is enough to tell whether the prefix names one."""
    if not re.fullmatch("[0-9a-f]{1,16}", prefix):
        return []
    # A bare column would have SQLite read every task of the workspace, rather than seek the id.
    sql = "SELECT * FROM tasks WHERE id >= :low AND id < :high AND workspace || '' = :workspace LIMIT 2"
    return [_task(row) for row in await tx.run(sql, low=prefix, high=prefix + "g")]


async def titles_as_quotes(tx: Transaction, listed: list[Task]) -> tuple[Quote, ...]:
    """The chat messages from which these titles were taken, for a result that gives each task a line."""
    quotes = []
    for line, task in enumerate(listed):
        for row in await tx.run("SELECT body FROM steps WHERE task = :id AND seq = 0", id=task.id):
            with suppress(codec.Unreadable):
                if isinstance(first := codec.decoded(row["body"]), Said) and first.room:
                    quotes.append(Quote(first.room, first.message, line))
    return tuple(quotes)
