import asyncio
import json

import pytest

from storage import held, migrations
from storage.database import StorageError
from tests.storage.rows import new_task, note, noted, said, say

SCRIPTS = migrations.scripts


async def applied(store):
    async with store.reading() as tx:
        return [row["name"] for row in await tx.run("SELECT name FROM migrations ORDER BY name")]


def test_both_databases_have_the_same_migrations():
    assert list(SCRIPTS("sqlite")) == list(SCRIPTS("postgres"))


async def test_an_old_database_is_brought_up_to_date_with_its_rows(connect, dialect, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "scripts", lambda dialect: dict(list(SCRIPTS(dialect).items())[:2]))
        await note(old := await connect(), cursor="7")
        assert len(await applied(old)) == 2

    store = await connect()
    await say(store, task := await new_task(store), "hello")
    assert await applied(store) == list(SCRIPTS(dialect))
    assert await noted(store) == {"cursor": "7"} and await said(store, task) == ["hello"]


@pytest.mark.parametrize("dialect", ["postgres"])
async def test_processes_that_start_together_migrate_once(connect, dialect):
    stores = await asyncio.gather(*(connect() for _ in range(4)))
    assert await applied(stores[0]) == list(SCRIPTS(dialect))


async def test_a_migration_that_fails_leaves_nothing_behind(connect, store, tmp_path, monkeypatch):
    (script := tmp_path / "99_new.sql").write_text("CREATE TABLE new (id TEXT); SELECT id FROM missing;")
    monkeypatch.setattr(migrations, "scripts", lambda dialect: SCRIPTS(dialect) | {"99_new": script})
    with pytest.raises(Exception, match="missing"):
        await connect()
    assert "99_new" not in await applied(store)

    script.write_text("CREATE TABLE new (id TEXT);")
    assert "99_new" in await applied(await connect())


async def test_a_newer_database_is_refused_untouched(connect, store):
    async with store.transaction() as tx:
        await tx.run("UPDATE migrations SET name = '99_future' WHERE name = '03_audit'")
    before = await applied(store)
    with pytest.raises(StorageError, match="newer Threadwork"):
        await connect()
    assert await applied(store) == before


async def test_events_that_a_rule_held_in_its_own_row_are_still_held(connect, dialect, monkeypatch):
    message = {
        "room": "C1",
        "id": "2",
        "author": {"platform": "slack", "id": "U1", "name": "Ann"},
        "text": "hi",
        "at": 1,
    }
    events = [{"key": "b", "title": "Disk", "message": None}, {"key": "a", "title": "", "message": message}]
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "scripts", lambda dialect: dict(list(SCRIPTS(dialect).items())[:10]))
        async with (await connect()).transaction() as tx:
            await tx.run(
                """INSERT INTO triggers VALUES (:workspace, 'support', 'rule', 'console:ann', 'Ann', '{}', 1,
                                                '', 9, NULL, '', NULL, 9, 5, :held, 0, 1)""",
                held=json.dumps(events),
            )

    async with (await connect()).transaction() as tx:
        await held.add(tx, "support", held.Event("c", "New"))
        first, second, third = await held.oldest(tx, "support")
        assert (first.title, second.message.text, third.title) == ("Disk", "hi", "New")
        authors = await tx.run("SELECT author FROM held_events ORDER BY position")
        assert [row[0] for row in authors] == ["", "slack:U1", ""]
