"""Copies a workspace from SQLite to PostgreSQL. Tables, columns and their order come from the schema."""

import hashlib
import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from storage.database import Row, StorageError, Store, Transaction

BATCH = 200


@dataclass
class _Tally:
    """A count and digest of rows, which is equal for the same rows in any order."""

    rows: int = 0
    digest: int = field(default=0, repr=False)

    def add(self, rows: Sequence[Sequence[object]]) -> None:
        self.rows += len(rows)
        for row in rows:
            self.digest += int.from_bytes(hashlib.sha256(json.dumps(tuple(row)).encode()).digest())


async def copy(source: Store, target: Store) -> dict[str, int]:
    """Copy every row and verify it, or copy none. Returns the number of rows in each table."""
    async with source.transaction() as old, target.transaction() as new:
        tables, counts = await _tables(old), {}
        for table in tables:
            if await new.run(f"SELECT 1 FROM {table} WHERE workspace = :workspace LIMIT 1"):
                raise StorageError(
                    f"PostgreSQL already holds {table} for the workspace {target.workspace}. "
                    "Point storage.url at an empty database."
                )
        for table, columns in tables.items():
            written = await _write(old, new, table, columns)
            if written != await _read_back(new, table, columns):
                raise StorageError(f"The copy of {table} differs from the original, so nothing was kept.")
            counts[table] = written.rows
    return counts


async def _tables(tx: Transaction) -> dict[str, list[str]]:
    """The tables with their columns, each after those that it refers to. Search indexes are filled anew."""

    async def names(sql: str, table: str = "") -> list[str]:
        return [row[0] for row in await tx.run(sql, table=table)]

    found = await names(
        """SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual')
           AND name NOT LIKE 'sqlite%' AND name NOT GLOB 'search_*' AND name <> 'migrations' ORDER BY name"""
    )
    referred = 'SELECT "table" FROM pragma_foreign_key_list(:table) WHERE "table" <> :table'
    order = TopologicalSorter({table: await names(referred, table) for table in found}).static_order()
    return {table: await names("SELECT name FROM pragma_table_info(:table)", table) for table in order}


async def _batches(tx: Transaction, table: str, columns: list[str]) -> AsyncIterator[list[Row]]:
    sql = f"""SELECT rowid, {", ".join(columns)} FROM {table}
              WHERE rowid > :after AND +workspace = :workspace ORDER BY rowid LIMIT {BATCH}"""
    after = 0
    while rows := await tx.run(sql, after=after):
        after = rows[-1][0]
        # PostgreSQL takes no NUL.
        yield [[v.replace("\0", "\ufffd") if isinstance(v, str) else v for v in row[1:]] for row in rows]


async def _write(old: Transaction, new: Transaction, table: str, columns: list[str]) -> _Tally:
    tally, listed = _Tally(), ", ".join(columns)
    sql = f"""INSERT INTO {table} ({listed}) SELECT {listed}
              FROM json_populate_recordset(NULL::{table}, CAST(:rows AS json)) RETURNING 1"""
    async for rows in _batches(old, table, columns):
        await new.run(sql, rows=json.dumps([dict(zip(columns, row, strict=True)) for row in rows]))
        tally.add(rows)
    return tally


async def _read_back(tx: Transaction, table: str, columns: list[str]) -> _Tally:
    tally = _Tally()
    query = f"SELECT {', '.join(columns)} FROM {table} WHERE workspace = :workspace"
    await tx.run(f"DECLARE of_{table} CURSOR FOR {query}")
    while rows := await tx.run(f"FETCH {BATCH} FROM of_{table}"):
        tally.add(rows)
    return tally
