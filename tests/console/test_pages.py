import io
import re

import pytest

from bot.surfaces.console import activity
from tests.console.visitors import Visitor, page_of, shows
from tests.stand_ins.model import call, says


async def titles(visitor, query=""):
    return [row.get_text() for row in (await visitor.get(f"/activity?{query}")).html.select(".row strong")]


@pytest.mark.parametrize("platform", ["console", "slack", "matrix", "mattermost"])
async def test_activity_lists_what_one_can_open_and_filters_it(team):
    await team.start(tables=team.linking("ann", "bob"))
    team.model.will("A heron.", "Private.", "Closed.", call("ops__deploy", service="api"))
    await (await team.says("ann", "@helper name a bird")).sees("A heron.", "Finished")
    await (await team.dms("ann", "100% mine")).sees("Private.")
    await (await team.says("ann", "@helper ours", room=await team.chat.room("ann", "ada"))).sees("Closed.")
    await (await team.says("bob", "@helper ship it")).card()
    ann, bob = [await Visitor.signed_in(team, name) for name in ("ann", "bob")]

    assert await titles(ann) == ["ship it", "ours", "100% mine", "name a bird"]
    assert await titles(bob) == ["ship it", "name a bird"]
    assert await titles(ann, "state=approval") == ["ship it"]
    assert await titles(ann, "q=%25") == ["100% mine"]
    by_origin = [await titles(ann, f"origin={origin}&agent=helper") for origin in ("dm", "console")]
    assert by_origin == ([[], await titles(ann)] if team.chat.platform == "console" else [["100% mine"], []])
    assert await titles(bob, "q=herons") == ["name a bird"]
    assert await titles(bob, "q=private") == await titles(ann, "agent='") == []
    assert "1 waiting on you" in (await bob.get("/activity")).text
    link = (await bob.get(page_of(team, "name a bird"))).html.select_one(".about .button")["href"]
    saga = page_of(team, "ship it").replace("tasks", "sagas")
    assert (await bob.post(f"{saga}/attach", {"task": link})).location == saga
    assert "name a bird" in (await bob.get(saga)).text


async def test_activity_goes_on_to_older_tasks(team, patch):
    patch(activity, "SHOWN", 1)
    await team.start(tables=team.linking("ann"))
    team.model.will("A heron.", "A pike.")
    await (await team.says("ann", "@helper name a bird")).sees("A heron.")
    await (await team.says("ann", "@helper name a fish")).sees("A pike.")
    ann = await Visitor.signed_in(team, "ann")

    older = (await ann.get("/activity")).html.select_one("a.more")["href"]
    assert await titles(ann, older.partition("?")[2]) == ["name a bird"]


async def test_a_task_page_follows_edits_and_deletions_and_traces_every_call(team):
    await team.start()
    team.model.will(says(call("ops__lookup", service="api"), thought="Look first."), "It is 41.", "Noted.")
    thread = await team.says("ann", "@helper what is life?")
    await thread.sees("It is 41.", "Finished")
    slip = await thread.reply("ann", "my password is hunter2")
    await thread.sees("Noted.", "Finished")
    await team.chat.edit("ann", team.room, thread.root, "@helper what is live?")
    await team.chat.delete("ann", team.room, slip)
    await team.settle()
    ann, path = await Visitor.signed_in(team, "ann"), page_of(team, "what is live?")

    page, trace = await shows(ann, path, "was deleted"), await ann.get(f"{path}/trace")
    assert re.search(r"@helper what is live\?.*It is 41\..*was deleted.*Noted\.", page.text)
    assert b"hunter2" not in page.body + trace.body
    assert all(part in trace.text for part in ("Look first.", '"service": "api"', "version 41", "120 tokens"))
    branch = await ann.post(f"{path}/branch", {"step": "0"})
    assert "It is 41." not in (await shows(ann, branch.location, "what is life?")).text
    assert (await ann.post(f"{path}/branch", {"step": "x"})).status == 400


async def test_an_approver_who_cannot_open_the_task_decides_on_its_card_alone(team):
    await team.start(approvers=["bob"])
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.dms("ann", "ship the api")
    await thread.card()
    ann, bob = [await Visitor.signed_in(team, name) for name in ("ann", "bob")]
    path, card = page_of(team, "ship the api"), (await bob.get("/waiting")).html.select_one("[name=card]")

    assert (await bob.get(path)).status == 403
    assert (await bob.post(f"{path}/control", {"control": "stop"})).status == 403
    assert (await ann.post(f"{path}/control", {"control": "approve"})).status == 400
    approval = {"control": "approve", "card": card["value"]}
    assert "This waits for Bob" in (await ann.post(f"{path}/control", approval)).text
    assert (await bob.post(f"{path}/control", approval)).status == 303
    await thread.sees("It is live.")
    assert team.ops.ledger == ["deploy api"]


async def test_a_plan_is_a_graph_and_a_childs_card_shows_on_its_parents_page(team):
    await team.start()
    nodes = [{"id": "build", "task": "deploy it"}, {"id": "tell", "task": "announce", "needs": ["build"]}]
    team.model.will(call("plan", nodes=nodes), call("ops__deploy", service="api"))
    await (await team.says("ann", "@helper release")).card()
    ann = await Visitor.signed_in(team, "ann")
    page = (await ann.get(page_of(team, "release"))).html

    assert [(node["class"][1], node.get("href")) for node in page.select(".node")] == [
        ("working", page_of(team, "deploy it")),
        ("waiting", None),
    ]
    assert page.select_one(".node .sub").get_text() == "waiting for approval · helper"
    assert len(page.select(".plan path")) == 1
    assert page.select_one(".pane header .pill").get_text() == "Waiting for approval"
    assert page.select_one(".card form")["action"] == f"{page_of(team, 'deploy it')}/control"


async def test_sagas_are_renamed_attached_to_and_merged(team):
    await team.start()
    team.model.answer = lambda request: says("Done.")
    for title in ("one", "two", "three"):
        await (await team.says("ann", f"@helper {title}")).sees("Done.", "Finished")
    ann = await Visitor.signed_in(team, "ann")
    one, two, three = (page_of(team, title).split("/")[2] for title in ("one", "two", "three"))
    await ann.post(f"/sagas/{one}/rename", {"name": "Release"})
    await ann.post(f"/sagas/{two}/attach", {"task": f"{team.bot.url}/tasks/{three}"})
    await ann.post(f"/sagas/{two}/merge", {"into": one})

    assert "Release 3 tasks · 360 tokens" in (await ann.get("/sagas")).text
    assert len((await ann.get("/spend")).html.select(".chart rect")) == 1


async def test_a_message_sent_twice_is_said_once_and_its_files_cannot_run(team):
    await team.start(tables={"limits": {"attachment_megabytes": 0.5}})
    ann, room = await Visitor.signed_in(team, "ann"), f"/chat/{team.room}"
    for _ in range(2):
        await ann.post(room, {"text": "see this", "nonce": "1", "files": ("x.svg", b"<svg/>")})
    [file] = (await ann.get(room)).html.select("a.file")
    served = await ann.get(file["href"])

    assert served.body == b"<svg/>" and served.headers["Content-Disposition"].startswith("attachment")
    assert "sandbox" in served.headers["Content-Security-Policy"]
    assert (await ann.post(room, {"files": ("big", io.BytesIO(bytes(3_000_000)))})).status == 413
    assert "Write a message" in (await ann.post(room, {"text": " "})).text


async def test_memory_and_settings_reach_the_prompt_and_a_key_is_never_shown(team):
    await team.start()
    ada = await Visitor.signed_in(team, "ada")
    await ada.post("/memory", {"agent": "helper", "line": "herons are shy"})
    await ada.post("/settings", {"language": "Welsh"})
    assert "Europe/Berlin" in (await ada.post("/settings", {"time zone": "berlin"})).text
    team.model.will("Helo.")
    await (await team.dms("ada", "hello")).sees("Helo.")
    await ada.post("/keys/default", {"key": "sk-own-0123456789"})

    assert all(text in str(team.model.requests[0].body) for text in ("herons are shy", "Welsh"))
    keys, audit = await ada.get("/keys"), await ada.get("/audit")
    assert "6789" in keys.text and "Set key" in audit.text and b"sk-own" not in keys.body + audit.body


async def test_the_audit_log_does_not_quote_a_task_that_the_admin_cannot_open(team):
    await team.start()
    team.model.will(call("ops__deploy", service="heron"), "Fine.")
    thread = await team.dms("ann", "ship the heron")
    await thread.click("ann", await thread.card(), "Reject", reason="the heron sleeps")
    await thread.sees("Fine.")
    audit = await (await Visitor.signed_in(team, "ada")).get("/audit")

    assert "Reject" in audit.text and b"heron" not in audit.body


async def test_an_admin_pauses_an_agent_and_resumes_it(team):
    await team.start()
    ada = await Visitor.signed_in(team, "ada")
    for word in ("pause", "resume"):
        action = (await ada.get("/agents")).html.select_one("section form")["action"]
        assert action == f"/agents/helper/{word}"
        await ada.post(action, {})
    assert "Paused" not in (await ada.get("/agents")).text


async def test_a_schedule_is_made_run_paused_and_deleted(team):
    await team.start()
    ann, schedule = await Visitor.signed_in(team, "ann"), {"agent": "helper", "prompt": "triage"}
    assert "cron" in (await ann.post("/automation/new/schedule", schedule | {"cron": "often"})).text
    await ann.post("/automation/new/schedule", schedule | {"cron": "0 9 1 1 *"})
    change = (await ann.get("/automation")).html.select_one("section form")["action"]
    team.model.will(says("your credit is used up", status=402))
    await ann.post(change, {"do": "run"})

    await team.gets_dm("ann", "out of credit")
    await shows(ann, "/automation", "Last failure")
    await ann.post(change, {"do": "pause"})
    assert "Ann paused it" in (await ann.get("/automation")).text
    await ann.post(change, {"do": "delete"})
    assert "triage" not in (await ann.get("/automation")).text
