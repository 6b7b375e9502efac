"""What only PostgreSQL does: signals and locks between processes, and connections that break."""

import asyncio
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from bot.app import grant_changes
from storage import notes, postgres, signals
from storage.database import StorageError
from tests.storage.rows import note, noted
from tests.waiting import until


@pytest.fixture
def dialect():
    return "postgres"


def hang_up(database):
    database.query(
        """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
           WHERE datname = current_database() AND application_name = 'threadwork'"""
    )


async def signal(store, *keys):
    async with store.transaction() as tx:
        for key in keys:
            tx.signal(signals.TASK_DUE, key)


async def test_committed_signals_reach_each_process_of_the_workspace_once(connect):
    stores, heard = [await connect(name) for name in ("North", "North", "south")], ([], [], [])
    for store, keys in zip(stores, heard, strict=True):
        store.listen(signals.TASK_DUE, keys.append)
    with pytest.raises(ZeroDivisionError):
        async with stores[0].transaction() as tx:
            tx.signal(signals.TASK_DUE, "undone")
            raise ZeroDivisionError
    keys = [f"{number} {'ü' * 250}" for number in range(50)]
    await signal(stores[0], *keys)
    await signal(stores[1], "last")

    await until(lambda: "last" in heard[0] and len(heard[1]) > len(keys))
    assert heard[0] == ["undone", *keys, "last"] and sorted(heard[1]) == sorted([*keys, "last"])
    assert heard[2] == []


async def test_after_a_lost_connection_listeners_look_for_what_they_missed(connect, store, database):
    missed, heard = [], []
    store.listen(signals.TASK_DUE, heard.append, if_missed=missed.append)
    hang_up(database)
    await until(lambda: missed)

    await signal(await connect(), "again")
    await until(lambda: heard == ["again"])


async def test_a_transaction_that_loses_its_connection_commits_no_part(store, database):
    with pytest.raises(StorageError, match="PostgreSQL cannot be used"):
        async with store.transaction() as tx:
            await notes.write(tx, "test", {"first": "half"})
            await notes.read(tx, "test")
            hang_up(database)
            await asyncio.sleep(0.05)  # For the hang-up to be seen, when connecting again would be tempting.
            await notes.write(tx, "test", {"second": "half"})
    assert await noted(store) == {}


async def test_a_process_frozen_in_a_transaction_loses_its_lock(connect, monkeypatch):
    monkeypatch.setattr(postgres, "FROZEN_AFTER", 1)
    frozen, other = await connect(), await connect()
    with pytest.raises(StorageError):
        async with frozen.transaction() as tx:
            tx.lock("task")
            await notes.write(tx, "test", {"by": "frozen"})
            await notes.read(tx, "test")
            async with other.transaction() as theirs:
                theirs.lock("task")
    await note(frozen, awake="yes")
    assert await noted(other) == {"awake": "yes"}


async def test_one_process_is_alone_at_a_time_in_each_workspace(connect):
    first, second, elsewhere = await connect(), await connect(), await connect("other")
    async with AsyncExitStack() as stack:
        async with first.connection.alone("gateway") as alone, elsewhere.connection.alone("gateway"):
            waiting = asyncio.create_task(stack.enter_async_context(second.connection.alone("gateway")))
            assert not (await asyncio.wait([waiting], timeout=2 * postgres.BEAT))[0] and alone()
        assert (await waiting)() and not alone()


async def test_losing_the_lock_ends_the_block(store, database):
    with pytest.raises(StorageError, match="no longer holds the gateway lock"):
        async with store.connection.alone("gateway") as alone:
            hang_up(database)
            await asyncio.sleep(20)
    assert not alone()


async def test_processes_that_start_together_audit_a_new_grant_once(connect, database):
    agent = SimpleNamespace(grants={"deploy": SimpleNamespace(granted_by="ada", when={})})
    config = SimpleNamespace(agents={"helper": agent})
    workspaces = [SimpleNamespace(config=config, store=await connect()) for _ in range(3)]
    await asyncio.gather(*(grant_changes.audit_changes(each.store, each.config) for each in workspaces))

    assert database.query("SELECT action FROM audit") == [("grant",)]
