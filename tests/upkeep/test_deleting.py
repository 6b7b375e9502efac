import stat

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.api.client import as_person
from tests.stand_ins.model import call, says
from tests.waiting import until

A_DAY = 86_400_000


@pytest.fixture(params=["sqlite", "postgres"])
async def everything(request, team):
    """Gives each row of each table but the audit log as text, so that a new table is looked at too."""
    if request.param == "sqlite":
        yield lambda: dumped(team, "SELECT name FROM sqlite_master WHERE type = 'table'")
        return
    with request.getfixturevalue("postgres_server").database() as database:
        team.bot.configure({"storage": {"url": database.url}})
        team.query = database.query
        yield lambda: dumped(team, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        await team.bot.stop()


def dumped(team, tables):
    names = [name for (name,) in team.query(tables) if name != "audit"]
    return [f"{name}: {row}" for name in names for row in team.query(f"SELECT * FROM {name}")]


def holding(rows, word):
    return [row for row in rows if word in row.lower()]


def files_holding(team, word):
    files = (path for path in (team.bot.folder / "data").rglob("*") if path.is_file())
    return [path for path in files if word.encode() in path.read_bytes().lower()]


@pytest.mark.parametrize("platform", ["mattermost", "console"])
async def test_a_deleted_task_leaves_only_its_lines_in_the_audit_log(team, cli, everything):
    await team.start()
    team.model.will(call("delegate", task="Count the zebras"), "Nine zebras.")
    team.model.will(
        call("attach_file", path="inbox/herd.txt"), call("ops__deploy", service="zoo"), "Zebras: 9"
    )
    thread = await team.says("ann", "@helper count the zebras", files={"herd.txt": b"zebra zebra"})
    card = await thread.card()
    ids = [id for (id,) in team.query("SELECT id FROM tasks ORDER BY created_at")]
    assert "has not ended" in (await cli.run("delete", "task", ids[0], "--yes")).err
    await thread.click("ann", card, "Approve")
    await thread.sees("Zebras: 9")
    await thread.reply("ann", "remember deploys go out at noon")
    await until(lambda: team.query("SELECT 1 FROM memory"))
    await team.idle()
    assert "--yes" in (await cli.run("delete", "task", ids[0])).err
    assert "part of task" in (await cli.run("delete", "task", ids[1], "--yes")).err

    await cli("delete", "task", ids[0][:6], "--yes")
    for word in (*ids, "zebra"):
        assert not holding(everything(), word)
    assert not files_holding(team, "zebra")
    assert [action for action, _ in team.audit()] == ["propose", "approve", "remember", "delete task"]
    team.model.will("Hello.")
    await (await team.says("ann", "@helper hello")).sees("Hello.")


async def test_a_branch_and_its_saga_outlive_the_task_that_they_came_from(team, cli, everything):
    await team.start()
    team.model.will("Nine.")
    await (await team.says("ann", "@helper count them")).sees("Nine.")
    [(id,)] = team.query("SELECT id FROM tasks")
    await cli("task", "branch", id)
    await cli("saga", "rename", id, "Counting")
    await team.idle()

    await cli("delete", "task", id, "--yes")
    assert not holding(everything(), id)
    [(branch,)] = team.query("SELECT id FROM tasks")
    assert "Counting" in await cli("saga", "list") and "Nine." in await cli("task", "steps", branch)


@pytest.mark.parametrize("platform", ["mattermost", "console"])
async def test_a_persons_words_go_from_every_table_and_from_the_running_bot(team, cli, everything):
    await team.start(tables=team.linking("ann", "bob"))
    team.model.will(
        call("use_tool", name="schedule", arguments={"prompt": "Feed the flock", "when": "0 9 1 1 *"})
    )
    team.model.will("Booked.")
    own = await team.dms("bob", "my quokka needs feeding", files={"diet.txt": b"quokka food"})
    await own.click("bob", await own.card(), "Approve")
    await own.sees("Booked.")
    await own.reply("bob", "remember the quokka is called Quentin")
    await team.dms("bob", "settings language Quokkish")
    await until(lambda: holding(everything(), "quokkish") and team.query("SELECT 1 FROM memory"))
    await cli("token", "create", "bob")

    await team.says("bob", "a quokka got into the server room")
    team.model.will("Which service?")
    shared = await team.says("ann", "@helper plan the deploy")
    await shared.sees("Which service?")
    team.model.will(says("Reading.", call("read_thread")), call("ops__deploy", service="api"), "Not today.")
    await shared.reply("bob", "the api, says my quokka", files={"photo.txt": b"a quokka"})
    await shared.click("ann", await shared.card(), "Reject")
    await shared.sees("Not today.")
    await team.idle()
    [(kept,)] = team.query("SELECT id FROM tasks WHERE requester_name = 'Ann'")

    assert kept in await cli("delete", "person", "bob", "--yes")
    assert not holding(everything(), "quokk") and not files_holding(team, "quokk")
    assert not any(team.query(f"SELECT 1 FROM {table}") for table in ("memory", "triggers", "credentials"))
    team.model.will("Tomorrow, then.")
    await shared.reply("ann", "try tomorrow")
    await shared.sees("Tomorrow, then.")
    heard = team.model.requests[-1].heard
    assert "plan the deploy" in heard and "quokka" not in heard and "Bob" not in heard
    team.model.will("Welcome back.")
    await (await team.dms("bob", "hello again")).sees("Welcome back.")


async def test_retention_takes_old_tasks_that_have_ended_and_no_others(team, everything):
    await team.start()
    for name in ("old", "new"):
        team.model.will(f"Did the {name} one.")
        await (await team.says("ann", f"@helper {name}", files={"a.txt": b"a"})).sees("Did the")
    team.model.will(call("ops__deploy", service="api"))
    await (await team.says("ann", "@helper waiting")).card()
    await team.idle()
    [(old,)] = team.query("SELECT id FROM tasks WHERE title = 'old'")
    team.query("UPDATE tasks SET updated_at = updated_at - ? WHERE title <> 'new'", 31 * A_DAY)
    team.query("UPDATE audit SET at = at - ?", 400 * A_DAY)

    await team.restart({"retention": {"task_days": 30, "audit_days": 365}})
    await until(lambda: not (team.bot.folder / "data" / "tasks" / old).exists(), "its files to go")
    assert team.query("SELECT title FROM tasks ORDER BY title") == [("new",), ("waiting",)]
    await until(lambda: not holding(everything(), old), "the last trace of it to go")
    assert not team.audit()


async def test_metrics_count_tasks_and_tokens_for_members_only(team, everything):
    await team.start()
    team.model.will(call("ops__deploy", service="api"))
    await (await team.says("ann", "@helper ship it")).card()
    async with aiohttp.request("GET", f"{team.bot.url}/metrics") as response:
        assert response.status == 401
    headers = {"Authorization": f"Bearer {(await as_person(team, 'bob')).token}"}
    async with aiohttp.request("GET", f"{team.bot.url}/metrics", headers=headers) as response:
        families = text_string_to_metric_families(await response.text())
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert found["threadwork_tasks", "helper", "approval"] == 1
    assert 0 <= found["threadwork_longest_wait_seconds", "approval"] < 60
    assert [(found["threadwork_model_tokens_total", "helper"],)] == team.query("SELECT tokens FROM spend")


@pytest.mark.parametrize("platform", ["matrix"])
async def test_nothing_in_the_data_folder_is_open_to_other_users(real_team):
    (data := real_team.bot.folder / "data").mkdir()
    data.chmod(0o755)
    team = await real_team.start()
    team.model.will("Read it.")
    await (await team.says("ann", "@helper read this", files={"a.txt": b"a"})).sees("Read it.")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (data, *data.rglob("*"))}
    assert {"a.txt", "secrets.json"} <= modes.keys() and set(modes.values()) == {0o600, 0o700}
