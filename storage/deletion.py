"""The SQL of deleting: a task's rows, and going through the rows of others that may speak of it."""

import json
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from storage import codec, memory, notes, search, tasks
from storage.chat import Json
from storage.database import Row, Store, Transaction, among, equal
from storage.fulltext import messages as indexed
from storage.steps import Step
from storage.tasks import Task

PAGE = 500

_OF_A_TASK = (
    *(f"DELETE FROM {table} WHERE task = :id" for table in ("steps", "leases", "heard", "outbox")),
    *(f"DELETE FROM {table} WHERE task = :id" for table in ("followed_pulls", "incidents")),
    "DELETE FROM outbox WHERE about = :id",
    "DELETE FROM notes WHERE workspace = :workspace AND owner = 'reads ' || :id",
    """UPDATE triggers SET failure = '', failed_at = NULL
       WHERE workspace = :workspace AND failure <> '' AND replace(failure, :id, '') <> failure""",
    "DELETE FROM tasks WHERE id = :id",
)
_OF_AN_ACCOUNT = (
    "DELETE FROM memory WHERE workspace = :workspace AND author = :account",
    "DELETE FROM triggers WHERE workspace = :workspace AND owner = :account",
    "DELETE FROM held_events WHERE workspace = :workspace AND author = :account",
    "DELETE FROM credentials WHERE workspace = :workspace AND person = :account",
    "DELETE FROM notes WHERE workspace = :workspace AND owner = 'settings ' || :id",
    "DELETE FROM outbox WHERE workspace = :workspace AND task IS NULL AND person = :id",
    "DELETE FROM console_people WHERE workspace = :workspace AND id = :id",
    "DELETE FROM console_members WHERE workspace = :workspace AND member = :id",
    """UPDATE inbox SET payload = NULL
       WHERE workspace = :workspace AND unreadable = 1 AND replace(payload, :quoted, '') <> payload""",
)
_OF_A_DM = (
    "DELETE FROM outbox WHERE workspace = :workspace AND task IS NULL AND room = :room",
    "DELETE FROM console_messages WHERE workspace = :workspace AND room = :room",
    "DELETE FROM console_members WHERE workspace = :workspace AND room = :room",
    "DELETE FROM console_rooms WHERE workspace = :workspace AND id = :room",
)


async def remove_tasks(tx: Transaction, gone: Sequence[Task]) -> list[str]:
    """Delete these tasks' rows, and return the bodies of the console messages that went with them."""
    ids = [task.id for task in gone]
    listed, values = among(ids)
    await search.forget(tx, *ids)
    await indexed.forget_threads(tx, [(task.room, task.thread) for task in gone if task.thread])
    for table, column in (("memory", "task"), ("triggers", "last_task")):
        sql = f"UPDATE {table} SET {column} = NULL WHERE workspace = :workspace AND {column} IN {listed}"
        await tx.run(sql, **values)
    for sql in _OF_A_TASK:
        await tx.run_each(sql, ({"id": id} for id in ids))
    bodies = []
    for task in gone:
        await _pass_on_saga(tx, task.id)
        if task.thread:
            bodies += await _remove_thread(tx, task.room, task.thread)
    return bodies


async def _remove_thread(tx: Transaction, room: str, thread: str) -> list[str]:
    here, place = "workspace = :workspace AND room = :room", {"room": room, "thread": thread}
    await tx.run(f"DELETE FROM outbox WHERE {here} AND thread = :thread AND task IS NULL", **place)
    return [
        row["body"]
        for column in ("thread", "id")
        for row in await tx.run(
            f"DELETE FROM console_messages WHERE {here} AND {column} = :thread RETURNING body", **place
        )
    ]


async def _pass_on_saga(tx: Transaction, id: str) -> None:
    """Give a saga that goes by this task's id the id of its oldest other task."""
    sql = """DELETE FROM notes WHERE workspace = :workspace AND owner = 'sagas' AND name = :id
             RETURNING value"""
    named = await tx.run(sql, id=id)
    if heirs := await tasks.select(tx, "saga = :id AND saga <> id", id=id):
        heir = min(heirs, key=lambda task: task.created_at).id
        sql = "UPDATE tasks SET saga = :heir WHERE workspace = :workspace AND saga = :id AND saga <> id"
        await tx.run(sql, heir=heir, id=id)
        await notes.write(tx, "sagas", {heir: named[0]["value"]} if named else {})


@dataclass(frozen=True, slots=True)
class Column:
    """A column that holds text, with the columns that tell its table's rows apart."""

    table: str
    name: str
    keys: tuple[str, ...]


STEPS = Column("steps", "body", ("task", "seq"))
POSTS = Column("outbox", "wanted", ("key",))
CONSOLE = Column("console_messages", "body", ("room", "id"))
TITLES = Column("tasks", "title", ("id",))
SOURCES = Column("tasks", "source", ("id",))


async def pages(store: Store, column: Column) -> AsyncIterator[list[Row]]:
    """Every row of its table, a page at a time, so that a running bot is not held up."""
    order, after, last = ", ".join(column.keys), "", Json()
    # SQLite would rather take an index that starts with the workspace, and sort all of it for each page.
    ours = "workspace || '' = :workspace" if column.table == "tasks" else "workspace = :workspace"
    while True:
        async with store.reading() as tx:
            sql = f"SELECT * FROM {column.table} WHERE {ours} {after} ORDER BY {order} LIMIT {PAGE}"
            rows = await tx.run(sql, **last)
        yield rows
        if len(rows) < PAGE:
            return
        after = f"AND ({order}) > (:{', :'.join(column.keys)})"
        last = {key: rows[-1][key] for key in column.keys}


async def rewrite(tx: Transaction, column: Column, row: Row, new: str) -> None:
    """Replace a row's text, unless the bot has written something else there since the row was read."""
    if new != row[column.name]:
        this_row = {name: row[name] for name in (*column.keys, column.name)}
        sql = f"UPDATE {column.table} SET {column.name} = :new WHERE {equal(this_row)}"
        await tx.run(sql, new=new, **this_row)


async def readable_steps(tx: Transaction, task: str, only: int | None = None) -> list[tuple[Row, Step]]:
    """The steps of a task that can be read, each with the row that `rewrite` needs."""
    which = "" if only is None else "AND seq = :seq"
    sql, found = f"SELECT * FROM steps WHERE task = :task {which} ORDER BY seq", []
    for row in await tx.run(sql, task=task, seq=only):
        with suppress(codec.Unreadable):
            found.append((row, codec.decoded(row["body"])))
    return found


async def retitle(tx: Transaction, task: str, title: str, source: str) -> None:
    sql = "UPDATE tasks SET title = :title, source = :source WHERE id = :id"
    await tx.run(sql, id=task, title=title, source=source)


async def remove_belongings(tx: Transaction, ids: Mapping[str, str], dms: Iterable[str]) -> None:
    """Delete what one person has set up, given their id on each platform and their DMs with the agents."""
    accounts = [{"account": f"{on}:{id}", "id": id, "quoted": json.dumps(id)} for on, id in ids.items()]
    for sql in _OF_AN_ACCOUNT:
        await tx.run_each(sql, accounts)
    await memory.new_version(tx)
    await indexed.forget_person(tx, (each["account"] for each in accounts))
    rooms = [{"room": room} for room in dms]
    for sql in _OF_A_DM:
        await tx.run_each(sql, rooms)


async def overwrite(store: Store) -> None:
    """Clear deleted text out of SQLite's search index, its free pages and its log."""
    if store.dialect == "sqlite":
        async with store.reading() as tx:
            for index in ("conclusions", "search_words"):
                await tx.run(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
            await tx.run("PRAGMA temp_store = FILE")  # Or the whole copy would be built in memory.
            await tx.run("VACUUM")
            await tx.run("PRAGMA temp_store = MEMORY")
            await tx.run("PRAGMA wal_checkpoint(TRUNCATE)")


async def remove_old_notices(tx: Transaction, cutoff: int) -> None:
    sql = """DELETE FROM outbox
             WHERE workspace = :workspace AND task IS NULL AND pending = 0 AND created_at < :cutoff"""
    await tx.run(sql, cutoff=cutoff)


async def old_tasks(tx: Transaction, cutoff: int, after: str) -> list[Task]:
    """The next page, by id, of the tasks that have not changed since `cutoff`. Subtasks are left out."""
    condition = "parent IS NULL AND updated_at < :cutoff AND id > :after ORDER BY id LIMIT 100"
    return await tasks.select(tx, condition, cutoff=cutoff, after=after)
