import json
import time
from itertools import pairwise

import pytest

from bot.engine.models import calling
from tests import samples
from tests.stand_ins.model import KEY, Call, call, says
from tests.waiting import until

each_api = pytest.mark.parametrize("provider", ["anthropic", "openai", "responses"])


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(calling, "backoff", lambda failures: 0.01)


@each_api
async def test_calls_thoughts_and_costs_make_the_round_trip(team, provider):
    await team.start(
        provider=provider, tables={"models": {"default": {"prices": {"input": 2, "output": 10}}}}
    )
    reads = (call("ops__lookup", service=name) for name in ("api", "wörker"))
    team.model.will(
        says("Looking.", *reads, thought="Both matter.", piece=3), call("list_files"), "Both run 41."
    )
    thread = await team.says("ann", "@helper what is live?")

    assert "Both matter." in await thread.unfold(await thread.sees("Both run 41.", "Finished"))
    assert team.model.requests[1].results == ["api runs version 41", "wörker runs version 41"]
    assert "Both matter." in json.dumps(team.model.requests[1].body)
    assert (
        team.query("SELECT cost FROM tasks") == team.query("SELECT cost FROM spend") == [(3 * (200 + 200),)]
    )


@each_api
async def test_each_request_begins_with_the_one_before_so_that_it_caches(team, provider):
    await team.start(provider=provider)
    team.model.will(
        *(says("Next.", call("ops__lookup", service=f"s{n}"), thought="Hm.") for n in range(3)), "Done."
    )
    await (await team.says("ann", "@helper look")).sees("Done.", "Finished")

    bodies = [request.body for request in team.model.requests]
    history = "input" if provider == "responses" else "messages"
    for earlier, later in pairwise(bodies):
        assert later | {history: later[history][: len(earlier[history])]} == earlier
    assert provider != "anthropic" or bodies[0]["cache_control"] == {"type": "ephemeral"}


@each_api
async def test_the_request_for_hello_is_under_7_kb(team, provider):
    await team.start(provider=provider, mcp=[])
    team.model.will("Hello.")
    await (await team.dms("ann", "hello")).sees("Hello.")

    assert team.model.requests[0].size < 7000
    assert {"read_file", "shell", "web_fetch", "read_skill", "use_tool"} <= set(team.model.requests[0].tools)


@each_api
async def test_an_answer_cut_off_at_max_tokens_goes_on(team, provider):
    await team.start(provider=provider)
    team.model.will(says("First ha", stop="max_tokens"), "lf, second half.")

    await (await team.says("ann", "@helper write")).sees("First half, second half.", "Finished")


async def test_a_paused_turn_is_sent_back_as_it_is(team):
    await team.start()
    team.model.will(says("Searching. ", stop="pause_turn"), "Found it.")

    await (await team.says("ann", "@helper search")).sees("Searching. Found it.", "Finished")
    assert team.model.requests[1].turns[-1]["role"] == "assistant"


@each_api
async def test_a_refusal_is_said_and_runs_no_call(team, provider):
    await team.start(provider=provider)
    team.model.will(says(call("ops__annotate", service="api", note="x"), stop="refusal"), "Hello.")
    thread = await team.says("ann", "@helper do harm")
    await thread.sees("declined this request", "Failed")
    await thread.reply("ann", "say hello then")

    await thread.sees("Hello.")
    assert team.ops.ledger == []


@each_api
async def test_retry_after_is_obeyed_and_a_broken_stream_is_tried_again(team, provider):
    await team.start(provider=provider)
    times = []
    replies = [
        says("Half an ans", cut_off=True),
        says(status=429, headers={"retry-after": "0.3"}),
        says("Whole."),
    ]
    team.model.answer = lambda request: times.append(time.monotonic()) or replies.pop(0)

    assert "Half" not in (await (await team.says("ann", "@helper hi")).sees("Whole.", "Finished")).text
    assert times[2] - times[1] >= 0.3


@each_api
async def test_a_stalled_model_is_given_up_on_and_tried_again(team, provider):
    await team.start(provider=provider, tables={"models": {"default": {"stall_seconds": 0.5}}})
    thread = await team.says("ann", "@helper hi")
    stalled = await team.model.asked()
    team.model.will("Here now.")
    stalled.stream("Well")

    await thread.sees("Here now.", "Finished")
    assert stalled.closed


@each_api
async def test_bad_calls_go_back_to_the_model_as_errors_it_can_fix(team, provider):
    await team.start(provider=provider)
    bad = [
        Call("ops__deploy", '{"service": "ap'),
        call("ops__deploy", service=7),
        call("ops__deplyo", service="a"),
    ]
    team.model.will(says(*bad), "I got it wrong.")
    await (await team.says("ann", "@helper ship")).sees("I got it wrong.")

    garbled, invalid, unknown = team.model.requests[1].results
    assert "not a JSON object" in garbled and "service" in invalid and "did you mean ops__deploy" in unknown
    assert team.audit() == []


@each_api
async def test_a_connection_that_the_server_has_closed_is_no_setback(team, provider, caplog):
    await team.start(provider=provider)
    team.model.will(call("list_files"), says(hang_up=True), "Done.")
    await (await team.says("ann", "@helper look")).sees("Done.", "Finished")

    assert len(team.model.requests) == 3 and "Trying again" not in caplog.text


async def test_the_fallback_takes_over_without_the_other_providers_thoughts(team):
    models = {"default": {"fallback": "spare"}, "spare": team.model.config("anthropic")}
    await team.start(provider="openai", tables={"models": models})
    team.model.will(
        says(call("list_files"), thought="Unsigned."), says(status=503), says(status=503), "From the spare."
    )

    await (await team.says("ann", "@helper hi")).sees("From the spare.")
    assert [request.body["model"] for request in team.model.requests] == [*["gpt-5"] * 3, "claude-sonnet-5-6"]


@each_api
async def test_an_image_that_the_model_refuses_is_left_out(team, provider):
    await team.start(provider=provider)
    team.model.answer = lambda r: (
        says("bad image", status=400) if r.turns[0]["media"] else says("I cannot see it.")
    )
    thread = await team.dms("ann", "look", files={"a.png": samples.picture()})

    await thread.sees("I cannot see it.")
    assert "inbox/a.png cannot be shown" in team.model.requests[-1].heard


@each_api
@pytest.mark.parametrize("told_by", ["its size", "the provider"])
async def test_a_long_task_is_compacted_and_goes_on_with_its_record_whole(team, provider, told_by):
    await team.start(provider=provider)
    team.model.will(call("ops__lookup", service="first"))
    if told_by == "its size":
        team.model.will(says(call("ops__lookup", service="second"), tokens=(120_000, 20)))
    else:
        team.model.will(call("ops__lookup", service="second"), says("prompt is too long", status=400))
    team.model.will("Notes: one is on 41.", "All on 41.")
    await (await team.says("ann", "@helper check them all")).sees("All on 41.", "Finished")

    *_, summing, after = team.model.requests
    assert "first runs version 41" in summing.heard and not summing.tools
    assert "first runs version" not in after.heard
    assert all(
        text in after.heard for text in ("check them all", "Notes: one is on 41.", "second runs version")
    )
    assert team.query("SELECT 1 FROM steps WHERE body LIKE '%first runs version 41%'")


async def test_the_log_stands_in_for_notes_that_the_model_did_not_write(team):
    await team.start()
    team.model.will(call("ops__lookup", service="first"), says(call("list_files"), tokens=(120_000, 20)))
    team.model.will(says(thought="Where to begin", stop="max_tokens"), "All on 41.")
    await (await team.says("ann", "@helper check them all")).sees("All on 41.")

    assert "Result: first runs version 41" in team.model.requests[-1].heard


async def test_a_task_that_stays_too_long_fails_with_advice(team):
    await team.start()
    team.model.will(call("list_files"))
    team.model.answer = lambda request: (
        says("prompt is too long", status=400) if request.tools else says("Notes.")
    )

    await (await team.says("ann", "@helper go")).sees("outgrown", "Failed")


async def test_an_unknown_price_is_unknown_and_never_zero(team):
    await team.start(provider="openai", tables={"models": {"default": {"model": "homegrown"}}})
    team.model.will("Hello.")
    await (await team.says("ann", "@helper hi")).sees("Hello.")

    assert team.query("SELECT cost FROM tasks") == [(None,)]
    assert team.query("SELECT unpriced_tokens FROM spend") == [(120,)]


async def test_no_secret_reaches_a_prompt_a_step_or_the_thread(team):
    await team.start()
    thread = await team.says("ann", f"@helper is {KEY} valid?")
    request = await team.model.asked()
    request.stream(f"Checking {KEY}")
    await thread.sees("Checking [secret]")
    request.reply(".")
    await thread.sees("Finished")

    await until(lambda: team.query("SELECT 1 FROM conclusions"))
    stored = [
        team.query(f"SELECT * FROM {table}") for table in ("steps", "tasks", "outbox", "inbox", "conclusions")
    ]
    assert KEY not in json.dumps([request.body, stored])
