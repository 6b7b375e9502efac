"""A workspace's rows, and transactions on them, whichever database holds them."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, Protocol

from storage import migrations
from storage.chat import Json
from storage.group_commit import GroupCommit
from storage.record import Record
from storage.secrets import Secrets
from storage.signals import Topic
from storage.steps import VERSION

Row = Any
"""Its values go by position or by name."""
Statement = tuple[str, Json]
Signal = tuple[Topic, str]
Listener = Callable[[str], None]

NEWER = "The database was written by a newer Threadwork. Upgrade to open it."
NEWER_STEPS = f"SELECT 1 FROM steps WHERE version > {VERSION} LIMIT 1"


class StorageError(Exception):
    """The database cannot be used. The text says why."""


class Refusal(Exception):
    """Something asked for was not done. Every surface shows the text. `bot.core.refusals` has its kinds."""

    status = 409


def now() -> int:
    return time.time_ns() // 1_000_000


def among(items: Iterable[str | int], prefix: str = "item") -> tuple[str, Json]:
    """The list that follows IN in a query, and the values of its parameters."""
    values = {f"{prefix}{number}": item for number, item in enumerate(items)}
    return f"({', '.join(f':{name}' for name in values) or 'NULL'})", values


def equal(columns: Iterable[str]) -> str:
    """The condition that a row is of this workspace, and that each column equals its parameter."""
    return " AND ".join(f"{name} = :{name}" for name in ("workspace", *columns))


class Connection(Protocol):
    dialect: Literal["sqlite", "postgres"]

    async def run(self, statements: Sequence[Statement]) -> list[Row]:
        """Run the statements in order, and return the rows of the last."""

    async def roll_back(self) -> None: ...

    def announcing(self, signals: Sequence[Signal]) -> list[Statement]:
        """What a transaction must add for other processes to get its signals."""

    def alone(self, name: str) -> AbstractAsyncContextManager[Callable[[], bool]]:
        """Wait until no other process is in a block of this name.

        Gives a function that says whether that still holds. Losing it ends the block with a `StorageError`.
        """


@lru_cache(maxsize=1024)
def _gives_rows(sql: str) -> bool:
    return not sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE")) or "RETURNING" in sql


class Transaction:
    """Runs plain SQL with `:name` parameters. `:workspace` and `:now` are always filled in.

    A write that returns nothing is sent along with the next query or the commit, which saves a round trip.
    """

    def __init__(self, store: "Store", opening: Sequence[Statement], *, writing: bool) -> None:
        self.store, self.writing = store, writing
        self.now = now()
        self.signals: list[Signal] = []
        self.opened: list[str] = []
        self.notes: dict[str, dict[str, str]] = {}
        self._given = {"workspace": store.workspace, "now": self.now}
        self._unsent = list(opening)

    async def run(self, sql: str, **values: object) -> list[Row]:
        self._unsent.append((sql, self._given | values))
        return await self.send() if _gives_rows(sql) or not self.writing else []

    async def run_each(self, sql: str, rows: Iterable[Json]) -> None:
        self._unsent += ((sql, self._given | row) for row in rows)

    def lock(self, key: str) -> bool:
        """Keep other processes' transactions that lock this key waiting, until this one ends.

        Returns whether what was read before may be stale. It never is in SQLite, which has one writer.
        """
        if needed := self.writing and self.store.dialect == "postgres":
            sql = "SELECT pg_advisory_xact_lock(hashtext(:workspace), hashtext(:key))"
            self._unsent.append((sql, self._given | {"key": key}))
        return needed

    def signal(self, topic: Topic, key: str = "") -> None:
        """Tell the topic's listeners that there may be work under `key`. They read after this has ended."""
        if (topic, key) not in self.signals[-8:]:
            self.signals.append((topic, key))

    async def send(self, *closing: Statement) -> list[Row]:
        statements, self._unsent = [*self._unsent, *closing], []
        return await self.store.connection.run(statements)


class Store:
    def __init__(self, connection: Connection, workspace: str, secrets: Secrets) -> None:
        self.connection, self.dialect = connection, connection.dialect
        self.workspace, self.secrets = workspace, secrets
        self._listeners: dict[str, tuple[Listener, Listener | None]] = {}
        self.tell_others: Callable[[Sequence[Signal]], None] = lambda signals: None
        """For a command, whose signals are for the bot that runs on the same file."""
        self.records: OrderedDict[str, Record] = OrderedDict()
        """Recently used records, so that a step does not cost a reading of the whole task."""
        self.working = 0
        """How many tasks this process is advancing."""
        self.write_failed = False
        """Whether a transaction has failed since the health check last made one."""
        self.group_commit = GroupCommit(connection, undone=self.records.clear)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        """Open a transaction. When the block ends, what it wrote and what it read are on disk."""
        group, signals = self.group_commit, list[Signal]()
        try:
            async with group:
                tx = Transaction(self, group.opening(writing=True), writing=True)
                signals = tx.signals
                try:
                    yield tx
                    if group.can_share and signals:  # The work that they start can share this commit.
                        self._deliver_all(signals)
                        await asyncio.sleep(0)
                    commit = await group.end(partial(tx.send, *self.connection.announcing(signals)))
                except BaseException:
                    for task in tx.opened:
                        self.records.pop(task, None)
                    await group.abandon()
                    raise
            if commit:
                await asyncio.shield(commit)
        except StorageError:
            self.write_failed = True
            raise
        finally:
            # A cancelled commit may still have happened, and a needless signal does no harm.
            self.tell_others(signals)
            if not group.can_share:
                self._deliver_all(signals)

    @asynccontextmanager
    async def reading(self, *, on_disk: bool = True) -> AsyncIterator[Transaction]:
        """Run queries that need not agree with each other, which spares a BEGIN and a COMMIT.

        Without `on_disk`, the block may end while what it read can still be undone.
        """
        async with self.group_commit:
            yield Transaction(self, self.group_commit.opening(writing=False), writing=False)
            commit = self.group_commit.commit
        if commit and on_disk:
            await asyncio.shield(commit)

    def listen(self, topic: Topic, listener: Listener, *, if_missed: Listener | None = None) -> None:
        """Pass each key on the topic to `listener`, and an empty one to `if_missed` if any may be lost."""
        self._listeners[topic] = listener, if_missed

    def stop_listening(self, topic: Topic) -> None:
        del self._listeners[topic]

    def deliver(self, topic: str, key: str) -> None:
        if listening := self._listeners.get(topic):
            listening[0](key)

    def missed_signals(self) -> None:
        for if_missed in [each for _, each in self._listeners.values() if each]:
            if_missed("")

    def _deliver_all(self, signals: Sequence[Signal]) -> None:
        for topic, key in signals:
            self.deliver(topic, key)

    async def migrate(self) -> None:
        """Apply the missing migrations, in one commit with their record. A newer database is refused."""
        async with self.transaction() as tx:
            if self.dialect == "postgres":
                await tx.run("SELECT pg_advisory_xact_lock(0)")
            await tx.run("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY, at BIGINT NOT NULL)")
            for name, script in (await missing_migrations(tx)).items():
                for statement in script.read_text().split(";")[:-1]:
                    await tx.run(statement)
                await tx.run("INSERT INTO migrations VALUES (:name, :now)", name=name)
            if await tx.run(NEWER_STEPS):
                raise StorageError(NEWER)


async def is_set_up(tx: Transaction) -> bool:
    if tx.store.dialect == "postgres":
        return bool(await tx.run("SELECT 1 WHERE to_regclass('migrations') IS NOT NULL"))
    return bool(await tx.run("SELECT 1 FROM sqlite_master WHERE name = 'migrations'"))


async def missing_migrations(tx: Transaction) -> dict[str, Path]:
    """The scripts that have not been applied. A database that has had others is refused."""
    scripts = migrations.scripts(tx.store.dialect)
    applied = {row["name"] for row in await tx.run("SELECT name FROM migrations")}
    if applied - scripts.keys():
        raise StorageError(NEWER)
    return {name: script for name, script in scripts.items() if name not in applied}
