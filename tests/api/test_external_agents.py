import asyncio
import os
import sys
from pathlib import Path

import pytest

from tests.api.client import AGENT_TOKEN, Api, as_person, claimed
from tests.waiting import until

HARNESS = Path(__file__).parents[2] / "docs" / "examples" / "harness.py"


@pytest.fixture
async def external(team):
    return await team.start(token=AGENT_TOKEN)


async def test_the_example_harness_works_through_a_card_and_a_kill(real_team):
    team = await real_team.start(token=AGENT_TOKEN)
    harness = await asyncio.create_subprocess_exec(
        sys.executable, HARNESS, team.bot.url, "helper", env=os.environ | {"AGENT_TOKEN": AGENT_TOKEN}
    )
    try:
        thread = await team.dms("ann", 'run ops__lookup {"service": "api"}')
        await thread.sees("The tool said: api runs version 41", "Finished")
        await thread.reply("ann", 'run ops__deploy {"service": "api"}')
        card = await thread.card("Running")
        await team.bot.kill()
        await team.bot.start()
        await thread.click("ann", card, "Approve")
        await thread.sees("The tool said: api is deployed")
    finally:
        harness.kill()
        await harness.wait()
    assert team.ops.ledger == ["lookup api", "deploy api"]
    assert not team.model.requests and "Traceback" not in team.bot.log


async def test_a_claim_waits_for_work_and_brings_what_a_model_would_get(external):
    assert await claimed(external, wait=0) is None
    claiming = asyncio.create_task(claimed(external))
    thread = await external.dms("ann", "what is live?")
    held = await claiming

    assert "You are @helper" in held.claim["system"]
    assert "ops__deploy" in [tool["name"] for tool in held.claim["tools"]]
    assert "what is live?" in held.claim["conversation"][0]["text"]
    assert await claimed(external, wait=0) is None
    await held.send("step", id="1", text="Having a look.")
    await thread.sees("Having a look.", buttons={"Stop"})
    assert (await held.send("finish", text="Version 41."))["ending"] == "finished"
    await thread.sees("Version 41.", "Finished")
    assert await held.is_dead()
    (agent,) = await (await as_person(external, "ann")).ok("GET", "agents")
    assert agent["last_poll"] and agent["model"] is None


async def test_it_cannot_skip_the_gate_approve_or_use_its_token_while_a_proposal_waits(external):
    thread = await external.dms("ann", "ship it")
    held = await claimed(external)
    turn = await held.call("a", "use_tool", name="ops__deploy", arguments={"service": "api"})
    card = await thread.card()
    assert turn["state"] == "waiting" and await held.is_dead()
    assert await claimed(external, wait=0) is None

    (waiting,) = await (await as_person(external, "ann")).ok("GET", "waiting")
    for caller in (held, Api(external, AGENT_TOKEN)):
        path = f"/api/tasks/{waiting['task']}/cards/{waiting['number']}"
        assert (await caller.request("POST", path, {"verdict": "approve"}))[0] == 401
    assert external.ops.ledger == []

    await thread.click("ann", card, "Approve")
    again = await claimed(external)
    assert again.claim["conversation"][-1]["results"][0]["text"] == "api is deployed"
    assert await held.is_dead()
    assert (await again.call("a", "ops__deploy", service="api"))["result"]["text"] == "api is deployed"
    assert (await again.call("b", "ops__deploy", service="api"))["state"] == "waiting"
    assert external.ops.ledger == ["deploy api"]


async def test_it_cannot_read_another_task_or_claim_for_another_agent(team):
    await team.start(
        agents=("helper", "scout"), token=AGENT_TOKEN, tables={"agents": {"scout": {"token": "scout-token"}}}
    )
    await team.dms("ann", "the launch is on Friday")
    first = await claimed(team)
    await first.send("finish", text="Friday it is.")
    await team.dms("ann", "something else")
    held = await claimed(team)

    assert "Friday" not in str(held.claim)
    assert (await held.request("GET", f"/api/tasks/{first.claim['task']}"))[0] == 401
    for tool, arguments in [
        ("my_tasks", {}),
        ("use_tool", {"name": "search_tasks", "arguments": {"words": "Friday"}}),
    ]:
        body = {"id": "a", "seen": held.seen, "tool": tool, "arguments": arguments}
        assert (await held.request("POST", "/api/harness/tool", body))[0] == 403
    assert (await Api(team, AGENT_TOKEN).request("POST", "/api/agents/scout/claim"))[0] == 401


async def test_a_retry_repeats_nothing(external):
    await external.dms("ann", "note it")
    held = await claimed(external)
    call = {"id": "a", "tool": "ops__annotate", "arguments": {"service": "api", "note": "hi"}}
    with external.ops.holding():
        for _ in range(2):
            assert (await held.send("tool", **call, wait=0.05))["state"] == "busy"
    for _ in range(2):
        assert (await held.send("tool", **call))["result"] == {"call": "a", "text": "noted", "failed": False}
        await held.send("spend", id="a", input_tokens=100, dollars=0.25)
    status, answer = await held.request(
        "POST", "/api/harness/tool", call | {"seen": held.seen, "arguments": {}}
    )

    assert status == 409 and "Give each call its own" in answer["error"]
    assert external.ops.ledger == ["annotate api"]
    assert external.query("SELECT cost, tokens, own_key FROM spend") == [(250_000, 100, 1)]


@pytest.mark.parametrize(
    ("what", "body"),
    [
        ("tool", {"id": "a", "tool": "ops__annotate", "arguments": {"service": "api", "note": "hi"}}),
        ("finish", {"text": "Noted on the api."}),
        ("renew", {"wait": 20}),
    ],
)
async def test_a_correction_reaches_it_before_it_acts(external, what, body):
    thread = await external.dms("ann", "note it on the api")
    held = await claimed(external)
    await external.heard(await thread.reply("ann", "no, the worker"))

    turn = await held.send(what, **body)
    assert turn["state"] == "corrected" and "no, the worker" in turn["conversation"][-1]["text"]
    assert (await held.send("finish", text="The worker, then."))["ending"] == "finished"
    assert external.ops.ledger == []


async def test_a_stop_ends_its_long_poll(external):
    thread = await external.dms("ann", "think hard")
    held = await claimed(external)
    (before,) = external.query("SELECT until FROM leases")
    polling = asyncio.create_task(held.send("renew", wait=60))
    await until(lambda: external.query("SELECT until FROM leases") != [before], "the poll to begin")
    await thread.reply("ann", "stop")

    assert (await asyncio.wait_for(polling, 10))["ending"] == "stopped"
    await thread.sees("Stopped by Ann")
    assert await held.is_dead()


async def test_a_lease_lasts_while_it_is_renewed_and_then_passes_on(external):
    await external.dms("ann", "take your time")
    held = await claimed(external, lease_seconds=1)
    turn, rival = await asyncio.gather(held.send("renew", wait=1.5), claimed(external, wait=1.5))
    assert turn["state"] == "go on" and rival is None

    heir = await claimed(external)
    assert heir.claim["task"] == held.claim["task"] and await held.is_dead()


@pytest.mark.parametrize(
    ("settings", "what", "body", "ending", "told"),
    [
        ({"max_cost": 1}, "spend", {"id": "a", "dollars": 2}, "out_of_budget", "spent its budget"),
        ({"timeout_seconds": 0.3}, "renew", {"wait": 20}, "stopped", "time limit"),
        ({}, "finish", {"text": "No GPU.", "failed": True}, "failed", "gave up: No GPU."),
    ],
)
async def test_limits_and_failures_end_the_run_in_words(team, settings, what, body, ending, told):
    await team.start(token=AGENT_TOKEN, **settings)
    thread = await team.dms("ann", "go")
    held = await claimed(team, lease_seconds=2)
    assert (await held.send(what, **body))["ending"] == ending
    await thread.sees(told)
