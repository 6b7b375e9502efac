"""Deleting one person's data: their tasks, what they set up, and their words in other people's tasks."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from adapters.console import rooms
from bot.refusals import Refusal
from bot.triggers import signing
from bot.upkeep import deleting
from bot.upkeep.traces import Traces
from bot.workspace import Workspace
from gate import audit
from gate.roles import OPERATOR
from skills.folder import inside
from skills.tool import ToolError
from storage import memory, search, tasks, triggers
from storage.chat import Json, Person
from storage.database import Row, Store, Transaction
from storage.journal import Journal
from storage.steps import Erased, Said
from storage.tasks import Task

PAGE = 1000
_KEYS = {"steps": ("task", "seq"), "outbox": ("account", "key"), "console_messages": ("room", "id")}
_OF_AN_ACCOUNT = (
    "DELETE FROM memory WHERE workspace = :workspace AND author = :account",
    "DELETE FROM triggers WHERE workspace = :workspace AND owner = :account",
    "DELETE FROM credentials WHERE workspace = :workspace AND person = :account",
    "DELETE FROM notes WHERE workspace = :workspace AND owner = 'settings ' || :id",
    "DELETE FROM outbox WHERE workspace = :workspace AND task IS NULL AND person = :id",
    "DELETE FROM console_people WHERE workspace = :workspace AND id = :id",
    "DELETE FROM console_members WHERE workspace = :workspace AND member = :id",
    """UPDATE inbox SET payload = NULL
       WHERE workspace = :workspace AND unreadable = 1 AND payload LIKE :quoted""",
)


@dataclass
class Deleted:
    own: list[Task]
    others: set[str] = field(default_factory=set)
    """The ids of other people's tasks that held something of theirs."""


async def delete_person(workspace: Workspace, person: Person) -> Deleted:
    store, identity = workspace.store, workspace.roles.identity(person)
    ids = workspace.roles.accounts(identity)
    traces = Traces({f"{platform}:{id}" for platform, id in ids.items()})
    async with store.reading() as tx:
        deleted = Deleted(await tasks.requested_by(tx, ids, 2**31))
        kept = await memory.select(tx)
    if busy := [task.id for task in deleted.own if task.state not in deleting.ENDED]:
        raise Refusal(f"These tasks of theirs have not ended. Stop them first: {', '.join(busy)}")
    for text in [*(t.title for t in deleted.own), *(m.line for m in kept if m.author in traces.accounts)]:
        traces.add(text)
    for table in ("steps", "console_messages"):
        async for row in _rows(store, table):
            traces.learn(json.loads(row["text"]))

    async with store.transaction() as tx:
        await _remove_belongings(tx, ids, traces)
        await tx.run_each(  # The answers to words such as `settings`.
            "DELETE FROM outbox WHERE workspace = :workspace AND task IS NULL AND room = :room",
            ({"room": room} for room in {task.room for task in deleted.own if task.direct}),
        )
    for task in deleted.own:
        if not (gone := await deleting.remove(workspace, task)):
            raise Refusal(f"Task {task.id} has just woken. Stop it, then run this again.")
        await deleting.unname(store, gone)
    async for row in _rows(store, "steps"):
        if traces.without(body := json.loads(row["text"])) != body:
            deleted.others.add(row["task"])
    for id in deleted.others:
        await _leave_task(workspace, id, traces)
    for table in ("outbox", "console_messages"):
        await _leave_table(workspace, table, traces)
    async with store.transaction() as tx:
        dms = [{"room": rooms.dm_id(agent, identity)} for agent in workspace.config.agents]
        for table, room in (("messages", "room"), ("members", "room"), ("rooms", "id")):
            await tx.run_each(
                f"DELETE FROM console_{table} WHERE workspace = :workspace AND {room} = :room", dms
            )
        await audit.log(tx, "delete person", OPERATOR.account, "cli", None, person=identity)
    await deleting.overwrite(store)
    return deleted


async def _rows(store: Store, table: str) -> AsyncIterator[Row]:
    """A page at a time, so that a running bot is not held up."""
    first, second = _KEYS[table]
    after, last = "", Json()
    while True:
        async with store.reading() as tx:
            rows = await tx.run(
                f"""SELECT {first}, {second}, {deleting.TEXTS[table]} AS text FROM {table}
                    WHERE workspace = :workspace {after} ORDER BY {first}, {second} LIMIT {PAGE}""",
                **last,
            )
        for row in rows:
            yield row
        if len(rows) < PAGE:
            return
        after, last = f"AND ({first}, {second}) > (:a, :b)", {"a": rows[-1][0], "b": rows[-1][1]}


async def _rewrite(tx: Transaction, table: str, row: Row, traces: Traces) -> None:
    """Unless the bot has written something newer there."""
    (first, second), column = _KEYS[table], deleting.TEXTS[table]
    if (new := traces.without(old := json.loads(row["text"]))) != old:
        await tx.run(
            f"""UPDATE {table} SET {column} = :new
                WHERE workspace = :workspace AND {first} = :a AND {second} = :b AND {column} = :old""",
            new=json.dumps(new, ensure_ascii=False, separators=(",", ":")),
            old=row["text"],
            a=row[0],
            b=row[1],
        )


async def _remove_belongings(tx: Transaction, ids: dict[str, str], traces: Traces) -> None:
    for trigger in await triggers.take_all(tx):
        if trigger.owner.account in traces.accounts:
            traces.add(trigger.settings.get("prompt", ""))
            await signing.forget(tx, trigger.id)
        held = tuple(
            e for e in trigger.held if not (e.message and e.message.author.account in traces.accounts)
        )
        if held != trigger.held:
            await triggers.put(tx, replace(trigger, held=held, due_at=trigger.due_at if held else None))
    accounts = [
        {"account": f"{on}:{id}", "id": id, "quoted": f"%{json.dumps(id)}%"} for on, id in ids.items()
    ]
    for sql in _OF_AN_ACCOUNT:
        await tx.run_each(sql, accounts)


async def _leave_task(workspace: Workspace, id: str, traces: Traces) -> None:
    async with workspace.store.transaction() as tx:
        journal = await Journal.open(tx, await tasks.get(tx, id))
        task, record = journal.task, journal.record
        theirs = [s for s in record.steps if isinstance(s, Said) and s.author.account in traces.accounts]
        files = [file.path for said in theirs if (it := record.gathered.get(said.seq)) for file in it.files]
        for row in await tx.run("SELECT task, seq, body AS text FROM steps WHERE task = :id", id=id):
            await _rewrite(tx, "steps", row, traces)
        found = await tx.run("SELECT text FROM conclusions WHERE task = :id", id=id)
        await search.forget(tx, id)
        await search.index(tx, id, [traces.without(row["text"]) for row in found])
        await tx.run(
            "UPDATE tasks SET title = :title, source = :source WHERE id = :id",
            id=id,
            title=traces.without(task.title),
            source=traces.without(task.source),
        )
        # The model's summary and its signed thoughts were about those words, and this sets both aside.
        journal.add(*(Erased(message) for message in {"none", *(said.message for said in theirs)} - {""}))
        await journal.keep()
        tx.signal(deleting.TOPIC, "")
    for path in files:
        with suppress(ToolError):
            await asyncio.to_thread(deleting.remove_files, [inside(workspace.files(task), path)])


async def _leave_table(workspace: Workspace, table: str, traces: Traces) -> None:
    async for row in _rows(workspace.store, table):
        if traces.without(body := json.loads(row["text"])) != body:
            async with workspace.store.transaction() as tx:
                await _rewrite(tx, table, row, traces)
            if traces.is_them(body.get("author")):
                await asyncio.to_thread(deleting.remove_files, deleting.uploads(workspace, [row["text"]]))
