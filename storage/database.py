"""The SQLite connection and its transactions."""

import asyncio
import sqlite3
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import aiosqlite

from storage import migrations
from storage.chat import Json
from storage.record import Record
from storage.secrets import Secrets

Row = sqlite3.Row


class StorageError(Exception):
    """The database cannot be used. The text says why."""


def now() -> int:
    return time.time_ns() // 1_000_000


class Transaction:
    """Runs plain SQL with `:name` parameters. `:workspace` and `:now` are always filled in."""

    def __init__(self, store: "Store") -> None:
        self.store = store
        self.now = now()
        self.signals: list[tuple[str, str]] = []
        self.opened: list[str] = []
        self.callbacks: list[Callable[[], None]] = []
        self._given = {"workspace": store.workspace, "now": self.now}

    async def run(self, sql: str, **values: object) -> list[sqlite3.Row]:
        return list(await self.store.connection.execute_fetchall(sql, self._given | values))

    async def run_each(self, sql: str, rows: Iterable[Json]) -> None:
        if values := [self._given | row for row in rows]:
            await self.store.connection.executemany(sql, values)

    def after_commit(self, callback: Callable[[], None]) -> None:
        self.callbacks.append(callback)

    def signal(self, topic: str, key: str) -> None:
        """Tell the topic's listener, once this has ended, that there may be work under `key`."""
        self.signals.append((topic, key))


class Store:
    """One workspace's rows."""

    def __init__(self, connection: aiosqlite.Connection, workspace: str, secrets: Secrets) -> None:
        self.connection = connection
        self.workspace = workspace
        self.secrets = secrets
        self.listeners: dict[str, Callable[[str], None]] = {}
        self.publish: Callable[[Sequence[tuple[str, str]]], None] = self._deliver_all
        self.records: OrderedDict[str, Record] = OrderedDict()
        """Recently used records, so that a step does not cost a reading of the whole task."""
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        async with self._lock:
            tx = Transaction(self)
            try:
                await tx.run("BEGIN IMMEDIATE")
                yield tx
                await self.connection.commit()
                for callback in tx.callbacks:
                    callback()
            except BaseException as error:
                for task in tx.opened:
                    self.records.pop(task, None)
                await asyncio.shield(self.connection.rollback())
                if isinstance(error, sqlite3.OperationalError):
                    raise StorageError(f"The database cannot be written: {error}.") from error
                raise
            finally:
                # A cancelled commit may still have happened, and a needless signal does no harm.
                self.publish(tx.signals)

    def deliver(self, topic: str, key: str) -> None:
        if listener := self.listeners.get(topic):
            listener(key)

    def _deliver_all(self, signals: Sequence[tuple[str, str]]) -> None:
        for topic, key in dict.fromkeys(signals):
            self.deliver(topic, key)

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[Transaction]:
        """For queries that need not agree with each other. It spares a BEGIN and a COMMIT."""
        async with self._lock:
            yield Transaction(self)


@asynccontextmanager
async def open_store(path: Path, secrets: Secrets, workspace: str = "default") -> AsyncIterator[Store]:
    async with aiosqlite.connect(path, isolation_level=None) as connection:
        connection.row_factory = sqlite3.Row
        store = Store(connection, workspace, secrets)
        try:
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
                await connection.execute_fetchall(f"PRAGMA {pragma}")
            await _migrate(store)
        except sqlite3.DatabaseError as error:
            raise StorageError(f"{path} cannot be opened: {error}.") from error
        yield store


async def _migrate(store: Store) -> None:
    async with store.transaction() as tx:
        await tx.run("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY, at BIGINT NOT NULL)")
        applied = {row["name"] for row in await tx.run("SELECT name FROM migrations")}
        scripts = migrations.scripts("sqlite")
        if applied - scripts.keys():
            raise StorageError("The database was written by a newer Threadwork. Upgrade to open it.")
        for name, script in scripts.items():
            if name not in applied:
                for statement in script.read_text().split(";")[:-1]:
                    await tx.run(statement)
                await tx.run("INSERT INTO migrations VALUES (:name, :now)", name=name)
