import re
import time

import pytest

from bot.core.config.load import load
from bot.core.workspace import opened
from bot.operations import keys
from bot.operations.caller import Caller
from gate.roles import OPERATOR
from tests import samples
from tests.stand_ins.model import KEY, call, says
from tests.waiting import until

A_DOLLAR_A_CALL = {"models": {"default": {"prices": {"input": 10_000, "output": 0}}}}


def busy(request):
    wrapping_up = "tool_choice" in request.body
    return (
        says("I wrote some files.")
        if wrapping_up
        else says(call("write_file", path=f"{len(request.turns)}", content=""))
    )


async def test_the_call_limit_ends_in_a_wrap_up_and_continue_resumes(team):
    await team.start(max_steps=2)
    team.model.answer = busy
    thread = await team.says("ann", "@helper write")
    ending = await thread.sees(
        "limit of 2 tool calls", "I wrote some files.", "Write 1", "Write 3", "continue"
    )
    assert ending.notified == {"ann"}

    team.model.will("All written.")
    await thread.reply("ann", "continue")
    await thread.sees("All written.", "Finished")


async def test_the_limit_holds_inside_one_turn_of_many_calls(team):
    await team.start(max_steps=2)
    team.model.will(says(*(call("ops__lookup", service=str(n)) for n in range(5))), says(status=403))

    await (await team.says("ann", "@helper look")).sees("limit of 2", "Nothing was changed.", "Left undone")
    assert len(team.ops.ledger) == 2


async def test_auto_continue_rolls_into_further_runs(team):
    await team.start(max_steps=2, auto_continue=1)
    team.model.answer = busy

    await (await team.says("ann", "@helper write")).sees("limit of 2", "Write 7")
    assert len(team.model.requests) == 5


async def test_the_time_limit_cuts_the_model_short(team):
    await team.start(timeout_seconds=1)
    thread = await team.says("ann", "@helper think")
    request = await team.model.asked()

    await thread.sees("time limit of 1 s", "Nothing was changed.")
    assert request.closed


async def test_waiting_on_people_is_not_working_time(team):
    await team.start(timeout_seconds=30)
    team.model.will(call("ops__deploy", service="api"))
    thread = await team.says("ann", "@helper ship")
    card = await thread.card()
    await team.bot.stop()
    team.query("UPDATE steps SET body = json_set(body, '$.at', json_extract(body, '$.at') - 90000000)")
    team.query("UPDATE tasks SET wake_at = wake_at - 90000000")
    await team.bot.start()

    assert (await thread.sees("waited a day")).notified == {"ann"}
    await team.idle()
    assert team.query("SELECT wake_at FROM tasks") == [(None,)]
    await thread.click("ann", card, "Approve")
    await thread.sees("Working · 25 h")
    (await team.model.asked()).reply("It is live.")
    assert (await thread.sees("It is live.", "Finished")).notified == {"ann"}


async def test_the_same_failing_call_ends_the_run(team):
    await team.start()
    team.model.will(*[call("ops__lookup", service="nothing")] * 3, "There is no such service.")

    await (await team.says("ann", "@helper look")).sees("same call kept failing", "no such service")


async def test_replies_inside_the_cooldown_are_merged_into_one_run(team):
    await team.start(cooldown_seconds=3)
    times = []
    team.model.answer = lambda request: times.append(time.monotonic()) or says(f"Answer {len(times)}.")
    began = time.monotonic()
    thread = await team.says("ann", "@helper one")
    await until(lambda: times)
    await thread.reply("ann", "two")
    await thread.reply("bob", "three")

    await thread.sees("Answer 2.")
    assert times[1] - began >= 3
    assert "two" in team.model.requests[1].news and "three" in team.model.requests[1].news


async def test_a_reply_that_comes_too_late_is_read_by_the_next_run(team):
    await team.start()
    thread = await team.says("ann", "@helper one")
    request = await team.model.asked()
    await team.heard(await thread.reply("ann", "two"))
    team.model.will("Second.")
    request.reply("First.")

    await thread.sees("Second.", "Finished")
    await team.idle()
    assert [post.text.split(".")[0] for post in await thread.posts()] == ["First", "Second"]


async def test_thanks_needs_no_reply(team):
    await team.start()
    team.model.will("It is 41.", "NO_REPLY")
    thread = await team.says("ann", "@helper what is live?")
    await thread.sees("It is 41.", "Finished")
    await thread.reply("ann", "thanks!")
    await team.settle()

    assert len(team.model.requests) == 2 and len(await thread.posts()) == 1

    team.model.will("NO_REPLY")
    await thread.reply("ann", "@helper continue")
    await thread.sees("Nothing was changed.", "Finished")


async def test_thread_replies_can_be_narrowed_to_mentions(team):
    await team.start(thread_replies="mention")
    team.model.will("It is 41.", "It was 40.")
    thread = await team.says("ann", "@helper what is live?")
    await thread.sees("It is 41.", "Finished")
    await thread.reply("bob", "seems old")
    await team.settle()
    assert len(team.model.requests) == 1

    await thread.reply("bob", "@helper and before?")
    await thread.sees("It was 40.")
    assert "seems old" in team.model.requests[1].news


async def test_a_run_stops_at_its_budget_with_no_further_model_call(team):
    await team.start(max_cost=1.5, tables=A_DOLLAR_A_CALL)
    team.model.answer = busy

    await (await team.says("ann", "@helper write")).sees("spent its budget", "Write 1", "Out of budget")
    assert len(team.model.requests) == 2


async def test_the_monthly_cap_holds_the_shared_key_and_not_the_workspaces_own(team):
    await team.start(tables=A_DOLLAR_A_CALL | {"limits": {"monthly_cost": 1}})
    team.model.will("One.", "Two.")
    await (await team.says("ann", "@helper one")).sees("One.")
    thread = await team.says("ann", "@helper two")
    await thread.sees("month's budget is spent")
    await thread.marked("💸")

    own = f"{KEY}-our-own-wxyz"
    async with opened(load(team.bot.path)) as workspace:
        await keys.set_key(Caller(workspace, OPERATOR, "cli"), "default", f" {own}\n")
        assert await keys.list_keys(Caller(workspace, OPERATOR, "cli")) == [keys.Key("default", "wxyz", True)]
    await thread.reply("ann", "continue")
    await thread.sees("Two.")
    assert team.query("SELECT own_key, cost FROM spend ORDER BY own_key") == [(0, 1_000_000), (1, 1_000_000)]
    assert own not in repr(team.query("SELECT * FROM notes") + team.query("SELECT * FROM audit"))
    assert team.audit() == [("set key", "cli")]


async def test_an_admin_pauses_an_agent_and_nothing_is_lost(team):
    await team.start()
    await (await team.dms("bob", "pause")).sees("Only an admin")
    await team.dms("ada", "pause")
    await team.gets_dm("ada", "Paused.")
    thread = await team.says("ann", "@helper hello")
    await thread.sees("paused me")
    await team.restart()
    assert not team.model.requests

    team.model.will("Hello.")
    await team.dms("ada", "resume")
    await thread.sees("Hello.")


@pytest.mark.parametrize(
    ("limit", "text", "refusal"),
    [
        ({"message_characters": 50}, "x" * 60, "limit of 50 characters"),
        ({"tasks_per_minute": 1}, "b", "in a minute"),
    ],
)
async def test_input_past_a_limit_is_refused_and_others_go_on(team, limit, text, refusal):
    await team.start(tables={"limits": limit})
    team.model.answer = lambda request: says("Done.")
    await (await team.says("ann", "@helper a")).sees("Done.")
    await (await team.says("ann", f"@helper {text}")).sees(refusal)

    await (await team.says("bob", "@helper c")).sees("Done.")
    assert len(team.model.requests) == 2


async def test_an_attachment_past_the_limit_is_named_in_the_answer(team):
    await team.start(tables={"limits": {"attachment_megabytes": 0.001}})
    team.model.will("I have no file.")

    await (await team.dms("ann", "read it", files={"big.log": bytes(2000)})).sees("big.log", "was not saved")


async def test_a_large_result_goes_to_a_file_that_the_agent_can_page(team):
    await team.start()
    team.model.will(call("ops__lookup", service="x" * 100_000))
    await team.says("ann", "@helper look")
    request = await team.model.asked()
    assert len(request.results[0]) < 30_000
    request.reply(call("search_files", text="runs version", path="results"))

    assert "runs version 41" in (await team.model.asked()).results[0]


async def test_an_answer_to_a_question_needs_no_mention(team):
    await team.start(thread_replies="mention")
    team.model.will(call("ask_person", question="Which service?"), "The api is fine.")
    thread = await team.says("ann", "@helper check it")
    await thread.sees("Which service?")
    await thread.marked("❓")
    await thread.reply("ann", "the api")

    await thread.sees("The api is fine.")


async def test_a_third_tag_with_no_reply_in_between_is_refused(team):
    await team.start()
    team.model.will(*(call("tag_person", name="bob", message=f"Look {n}") for n in range(3)), "I told Bob.")
    thread = await team.says("ann", "@helper get hold of bob")
    await thread.sees("I told Bob.")
    await team.idle()

    assert "Nobody has replied" in team.model.requests[-1].results[0]
    assert sum("bob" in post.notified for post in await thread.posts()) == 2


async def test_developer_mode_shows_tool_names_and_arguments(team):
    await team.start(developer_mode=True)
    team.model.will(call("ops__lookup", service="api"), "It is 41.")
    thread = await team.says("ann", "@helper what is live?")

    steps = await thread.unfold(await thread.sees("It is 41.", "Finished"))
    assert "lookup" in steps and '"service": "api"' in steps


@pytest.mark.parametrize("platform", ["matrix"])
async def test_a_direct_reply_to_the_agent_needs_no_mention(team):
    await team.start(thread_replies="mention")
    team.model.will("It is 41.", "It was 40.")
    thread = await team.says("ann", "@helper what is live?")
    answer = await thread.sees("It is 41.", "Finished")
    await team.idle()

    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": answer.id}}}
    await team.chat.users["ann"].send(team.room, {"msgtype": "m.text", "body": "and before?"} | reply)

    await thread.sees("It was 40.")


async def test_the_first_answer_to_the_team_is_the_answer(team):
    await team.start()
    team.model.will(call("ask_person", question="Who owns it?", team=True))
    thread = await team.says("ann", "@helper find the owner")
    await thread.sees("Who owns it?", "the first reply counts")
    await team.bot.stop()
    await thread.reply("bob", "billing does")
    await thread.reply("ada", "no idea")
    await team.bot.start()

    [result] = (await team.model.asked()).results

    assert "billing does" in result and "no idea" not in result
    await thread.sees("Answered by Bob")


async def test_a_mention_brings_the_last_twenty_messages_and_a_tool_reads_the_rest(team):
    await team.start()
    for number in range(23):
        await team.says("bob", f"line {number}.")
    team.model.will(says("Reading.", call("read_thread", where="room"), call("list_files")))

    thread = await team.says("ann", "@helper sum up", files={"a.pdf": samples.pdf("Terms")})

    await thread.sees("Reading.", "Read the room · List files")
    first, second = team.model.requests[0], await team.model.asked()
    assert re.findall(r'"from": "Bob", "at": "[^"]+", "text": "line (\d+)', first.heard) == [
        str(n) for n in range(3, 23)
    ]
    assert first.turns[0]["media"] == ["application/pdf"]
    assert "line 0." in second.results[0]
