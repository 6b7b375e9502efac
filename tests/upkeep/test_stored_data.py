import sqlite3
from contextlib import closing
from importlib.metadata import version

import pytest

from tests.team import Thread
from tests.upkeep.make_fixture import FIXTURES, configure


@pytest.fixture
def platform():
    return "console"


def test_this_version_has_a_fixture():
    assert (FIXTURES / f"{version('threadwork')}.sql").exists(), "run python -m tests.upkeep.make_fixture"


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*.sql")), ids=lambda path: path.stem)
async def test_a_proposal_that_any_release_left_waiting_is_finished(team, cli, fixture, tmp_path):
    (tmp_path / "data").mkdir()
    with closing(sqlite3.connect(tmp_path / "data" / "threadwork.db")) as database:
        database.executescript(f"BEGIN; {fixture.read_text('utf-8')} COMMIT;")
    configure(team)
    await team.bot.start()
    [place] = team.query("SELECT room, thread FROM tasks WHERE state = 'approval'")
    thread = Thread(team.chat, *place)

    team.model.will("It is live.")
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("It is live.", "Finished")
    assert len(list(tmp_path.glob("deployed.*"))) == 1
    assert sum("Proposal" in post.text for post in await thread.posts()) == 1
    [request] = team.model.requests
    assert "It is green." in request.heard and "deploys go out at noon" in request.system
    assert "which version is live?" in await cli("task", "list", "--search", "version 41")


@pytest.mark.parametrize("command", ["run", "task list", "doctor", "after-restore", "delete task 1 --yes"])
async def test_a_newer_database_is_refused_and_left_as_it_is(team, cli, tmp_path, command):
    configure(team)
    team.model.will("OK.")
    await cli("task", "list")
    team.query("INSERT INTO migrations VALUES ('99_later', 0)")
    before = (tmp_path / "data" / "threadwork.db").read_bytes()

    ran = await cli.run(*command.split())
    assert ran.code == 1 and "written by a newer Threadwork" in ran.out + ran.err
    assert [path.read_bytes() for path in tmp_path.glob("data/threadwork.db*")] == [before]
