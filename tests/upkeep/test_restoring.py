import asyncio
import shutil
import stat
import zipfile

import pytest

from tests.fleet.servers import Database
from tests.programs import program
from tests.stand_ins.model import call, says
from tests.waiting import until

DOUBT = {"It happened", "It did not happen"}


async def go_back(team, cli):
    await team.bot.stop()
    told = await cli("restore", "backup.zip")
    await come_back(team)
    return told


async def come_back(team):
    await team.bot.start()
    await until(lambda: not team.query("SELECT 1 FROM notes WHERE owner = 'replaying'"), "it to catch up")


async def notices(team, *rooms):
    """The threads in which people were told to ask again, once for each time."""
    posts = [post for room in (team.room, *rooms) for post in await team.chat.messages(room)]
    return sorted(post.thread for post in posts if "mention me and ask again" in post.text)


@pytest.mark.parametrize("platform", ["slack", "matrix-encrypted", "mattermost-reactions"])
async def test_nothing_done_since_the_backup_is_done_again_and_nobody_is_left_waiting(team, cli):
    await team.start()
    team.model.will("Hello.", call("ops__deploy", service="api"), "The api is live.")
    old = await team.says("ann", "@helper the password is hunter2")
    await old.sees("Hello.")
    thread = await team.says("ann", "@helper ship the api")
    card = await thread.card()
    await team.idle()
    await cli("backup", "backup.zip")
    await thread.click("ann", card, "Approve")
    await thread.sees("The api is live.")
    team.model.will(call("ops__annotate", service="db", note="slow"), "Noted.")
    noted = await team.says("bob", "@helper note that the db is slow")
    await noted.sees("Noted.")
    await noted.reply("bob", "stop")
    await team.chat.delete("ann", team.room, old.root)
    await team.dms("bob", "help")
    await team.gets_dm("bob", "Send me a message")
    await team.idle()
    cut_off = await team.says("ann", "@helper think hard")
    await cut_off.sees("Working")
    await team.bot.stop()
    missed = await team.says("ann", "@helper ship the db")
    await missed.reply("ann", "@helper and the cache")
    await noted.reply("bob", "and that the cache is cold")
    await thread.reply("ann", "did not happen")
    await team.says("ann", "lunch, anyone?")
    answered = len(await noted.posts())

    assert "under way: 1" in await go_back(team, cli)
    doubt = await thread.sees("Did this happen?", "restored from a backup", buttons=DOUBT)
    await thread.click("ann", doubt, "It happened")
    await thread.sees("I may have got further than I remember")
    await team.settle()
    assert team.ops.ledger == ["deploy api", "annotate db"] and len(team.model.requests) == 6
    assert await thread.sees("The api is live.")
    told = await notices(team, await team.chat.dm("bob"))
    assert told == sorted([cut_off.root, missed.root, noted.root])
    assert len(await noted.posts()) == answered + 1 and len(await team.chat.dms("bob")) == 2
    assert team.query("SELECT 1 FROM tasks WHERE title = 'A deleted message'")

    team.model.will("It was live already.")
    await thread.reply("ann", "continue")
    await thread.sees("It was live already.")
    assert "restored from a backup" in team.model.requests[-1].heard
    team.model.will("On its way.")
    await missed.reply("ann", "@helper yes, please")
    await missed.sees("On its way.")


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_catch_up_that_is_cut_short_or_comes_late_repeats_nothing(team, cli, monkeypatch):
    monkeypatch.setattr("adapters.slack.feed.FIRST_PAUSE", 0.1)
    await team.start()
    team.model.will(call("ops__deploy", service="api"), "Dropped.", "Done.")
    under_way = await team.says("ann", "@helper ship it")
    await under_way.card()
    await team.idle()
    await cli("backup", "backup.zip")
    await under_way.reply("ann", "withdraw")
    await under_way.sees("Dropped.")
    await under_way.reply("ann", "open an issue")
    await under_way.sees("Done.")
    team.model.will(call("ops__deploy", service="db"), "Done too.")
    waiting = await team.says("ann", "@helper ship the db")
    await waiting.card()
    await waiting.reply("bob", "is that wise?")
    await waiting.sees("comes first")
    await team.bot.stop()
    await cli("restore", "backup.zip")

    async with team.chat.cut_off():
        await team.bot.launch()
        await until(lambda: refused(team), "a start that gets nowhere")
        await team.bot.stop()
    assert team.query("SELECT 1 FROM notes WHERE owner = 'replaying' AND name = 'slack/helper'")
    team.chat.slack.faults["conversations.history"] = "internal_error"
    await come_back(team)
    await under_way.sees("Did this happen?")
    team.chat.slack.faults.clear()
    await waiting.sees("mention me and ask again")
    await (await team.says("ann", "@helper and this")).sees("Done too.")
    assert await notices(team) == [waiting.root] and len(team.model.requests) == 5
    assert team.query("SELECT count(*) FROM steps WHERE body LIKE '%open an issue%'") == [(0,)]

    await team.bot.stop()
    later = await team.says("ann", "@helper one more")
    team.model.will("Caught up.")
    await team.bot.start()
    await later.sees("Caught up.")


@pytest.mark.parametrize("platform", ["slack", "matrix", "mattermost"])
@pytest.mark.parametrize("coded", [True, False])
async def test_a_hidden_code_and_not_the_wording_tells_what_was_answered(team, cli, patch, coded):
    if not coded:
        patch("adapters.posts.SETTLED", "")  # As 0.2.0 posted.
    await team.start()
    await cli("backup", "backup.zip")
    team.model.will("Working from home is fine.")
    thread = await team.says("ann", "@helper may I stay in?")
    await thread.sees("from home is fine")
    await team.idle()

    await go_back(team, cli)
    await team.settle()
    assert await notices(team) == ([] if coded else [thread.root])
    assert len(team.model.requests) == 1


async def test_a_wait_ends_and_says_so(team, cli):
    await team.start()
    team.model.will(call("wait", seconds=3600))
    thread = await team.says("ann", "@helper remind me")
    await thread.sees("Waiting until")
    await team.idle()
    await cli("backup", "backup.zip")
    await go_back(team, cli)

    assert (await thread.sees("restored from a backup")).notified == {"ann"}
    assert team.query("SELECT state, waits_until FROM tasks") == [("failed", None)]


async def refused(team):
    status, problem = await team.bot.health()
    return status == 503 and "Slack" in problem


@pytest.mark.parametrize("platform", ["matrix-encrypted"])
async def test_after_losing_the_disk_it_reads_encrypted_rooms_with_the_keys_in_the_backup(
    team, cli, tmp_path
):
    await team.start()
    team.model.will("Hello.", "Still here.")
    thread = await team.says("ann", "@helper hello")
    await thread.sees("Hello.")
    await team.idle()
    await cli("backup", "backup.zip")
    await team.bot.stop()
    shutil.rmtree(tmp_path / "data")

    await go_back(team, cli)
    await thread.reply("ann", "are you there?")
    await thread.sees("Still here.")


async def test_planned_calls_are_asked_about_and_a_standing_permission_does_not_repeat_them(team, cli):
    await team.start(grants={"ops__deploy": {"granted_by": "ada", "runs_without_asking": True}})
    calls = call("ops__lookup", service="api"), call("ops__annotate", service="api", note="hi")
    team.model.will(says("On it.", *calls, call("ops__deploy", service="api")), "All done.")
    with team.ops.holding():
        thread = await team.says("ann", "@helper ship the api")
        await team.ops.started("lookup api")
        await thread.sees("On it.")
        await cli("backup", "backup.zip")
    await thread.sees("All done.")

    await go_back(team, cli)
    for label in ("Annotate", "Deploy"):
        await thread.click(
            "ann", await thread.sees(f"Did this happen? {label}", buttons=DOUBT), "It happened"
        )
    await thread.sees("further than I remember")
    assert await thread.sees("All done.")
    team.model.will(call("ops__deploy", service="api"))
    await thread.reply("ann", "continue")
    await thread.card("Deploy")
    assert team.ops.ledger == ["lookup api", "annotate api", "deploy api"]


async def test_an_approval_that_had_not_started_counts_for_nothing(team, cli):
    await team.start()
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.says("ann", "@helper ship the api")
    await thread.card()
    await team.bot.stop()
    await cli("task", "approve", team.query("SELECT id FROM tasks")[0][0])
    await cli("backup", "backup.zip")
    await team.bot.start()
    await thread.sees("It is live.")

    await go_back(team, cli)
    await thread.sees("Did this happen?", buttons=DOUBT)
    assert team.ops.ledger == ["deploy api"]


async def test_no_question_subtask_or_schedule_goes_on_and_no_token_comes_back(team, cli):
    triage = {"agent": "helper", "owner": "ada", "prompt": "Triage", "cron": "0 9 1 1 *"}
    await team.start(tables={"schedules": {"triage": triage}})
    team.model.will(call("ask_person", question="Which one?"))
    asking = await team.says("ann", "@helper ship one")
    await asking.sees("Which one?")
    team.model.will(call("delegate", task="Look into it"))
    parent = await team.says("bob", "@helper look into it")
    await team.model.asked()
    await cli("token", "create", "ada")
    await team.bot.stop()
    team.query("UPDATE triggers SET due_at = 1")
    await cli("backup", "backup.zip")

    await go_back(team, cli)
    for thread in (asking, parent):
        await thread.sees("further than I remember")
    await team.settle()
    assert team.query("SELECT state FROM tasks") == [("failed",)] * 3
    assert len(team.model.requests) == 3 and not team.query("SELECT 1 FROM credentials")


async def test_files_and_keys_come_back_private_and_what_they_replace_is_kept(team, cli, tmp_path):
    await team.start()
    team.model.will("Read it.")
    await (await team.says("ann", "@helper read this", files={"plan.txt": b"first"})).sees("Read it.")
    await cli("keys", "set", "default", stdin=team.bot.config["models"]["default"]["api_key"] + "-own")
    data = tmp_path / "data"
    [plan] = data.glob("tasks/*/inbox/plan.txt")
    plan.with_name("link").symlink_to(team.bot.path)
    await cli("backup", "backup.zip")
    plan.write_text("second")
    assert stat.S_IMODE((tmp_path / "backup.zip").stat().st_mode) == 0o600
    assert "exists" in (await cli.run("backup", "backup.zip")).err
    assert "stop it" in (await cli.run("restore", "backup.zip")).err

    await team.bot.stop()
    told = await cli("restore", "backup.zip")
    [aside] = data.glob("replaced-*")
    assert str(aside) in told and (aside / "threadwork.db").exists()
    assert (aside / plan.relative_to(data)).read_text() == "second" and plan.read_text() == "first"
    assert not plan.with_name("link").exists()
    for name in ("master.key", "accounts/mattermost/helper/callback.key"):
        assert (data / name).read_bytes() == (aside / name).read_bytes()
    restored = [path for path in data.rglob("*") if aside not in path.parents and path.name != "lock"]
    assert not [path for path in restored if path.stat().st_mode & 0o077]


async def test_a_bad_backup_replaces_nothing(team, cli, tmp_path):
    team.configure()
    assert "nothing to back up" in (await cli.run("backup")).err
    await cli("task", "list")
    whole = (tmp_path / await cli("backup")).read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[: len(whole) // 2])
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as other:
        other.writestr("threadwork.db", "")
    team.query("INSERT INTO migrations VALUES ('99_later', 0)")
    await cli("backup", "newer.zip")
    before = (tmp_path / "data" / "threadwork.db").read_bytes()

    problems = {
        "cut": "is damaged",
        "other": "not made by",
        "newer": "newer Threadwork",
        "no": "No such file",
    }
    for name, problem in problems.items():
        ran = await cli.run("restore", f"{name}.zip")
        assert ran.code == 1 and problem in ran.err
    team.bot.configure({"workspace": "another"})
    assert "workspace default" in (await cli.run("restore", "newer.zip")).err
    assert (tmp_path / "data" / "threadwork.db").read_bytes() == before
    assert {path.name for path in (tmp_path / "data").iterdir()} == {"lock", "threadwork.db"}


@pytest.mark.parametrize("command", [("after-restore",), ("restore", "backup.zip")], ids=lambda c: c[0])
async def test_postgresql_is_restored_with_its_own_tools_and_then_made_safe(
    team, cli, postgres_server, tmp_path, command
):
    async def run(name, *words):
        assert not await (await asyncio.create_subprocess_exec(program(name), *words, cwd=tmp_path)).wait()

    with postgres_server.database() as database:
        await team.start(tables={"storage": {"url": database.url}})
        team.model.will(call("ops__deploy", service="api"), "It is live.")
        thread = await team.says("ann", "@helper ship the api")
        card = await thread.card()
        await run("pg_dump", "--format=custom", "--file=dump", database.url)
        assert "pg_dump" in (await cli.run("backup", "backup.zip")).err
        await thread.click("ann", card, "Approve")
        await thread.sees("It is live.")
        assert "Stop every bot process" in (await cli.run(*command)).err
        await team.bot.stop()

    with Database(postgres_server.url("postgres")) as admin:
        admin.query(f"CREATE DATABASE {(name := command[0].replace('-', '_'))}")
    team.bot.configure({"storage": {"url": postgres_server.url(name)}})
    await run("pg_restore", "--dbname", postgres_server.url(name), "dump")
    missed = await team.says("ann", "@helper ship the db")
    await cli(*command)
    await team.bot.start()
    await thread.sees("Did this happen?", buttons=DOUBT)
    await missed.sees("ask again")
    assert team.ops.ledger == ["deploy api"]
    await team.bot.stop()


@pytest.mark.parametrize("platform", ["slack", "matrix"])
async def test_a_card_posted_since_the_backup_cannot_approve_a_later_call(team, cli):
    await team.start()
    team.model.will("Hello.", call("ops__deploy", service="api"), call("ops__deploy", service="db"), "Done.")
    thread = await team.says("ann", "@helper hello")
    await thread.sees("Hello.")
    await team.idle()
    await cli("backup", "backup.zip")
    await thread.reply("ann", "ship the api")
    forgotten = await thread.card("service: api")

    await go_back(team, cli)
    await thread.reply("ann", "ship the db")
    await thread.card("service: db")
    await thread.click("ann", forgotten, "Approve")
    await team.settle()
    assert not team.ops.ledger
    await thread.reply("ann", "approve")
    await thread.sees("Done.")


@pytest.mark.parametrize("made_by", ["this release", "0.2.0"])
async def test_an_approvers_copy_of_a_card_is_closed_whatever_their_name(team, cli, made_by):
    await team.start(approvers=["peter"], tables={"people": {"peter": team.linking("bob")["people"]["bob"]}})
    team.model.will(call("ops__deploy", service="api"))
    thread = await team.says("ann", "@helper ship the api")
    await team.gets_dm("bob", "Proposal")
    await team.idle()
    await team.bot.stop()
    kinds = team.query("SELECT key, kind, about FROM outbox ORDER BY key")
    if made_by == "0.2.0":
        for undoing in ("INDEX outbox_about", "INDEX outbox_loose"):
            team.query(f"DROP {undoing}")
        for column in ("kind", "about"):
            team.query(f"ALTER TABLE outbox DROP COLUMN {column}")
        team.query("DELETE FROM migrations WHERE name = '12_outbox_kinds'")
    await cli("backup", "backup.zip")

    await cli("restore", "backup.zip")
    assert team.query("SELECT key, kind, about FROM outbox ORDER BY key") == kinds
    await come_back(team)
    await thread.sees("Did this happen?")
    await team.idle()
    [copy] = [post for post in await team.chat.dms("bob") if "Proposal" in post.text]
    assert not copy.buttons
