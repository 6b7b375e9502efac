import asyncio
from asyncio.subprocess import PIPE

import pytest

from storage import copying, postgres, search, sqlite
from storage.database import StorageError
from storage.secrets import Secrets
from tests.bots import COMMAND, InProcess
from tests.fleet.fleet import Fleet
from tests.stand_ins.model import call
from tests.storage.rows import concluded, new_task, note, noted, said, say
from tests.team import Team


@pytest.fixture
async def team(chat, model, ops, tmp_path):
    """On SQLite, even with `--fleet`."""
    team = Team(chat, model, InProcess(tmp_path), ops)
    yield team
    await team.bot.stop()


@pytest.fixture
async def stores(tmp_path, database):
    async with (
        sqlite.open_store(tmp_path / "threadwork.db", Secrets()) as source,
        postgres.open_store(database.url, Secrets(), "default", listen=False) as target,
    ):
        yield source, target


async def copy(team):
    arguments = "storage", "copy", "--config", team.bot.path
    process = await asyncio.create_subprocess_exec(COMMAND, *arguments, stdout=PIPE, stderr=PIPE)
    out, err = await process.communicate()
    return process.returncode, (out + err).decode()


async def test_a_proposal_made_on_sqlite_is_approved_on_a_fleet(team, database, temporal):
    fleet = Fleet(team.bot.folder, database, temporal)
    await team.start(tables={"workspace": fleet.config["workspace"]}, provider="openai")
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.says("ann", "@helper ship the api")
    card = await thread.card()
    await team.idle()
    fleet.configure(team.bot.config)
    code, told = await copy(team)
    assert code == 2 and "another bot or workspace is using" in told

    await team.bot.stop()
    code, told = await copy(team)
    assert code == 0 and " 1  tasks\n" in told and "Copied and verified" in told
    team.bot = fleet
    await fleet.start()
    assert await copy(team) == (1, "A bot is running on that PostgreSQL. Stop it first.\n")

    await thread.click("ann", card, "Approve")
    await thread.sees("It is live.", "Finished")
    assert team.ops.ledger == ["deploy api"] and len(team.model.requests) == 2


async def test_every_table_is_copied_even_one_added_later(stores):
    source, target = stores
    for store in stores:
        async with store.transaction() as tx:
            await tx.run("CREATE TABLE added (workspace TEXT, task TEXT REFERENCES tasks (id), big BIGINT)")
    await say(source, task := await new_task(source), "Süß 🧵 \\u0000 \" '")
    await note(source, nul="a\0b")
    async with source.transaction() as tx:
        rows = [{"workspace": "default", "big": 2**62 + n} for n in range(450)] + [{"workspace": "other"}]
        sql = "INSERT INTO added VALUES (:workspace, :task, :big)"
        await tx.run_each(sql, ({"task": task.id, "big": None} | row for row in rows))
        await search.index(tx, task.id, ["We deployed it."])

    counts = await copying.copy(source, target)
    assert await said(target, task) == await said(source, task) and await noted(target) == {"nul": "a\ufffdb"}
    async with target.reading() as tx:
        tables = await tx.run("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        assert {*counts, "migrations"} == {row[0] for row in tables if not row[0].startswith("search_")}
        assert list((await tx.run("SELECT count(*), max(big) FROM added"))[0]) == [450, 2**62 + 449]
        assert await concluded(tx, "deploy") == [(task.id, "We deployed it.")]


async def test_a_target_that_holds_the_workspace_is_refused(stores):
    source, target = stores
    await note(source, old="1")
    await note(target, new="2")
    with pytest.raises(StorageError, match="already holds notes"):
        await copying.copy(source, target)
    assert await noted(target) == {"new": "2"}


async def test_a_copy_that_differs_is_not_kept(stores, database):
    source, target = stores
    await new_task(source)
    await note(source, value="ends in spaces  ")
    database.query("ALTER TABLE notes ALTER value TYPE varchar(14)")  # Which cuts spaces off silently.
    with pytest.raises(StorageError, match="copy of notes differs"):
        await copying.copy(source, target)
    assert database.query("SELECT id FROM tasks UNION SELECT name FROM notes") == []
