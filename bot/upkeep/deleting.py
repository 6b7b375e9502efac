"""Deleting tasks, from every table but the audit log. Nothing is deleted in chat."""

import asyncio
import json
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from adapters.console import messages
from bot.refusals import Refusal
from bot.workspace import Workspace
from gate import audit
from gate.roles import OPERATOR
from storage import notes, tasks
from storage.database import Store, Transaction
from storage.tasks import Task

TOPIC = "deleted"
"""Signalled when stored steps have gone or changed, so that no process goes on from its copy of them."""
ENDED = ("finished", "failed", "stopped", "out_of_budget")
GONE = "[deleted]"

_OF_A_TASK = (
    *(f"DELETE FROM {table} WHERE task = :id" for table in ("steps", "leases")),
    *(
        f"DELETE FROM {table} WHERE workspace = :workspace AND task = :id"
        for table in ("heard", "conclusions")
    ),
    "DELETE FROM outbox WHERE workspace = :workspace AND (task = :id OR key LIKE :id || '.%')",
    "DELETE FROM notes WHERE workspace = :workspace AND owner = 'reads ' || :id",
    "UPDATE memory SET task = NULL WHERE workspace = :workspace AND task = :id",
    "UPDATE triggers SET last_task = NULL WHERE workspace = :workspace AND last_task = :id",
    """UPDATE triggers SET failure = '', failed_at = NULL
       WHERE workspace = :workspace AND failure LIKE '%' || :id || '%'""",
    "DELETE FROM tasks WHERE id = :id",
)
TEXTS = {"steps": "body", "outbox": "wanted", "console_messages": "body", "conclusions": "text"}
"""The column of each table in which one task's id or words can turn up in another's rows."""


async def delete_task(workspace: Workspace, task: Task) -> None:
    if task.parent:
        raise Refusal(f"That is part of task {task.home}. Delete that one.")
    if not (ids := await remove(workspace, task)):
        raise Refusal(f"That task has not ended. Run `threadwork task stop {task.id}` first.")
    await unname(workspace.store, ids)
    async with workspace.store.transaction() as tx:
        await audit.log(tx, "delete task", OPERATOR.account, "cli", task.id)
    await overwrite(workspace.store)


async def remove(workspace: Workspace, home: Task, *, unless_after: int = 2**62) -> list[str]:
    """A task with its children, and their ids. None go if one has not ended, or has had a later step."""
    async with workspace.store.transaction() as tx:
        tx.lock(home.id)
        family = await tasks.select(tx, "id = :id", id=home.id)
        family = family and await tasks.family(tx, family[0])
        if not family or any(
            t.state not in ENDED or t.wake_at or t.updated_at > unless_after for t in family
        ):
            return []
        ids = [task.id for task in family]
        for sql in _OF_A_TASK:
            await tx.run_each(sql, ({"id": id} for id in ids))
        for id in ids:
            await _pass_on_saga(tx, id)
        place = {"room": family[0].room, "thread": family[0].thread or "none"}
        await tx.run(
            """DELETE FROM outbox
               WHERE workspace = :workspace AND task IS NULL AND room = :room AND thread = :thread""",
            **place,
        )
        said = await tx.run(
            """DELETE FROM console_messages WHERE workspace = :workspace AND room = :room
               AND (thread = :thread OR id = :thread) RETURNING body""",
            **place,
        )
        tx.signal(TOPIC, "")
    folders = [workspace.data_dir / top / id for top in ("tasks", "sent") for id in ids]
    await asyncio.to_thread(remove_files, [*folders, *uploads(workspace, (row["body"] for row in said))])
    return ids


async def _pass_on_saga(tx: Transaction, id: str) -> None:
    """A saga goes by the id of one of its tasks."""
    name = (await notes.read(tx, "sagas")).get(id)
    await notes.remove(tx, "sagas", id)
    for heir in await tasks.select(tx, "saga = :id AND saga <> id ORDER BY created_at LIMIT 1", id=id):
        sql = "UPDATE tasks SET saga = :heir WHERE workspace = :workspace AND saga = :id AND saga <> id"
        await tx.run(sql, heir=heir.id, id=id)
        await notes.write(tx, "sagas", {heir.id: name} if name else {})


async def unname(store: Store, ids: Sequence[str]) -> None:
    """Take these ids out of what other tasks and notices say. It reads every row."""
    for id in ids:
        async with store.transaction() as tx:
            for table, column in (*TEXTS.items(), ("tasks", "source")):
                await tx.run(
                    f"""UPDATE {table} SET {column} = replace({column}, :id, :gone)
                        WHERE workspace = :workspace AND {column} LIKE '%' || :id || '%'""",
                    id=id,
                    gone=GONE,
                )
            tx.signal(TOPIC, "")


async def overwrite(store: Store) -> None:
    """SQLite leaves deleted text in its search index, its free pages and its log."""
    if store.dialect == "sqlite":
        async with store.reading() as tx:
            await tx.run("INSERT INTO conclusions (conclusions) VALUES ('optimize')")
            await tx.run("PRAGMA temp_store = FILE")  # Or the whole copy would be built in memory.
            await tx.run("VACUUM")
            await tx.run("PRAGMA temp_store = MEMORY")
            await tx.run("PRAGMA wal_checkpoint(TRUNCATE)")


def uploads(workspace: Workspace, bodies: Iterable[str]) -> list[Path]:
    """The files of these console messages."""
    folder = messages.files_in(workspace.data_dir / "accounts" / "console")
    return [folder / file["id"] for body in bodies for file in json.loads(body).get("files", ())]


def remove_files(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
