import asyncio
import sqlite3
from contextlib import closing, suppress

import pytest

from storage import inbox, notes, outbox, search, signals, spend, sqlite, tasks
from storage.database import StorageError, now
from storage.journal import Journal
from storage.outbox import OutboxEntry
from storage.parts import Usage
from storage.secrets import Secrets
from storage.steps import Said
from tests.storage.rows import ANN, concluded, new_task, note, noted, said, say


async def test_any_text_can_be_stored(connect, store):
    odd = "a\0b \ud83d \udc00 🧵 ':name' $1 \\"
    await say(store, task := await new_task(store, odd), odd)
    async with store.transaction() as tx:
        await inbox.put(tx, "slack/helper", [("key", "C1", {"text": odd})])

    other, kept = await connect(), "a\ufffdb \ufffd \ufffd 🧵 ':name' $1 \\"
    assert await said(other, task) == [kept]
    async with other.reading() as tx:
        assert (await tasks.get(tx, task.id)).title == kept
        assert await inbox.unread(tx, "slack/helper", "C1", 10) == [("key", {"text": odd})]
        assert await tasks.in_thread(tx, "slack", "C1", "\0") is None


async def test_numbers_come_back_as_they_went_in(store):
    async with store.transaction() as tx:
        await spend.add(tx, "helper", [Usage(1, 1, cost=2**40)] * 2)
        [row] = await tx.run("SELECT sum(cost), :now - 1, :yes, ':now' FROM spend", yes=True)
    assert list(row) == [2**41, tx.now - 1, 1, ":now"] and type(row[0]) is int


async def test_an_error_undoes_the_rows_and_the_remembered_record(store):
    await say(store, task := await new_task(store), "one")
    with pytest.raises(ZeroDivisionError):
        async with store.transaction() as tx:
            journal = await Journal.open(tx, await tasks.get(tx, task.id))
            journal.add(Said("C1", "m", ANN, "never", "request"))
            await journal.wake()
            await tasks.get(tx, task.id)
            raise ZeroDivisionError
    await say(store, task, "two")
    assert await said(store, task) == ["one", "two"]


@pytest.mark.parametrize("times", [1, 2])
async def test_a_transaction_cancelled_at_any_moment_is_all_or_nothing(connect, store, times):
    async def write(value):
        async with store.transaction() as tx:
            tx.lock("test")
            await notes.write(tx, "test", {"a": value})
            await notes.read(tx, "test")
            await notes.write(tx, "test", {"b": value})

    other, cut_off = await connect(), 0
    for turns in range(0, 120, 3):
        writing = asyncio.create_task(write(str(turns)))
        for _ in range(times):
            for _ in range(turns):
                await asyncio.sleep(0)
            cut_off += writing.cancel()
        with suppress(asyncio.CancelledError):
            await writing
        await note(store, next="works")
        seen = await noted(other)
        assert seen.get("a") == seen.get("b")
    assert cut_off and seen["next"] == "works"


async def test_writers_on_several_connections_lose_no_step(connect):
    stores = [await connect() for _ in range(4)]
    task, texts = await new_task(stores[0]), [str(number) for number in range(40)]
    await asyncio.gather(*(say(stores[int(text) % 4], task, text) for text in texts))

    records = [await said(store, task) for store in stores]
    assert sorted(records[0], key=int) == texts and records == [records[0]] * 4


async def test_each_claim_of_a_task_gets_an_epoch_of_its_own(connect):
    async def claim(store):
        async with store.transaction() as tx:
            return await tasks.claim(tx, (await Journal.open(tx, await tasks.get(tx, task.id))).task)

    stores = [await connect() for _ in range(4)]
    task = await new_task(stores[0])
    assert sorted(await asyncio.gather(*map(claim, stores * 5))) == list(range(1, 21))


async def test_of_those_racing_for_a_thread_one_wins(connect):
    stores = [await connect() for _ in range(4)]
    assert sum(map(bool, await asyncio.gather(*(new_task(store, thread="T") for store in stores)))) == 1


async def test_a_signal_comes_once_its_rows_can_be_read(store):
    heard = []
    store.listen(signals.TASK_DUE, heard.append)
    async with store.transaction() as tx:
        tx.signal(signals.TASK_DUE, "one")
        await notes.read(tx, "test")
        assert not heard
    assert heard == ["one"]


async def test_search_stems_words_wants_them_all_and_takes_no_syntax(store):
    async def found(query):
        async with store.reading() as tx:
            return [task for task, _ in await concluded(tx, query)]

    async with store.transaction() as tx:
        await search.index(tx, "once", ["We deployed the billing worker on a quiet Friday afternoon."])
        await search.index(tx, "often", ["Deploy, deploy, deploy the gateway in Zürich."])

    assert await found("Deploying") == ["often", "once"]
    assert await found("deploy billing") == await found('"billing* & (worker:') == ["once"]
    assert await found("zürich") == ["often"]
    assert await found("billing gateway") == await found("\0 '); --") == []
    async with store.transaction() as tx:
        await search.forget(tx, "often")
    assert await found("deploy") == ["once"]


async def test_two_workspaces_in_one_database_share_nothing(connect):
    async def fill(store):
        await say(store, task := await new_task(store, store.workspace, thread="T"), "hello")
        await note(store, name=store.workspace)
        async with store.transaction() as tx:
            await inbox.put(tx, "slack/helper", [("key", "C1", {"for": store.workspace})])
            await outbox.want(tx, OutboxEntry("key", "slack/helper", store.workspace, "C1", lane="lane"))
            await search.index(tx, task.id, ["the same words"])
            await spend.add(tx, "helper", [Usage(1, 1, cost=5)])
        return task.id

    stores = [await connect("north"), await connect("south")]
    ids = [await fill(store) for store in stores]
    for store, own, other in zip(stores, ids, reversed(ids), strict=True):
        assert await noted(store) == {"name": store.workspace}
        async with store.reading() as tx:
            assert (await tasks.in_thread(tx, "slack", "C1", "T")).id == own
            assert await tasks.starting_with(tx, other) == []
            assert [task.id for task in await tasks.select(tx, "wake_at <= :at", at=now())] == [own]
            assert await inbox.unread(tx, "slack/helper", "C1", 9) == [("key", {"for": store.workspace})]
            assert [e.wanted for e in await outbox.pending(tx, "slack/helper", "lane")] == [store.workspace]
            assert await concluded(tx, "words") == [(own, "the same words")]
            assert await spend.on_the_shared_key_this_month(tx) == 5


@pytest.fixture
async def watched(tmp_path):
    """A store on SQLite, and each statement that it has run."""
    async with sqlite.open_store(tmp_path / "threadwork.db", Secrets()) as store:
        await store.connection.set_trace_callback((ran := []).append)
        yield store, ran


async def test_queued_transactions_share_a_commit_and_each_stands_or_falls_alone(watched, tmp_path):
    async def write(name):
        async with store.transaction() as tx:
            await notes.write(tx, "test", {name: "yes"})
            await notes.read(tx, "test")
            if name == "fails":
                raise ZeroDivisionError
            if name == "cancelled":
                asyncio.current_task().cancel()
                await asyncio.sleep(0)
        return on_disk()

    async def read():
        return await noted(store), on_disk()

    def on_disk():
        with closing(sqlite3.connect(tmp_path / "threadwork.db")) as other:
            return dict(other.execute("SELECT name, value FROM notes"))

    store, ran = watched
    turns = write("first"), write("fails"), read(), write("second"), write("cancelled")
    first, failed, (seen, stored), second, _ = await asyncio.gather(*turns, return_exceptions=True)
    assert first == stored == second == {"first": "yes", "second": "yes"} and seen == {"first": "yes"}
    assert isinstance(failed, ZeroDivisionError) and ran.count("COMMIT") == 1


async def test_when_sqlite_drops_a_shared_transaction_everyone_in_it_is_told(watched):
    async def drop():
        async with store.reading(on_disk=False):
            await store.connection.rollback()  # As it does by itself when the disk is full.

    store, _ = watched
    await say(store, task := await new_task(store), "kept")
    turns = say(store, task, "before"), said(store, task), drop(), say(store, task, "after")
    before, read, _, after = await asyncio.gather(*turns, return_exceptions=True)
    assert all(isinstance(outcome, StorageError) for outcome in (before, read, after))
    await say(store, task, "next")
    assert await said(store, task) == ["kept", "next"]


async def test_an_event_that_was_handled_before_its_row_was_stored_is_not_handled_again(store):
    async with store.transaction() as tx:
        await inbox.done(tx, "slack/helper", "key")
        await inbox.put(tx, "slack/helper", [("key", "C1", {})])
        assert await inbox.unread(tx, "slack/helper", "C1", 10) == []
