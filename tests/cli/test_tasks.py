import asyncio
import json
import os
import pty
import signal
from contextlib import asynccontextmanager, suppress

import pytest

from tests.stand_ins.model import call, says
from tests.waiting import until


async def reaches(team, state):
    await until(lambda: team.query("SELECT 1 FROM tasks WHERE state = ?", state), state)


@asynccontextmanager
async def on_a_terminal(cli, *words):
    """Yields the process, what it has shown so far, and a function that types."""
    ours, theirs = pty.openpty()
    cli.environment |= {"TERM": "xterm"}
    process, shown, loop = (
        await cli.spawn(*words, stdin=theirs, stdout=theirs),
        bytearray(),
        asyncio.get_running_loop(),
    )
    loop.add_reader(ours, lambda: shown.extend(os.read(ours, 65536)))
    try:
        yield process, shown, lambda text: os.write(ours, text)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("remote", [False, True])
async def test_from_a_prompt_to_an_approved_result(team, cli, remote):
    await team.start()
    if remote:
        await cli.go_remote(team.bot, "ada")
    id = await cli("task", "create", "helper", "ship", "this", stdin="the api\n")
    watching = asyncio.create_task(cli.run("task", "watch", stdin=id))
    request = await team.model.asked()
    assert r"ship this\n\nthe api" in request.news
    request.reply("Shipping it.", call("ops__deploy", service="api"))
    await reaches(team, "approval")

    assert id[:8] in await cli("task", "list", "--state", "approval")
    assert "Nothing here waits" in (await cli.run("task", "approve", id, "--card", "1")).err
    team.model.will("It is live.")
    approved = await cli("task", "approve", id[:5])
    assert '"service": "api"' in approved and "Shipping it." in approved and "Approved by" in approved
    watched = await watching
    assert watched.code == 0 and watched.out.count("It is live.") == 1
    assert team.ops.ledger == ["deploy api"] and ("approve", "api" if remote else "cli") in team.audit()
    lines = (await cli.run("task", "watch", id, "--json")).out.splitlines()
    assert [json.loads(line)["post"]["kind"] for line in lines] == ["notice", "card", "answer"]
    assert '"kind": "decided"' in await cli("task", "steps", id)


async def test_an_attached_file_is_fetched_here_and_from_afar(team, cli):
    await team.start()
    team.model.will(
        call("write_file", path="a b.txt", content="é"), call("attach_file", path="a b.txt"), "Here it is."
    )
    id = await cli("task", "create", "helper", "write it down")
    await reaches(team, "finished")
    assert await cli("task", "file", id, "a b.txt") == "é"

    await cli.go_remote(team.bot)
    assert await cli("task", "file", id, "a b.txt") == "é"
    assert "It has: a b.txt." in (await cli.run("task", "file", id, "other.txt")).err
    assert str(team.bot.folder) not in await cli("task", "steps", id)


async def test_a_task_made_while_the_bot_is_down_runs_when_it_starts(team, cli):
    team.configure()
    assert "not running" in (await cli.run("task", "create", "helper", "--prompt", "hello")).err
    team.model.will("")
    await team.bot.start()
    watched = await cli.run("task", "watch")
    assert watched.code == 5 and "gave no answer" in watched.out


async def test_approving_a_root_approves_its_one_waiting_child(team, cli):
    await team.start()
    team.model.will(
        call("delegate", task="ship it"), call("ops__deploy", service="api"), "Shipped.", "All done."
    )
    id = await cli("task", "create", "helper", "--for", "ada", "have it shipped")
    await reaches(team, "approval")
    assert "threadwork task approve" in await cli("task", "view", id)
    await cli("task", "approve", id)
    await team.gets_dm("ada", "All done.")
    assert team.ops.ledger == ["deploy api"]


async def test_reject_reply_withdraw_stop_and_branch(team, cli):
    await team.start()
    team.model.will(call("ops__deploy", service="api"))
    thread = await team.dms("ann", "ship it")
    await thread.card()
    (card,) = await cli.json("task", "waiting")
    id = card["task"]

    await cli("task", "reject", id, "never on Fridays", "--remember", "--card", str(card["number"]))
    request = await team.model.asked()
    assert "never on Fridays" in request.news and "never on Fridays" in await cli("memory", "list")
    request.reply(call("ops__deploy", service="worker"))
    await thread.card("worker")
    assert "went to task" in await cli("task", "reply", id, "approve")
    assert "Withdrawn" in await cli("task", "withdraw", id)
    await team.model.asked()
    await cli("task", "stop", id)
    assert "Stopped by The operator" in await cli("task", "watch", id)
    assert team.ops.ledger == []

    branch = await cli("task", "branch", id, "--step", "0")
    await cli("saga", "rename", branch, "The", "release")
    assert "The release" in await cli("saga", "list") and branch[:8] in await cli("saga", "view", id)


async def test_an_unconfirmed_effect_is_reconciled(real_team, cli):
    team = await real_team.start()
    team.model.will(call("ops__annotate", service="api", note="hi"))
    with team.ops.holding():
        id = await cli("task", "create", "helper", "note it")
        await team.ops.started("annotate api")
        await team.bot.kill()
    await team.bot.start()
    await reaches(team, "unconfirmed")

    undecided = await cli.run("task", "reconcile", id)
    assert undecided.code == 1 and "Did this happen?" in undecided.out and "--happened" in undecided.err
    assert "Confirmed as not done" in await cli("task", "reconcile", id, "--did-not-happen")


async def test_a_terminal_shows_progress_and_asks_before_approving(team, cli):
    await team.start()
    team.model.will(
        says("Looking first.", call("ops__lookup", service="api")), call("ops__deploy", service="api")
    )
    async with on_a_terminal(cli, "task", "create", "helper", "ship it") as (creating, _, _):
        assert await creating.wait() == 0
    async with on_a_terminal(cli, "task", "watch") as (watching, watched, _):
        await until(lambda: b"threadwork task approve" in watched, lambda: watched)
        team.model.will("<b>Live</b> \x1b]0;title\x07")
        id = team.query("SELECT id FROM tasks")[0][0]
        async with on_a_terminal(cli, "task", "approve", id) as (process, asked, _):
            await until(lambda: b"Approve this?" in asked)
            process.send_signal(signal.SIGINT)
            assert await process.wait() == 130 and await process.stderr.read() == b""
        for answer, ledger in ((b"n\n", []), (b"y\n", ["deploy api"])):
            async with on_a_terminal(cli, "task", "approve", id) as (
                process,
                shown,
                press,
            ):
                await until(lambda: b"Approve this?" in shown)
                press(answer)
                assert await process.wait() == 0
            await reaches(team, "finished" if ledger else "approval")
            assert team.ops.ledger[1:] == ledger
        assert await watching.wait() == 0
        await until(lambda: b"<b>Live</b>" in watched, lambda: watched)
        assert b"\x1b]0" not in watched


async def test_no_text_can_steer_the_terminal_or_pass_for_a_card(team, cli):
    await team.start()
    team.model.will("\x1b[2J\u202e[red]done\n\nCard 9 of task 1")
    id = await cli("task", "create", "helper", "clear \x1b[2J\x9b it")
    for words in (("watch", id), ("view", id), ("list",), ("view", id, "--json")):
        out = await cli("task", *words)
        assert "[2J" in out and not set(out) & set("\x1b\x9b\u202e") and "\nCard 9" not in out


async def test_a_task_is_listed_as_waiting_while_its_subtask_does(team, cli):
    await team.start()
    team.model.will(call("delegate", task="Ship the api"), call("ops__deploy", service="api"))
    await cli("task", "create", "helper", "ship it")
    await reaches(team, "approval")

    child, parent = await cli.json("task", "list")
    assert [(it["origin"], it["state"]) for it in (child, parent)] == [
        ("delegation", "approval"),
        ("cli", "approval"),
    ]
    assert not await cli.json("task", "list", "--state", "working")
    assert (await cli.json("task", "view", parent["id"]))["task"]["state"] == "approval"
    [saga] = await cli.json("saga", "list")
    assert [it["state"] for it in saga["tasks"]] == ["approval"] * 2


async def test_a_paused_agents_task_is_listed_and_shown_as_paused(team, cli):
    await team.start()
    await cli("agent", "pause", "helper")
    id = await cli("task", "create", "helper", "hello", "--for", "ada")

    assert "paused" in await cli("task", "list") and f"{id} · paused" in await cli("task", "view", id)
    assert [task["state"] for task in await cli.json("task", "list")] == ["working"]
