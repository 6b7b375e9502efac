"""The default database: one file, in WAL mode, with every commit on disk before it returns."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Literal

import aiosqlite

from storage.database import Row, Signal, Statement, StorageError, Store
from storage.secrets import Secrets

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = FAST",
    "temp_store = MEMORY",  # Or what a savepoint must be able to undo would spill into a file.
)


class Sqlite(aiosqlite.Connection):
    """Runs several statements in one trip to aiosqlite's thread, which is most of what a statement costs."""

    dialect: Literal["sqlite", "postgres"] = "sqlite"

    async def run(self, statements: Sequence[Statement]) -> list[Row]:
        try:
            rows: list[Row] = await self._execute(self._run, statements)  # type: ignore[no-untyped-call]
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
                raise
            raise StorageError(f"The database cannot be used: {error}.") from error
        return rows

    def _run(self, statements: Sequence[Statement]) -> list[Row]:
        rows = []
        for sql, values in statements:
            rows = self._conn.execute(sql, values).fetchall()
        return rows

    async def roll_back(self) -> None:
        await asyncio.shield(self.rollback())

    def announcing(self, signals: Sequence[Signal]) -> list[Statement]:
        return []

    @asynccontextmanager
    async def alone(self, name: str) -> AsyncIterator[Callable[[], bool]]:
        """Enter at once, since the lock on the data folder already keeps every other bot out."""
        yield lambda: True


def _connect(path: Path) -> sqlite3.Connection:
    path.touch(0o600)
    return sqlite3.connect(path, isolation_level=None, cached_statements=512)


@asynccontextmanager
async def open_store(path: Path, secrets: Secrets, workspace: str = "default") -> AsyncIterator[Store]:
    try:
        connection = Sqlite(partial(_connect, path), iter_chunk_size=64)
        await connection
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"{path} cannot be opened: {error}.") from error
    try:
        connection.row_factory = sqlite3.Row
        await connection.run([(f"PRAGMA {pragma}", {}) for pragma in _PRAGMAS])
        store = Store(connection, workspace, secrets)
        await store.migrate()
        try:
            yield store
        finally:
            if commit := store.group_commit.commit:
                await asyncio.wait([commit])
    finally:
        await connection.close()


def snapshot(path: Path, target: Path) -> None:
    """Copy a database as it stood at one moment, whoever is writing to it. This blocks."""
    with closing(sqlite3.connect(path, timeout=30)) as live:
        live.execute("VACUUM INTO ?", [str(target)])
