"""Each fault ends in recovery, or in a message that names its cause."""

import asyncio
import sqlite3
import sys
from contextlib import closing

import psutil
import pytest

from tests.bots import Process
from tests.clocks import HOUR, move_the_clock
from tests.ops import free_port
from tests.stand_ins.model import Reply, call
from tests.tools_outside.processes import running, unique_seconds
from tests.waiting import until

EVERYWHERE = pytest.mark.parametrize("platform", ["slack", "matrix", "mattermost"])


async def answers(thread, text):
    return [post for post in await thread.posts() if text in post.text]


@EVERYWHERE
async def test_a_full_disk_loses_neither_a_result_nor_a_message(real_team):
    team = await real_team.start(provider="openai")
    team.model.will(call("ops__deploy", service="api"))
    team.model.answer = lambda request: Reply("It is live." if request.results else "Hello, Bob.")
    thread = await team.says("ann", "@helper ship the api")
    process = psutil.Process(team.bot.process.pid)
    _, unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
    with team.ops.holding():
        await thread.click("ann", await thread.card(), "Approve")
        await team.ops.started("deploy api")
        # The database is past this size already, so the kernel refuses its writes. The log is not.
        process.rlimit(psutil.RLIMIT_FSIZE, (100_000, unlimited))
        greeting = await team.says("bob", "@helper hello")
    await until(lambda: "disk I/O error. Trying again." in team.bot.log, lambda: team.bot.log, seconds=60)
    process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))

    await thread.sees("It is live.", "Finished", seconds=90)
    await greeting.sees("Hello, Bob.", "Finished", seconds=90)
    await team.idle()
    assert team.ops.ledger == ["deploy api"] and not await answers(thread, "Did this happen?")
    assert len(await answers(thread, "It is live.")) == len(await greeting.posts()) == 1


@EVERYWHERE
async def test_a_locked_database_delays_everything_and_loses_nothing(team, caplog):
    await team.start()
    thread = await team.says("ann", "@helper hello")
    request = await team.model.asked()
    team.model.will("Second answer.")
    with closing(sqlite3.connect(team.bot.folder / "data" / "threadwork.db", timeout=0)) as other:

        def locked():
            try:
                return other.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return None

        await until(locked)
        second = await team.says("bob", "@helper and me")
        request.reply("First answer.")
        await until(lambda: caplog.text.count("database is locked") > 1, seconds=60)

    await thread.sees("First answer.", "Finished", seconds=90)
    await second.sees("Second answer.", "Finished", seconds=90)
    await team.idle()
    assert len(await thread.posts()) == len(await second.posts()) == 1


@EVERYWHERE
async def test_a_revoked_token_shows_in_health_and_a_new_one_delivers_the_answer(team, platform):
    await team.start()
    chat, thread = team.chat, await team.says("ann", "@helper hello")
    request = await team.model.asked()
    if platform == "slack":
        chat.workspace.apps["helper"].bot_token += "-new"
        fresh = {"bot_token": chat.workspace.apps["helper"].bot_token}
    elif platform == "matrix":
        await chat.users["helper"].request("POST", "/logout", {})
        await chat.users["helper"].sign_in_again()
        fresh = {"access_token": chat.users["helper"].token}
    else:
        fresh = {"token": chat.site.add_token(chat.site.tokens.pop(chat.account("helper")["token"]))}
        chat.site.sockets.drop(forget=True)
    request.reply("The answer.")

    async def health_names_the_token():
        status, reason = await team.bot.health()
        return status == 503 and "token" in reason

    await until(health_names_the_token)
    await team.restart(**{platform: fresh})
    await thread.sees("The answer.", "Finished")
    await team.idle()
    assert len(await thread.posts()) == len(team.model.requests) == 1


async def test_a_second_copy_on_the_same_data_is_turned_away(team):
    await team.start()
    thread = await team.says("ann", "@helper hello")
    request = await team.model.asked()
    copy = Process(team.bot.folder)
    copy.path = team.bot.folder / "copy.toml"
    copy.configure(team.bot.config, {"server": {"listen": f"127.0.0.1:{free_port()}"}})
    await copy.launch()
    try:
        assert await asyncio.wait_for(copy.process.wait(), 90) == 2
    finally:
        await copy.kill()

    assert "another bot or workspace is using" in " ".join(copy.log.split())
    request.reply("The answer.")
    await thread.sees("The answer.", "Finished")
    assert len(team.model.requests) == 1


@pytest.mark.parametrize("jump", [-30 * HOUR, 30 * HOUR])
async def test_a_jump_of_the_clock_spends_no_limit_and_voids_no_card(team, monkeypatch, jump):
    await team.start(cooldown_seconds=1)
    thread = await team.says("ann", "@helper ship the api")
    request = await team.model.asked()
    move_the_clock(monkeypatch.setattr, jump)
    request.reply(call("ops__deploy", service="api"))
    await thread.card()
    move_the_clock(monkeypatch.setattr, jump)
    team.model.will("It is live.", "You are welcome.")
    await thread.reply("ann", "approve")
    await thread.sees("It is live.", "Finished")
    await thread.reply("ann", "anything else?")

    await thread.sees("You are welcome.", "Finished")
    assert team.ops.ledger == ["deploy api"]


async def test_work_goes_on_after_a_restart_with_the_clock_set_back(team, monkeypatch):
    await team.start()
    thread = await team.says("ann", "@helper hello")
    await team.model.asked()
    await team.bot.stop()
    move_the_clock(monkeypatch.setattr, -HOUR)
    team.model.will("The answer.")
    await team.bot.start()

    await thread.sees("The answer.", "Finished")


async def test_a_program_dies_with_a_bot_that_is_killed_while_starting_it():
    seconds = unique_seconds()
    script = f"""if True:
        import asyncio, os, psutil, uvloop
        from skills import processes

        async def main():
            starting = asyncio.create_task(processes.run(["/bin/sleep", "{seconds}"], {{}}, None, seconds=9))
            while len(psutil.Process().children()) < 2 and not starting.done():
                await asyncio.sleep(0)
            os.kill(os.getpid(), 9)

        uvloop.run(main())"""
    assert await (await asyncio.create_subprocess_exec(sys.executable, "-c", script)).wait() == -9

    await until(lambda: not running(seconds), "the program to be gone")


async def test_a_model_that_stays_down_ends_in_a_failure_that_continue_gets_past(team):
    await team.start()
    team.model.answer = lambda request: Reply("overloaded", status=503, headers={"Retry-After": "0.01"})
    thread = await team.says("ann", "@helper hello")
    await thread.sees("Failed", "Reply “continue” to try again", seconds=60)
    team.model.will("Back again.")
    await thread.reply("ann", "continue")

    await thread.sees("Back again.", "Finished")


async def test_a_rate_limited_answer_waits_its_turn_and_comes_once(team):
    await team.start()
    server = team.chat.server
    server.failing["create_post"] = 429
    team.model.will("The answer.")
    thread = await team.says("ann", "@helper hello")
    await until(lambda: server.requests["create_post"] > 1)
    server.failing.clear()

    await thread.sees("The answer.", "Finished")
    await team.idle()
    assert len(await thread.posts()) == 1 and server.requests["create_post"] < 10


async def test_a_reaction_whose_receipt_is_lost_is_still_taken_off(team):
    await team.start()
    server = team.chat.server

    def fail_once_it_is_stored(action, post):
        if action == "react":
            server.on_write.clear()
            server.refusing_writes = True
            raise ConnectionResetError

    server.on_write.append(fail_once_it_is_stored)
    thread = await team.says("ann", "@helper hello")
    await thread.marked("👀")
    (await team.model.asked()).reply("The answer.")
    await until(lambda: team.query("SELECT 1 FROM tasks WHERE state = 'finished'"))
    server.refusing_writes = False

    await thread.marked("🏁")
