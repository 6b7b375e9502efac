"""What a page says is so."""

import pytest
from playwright.async_api import expect

from tests.console.visitors import Visitor, page_of, shows
from tests.stand_ins.model import call, says
from tests.waiting import until

SCHEDULE = {"agent": "helper", "prompt": "triage", "cron": "0 9 1 1 *"}
NODES = [
    {"id": "release-the-billing-api", "task": "first"},
    {"id": "release-the-billing-web", "task": "second", "needs": ["release-the-billing-api"]},
]


def texts(answer, selector):
    return [" ".join(found.get_text(" ").split()) for found in answer.html.select(selector)]


async def midway_through_a_plan(team):
    """One node is done, and the other's card waits."""
    await team.start()
    team.model.will(call("plan", nodes=NODES), "First is done.", call("ops__deploy", service="api"))
    thread = await team.says("ann", "@helper release")
    await thread.card()
    return thread, await Visitor.signed_in(team, "ann"), page_of(team, "release")


async def test_a_rule_is_made_for_a_room_chosen_from_a_list(team, browser):
    await team.start()
    page = await browser.opens(team, "ann", "/automation/new/rule")
    await page.get_by_label("Request").fill("file it")
    await page.get_by_label("With a file named").fill("*.pdf")
    await page.get_by_role("combobox", name="Room").select_option(label="#room-0")
    await page.get_by_role("button", name="Create rule").click()

    await page.wait_for_url("**/automation")
    await expect(page.locator("main")).to_contain_text("helper for Ann, in #room-0")


async def test_an_admin_who_runs_a_members_schedule_is_told_that_it_started(team, browser):
    await team.start()
    team.model.will("Triaged.")
    await (await Visitor.signed_in(team, "ann")).post("/automation/new/schedule", SCHEDULE)
    page = await browser.opens(team, "ada", "/automation")
    await page.get_by_role("button", name="Run now").dblclick()

    await expect(page.locator("#toast")).to_contain_text("Started for Ann")
    await expect(page.locator("main .pill")).to_have_text("Finished")
    await expect(page.locator("main a[href^='/tasks']")).to_have_count(0)
    assert team.query("SELECT count(*) FROM tasks") == [(1,)]


async def test_a_schedules_task_keeps_the_owners_words_apart_from_the_bots(team):
    await team.start()
    team.model.will("Triaged.")
    ann = await Visitor.signed_in(team, "ann")
    await ann.post("/automation/new/schedule", SCHEDULE)
    [(id,)] = team.query("SELECT id FROM triggers")
    page = await shows(ann, (await ann.post(f"/automation/{id}/change", {"do": "run"})).location, "Triaged.")

    assert texts(page, ".message > .grow > .prose") == ["triage"]
    assert "nothing worth reporting" in team.model.requests[0].news


async def test_what_belongs_to_an_agent_that_is_gone_says_so(team):
    await team.start(agents=("helper", "other"))
    ann = await Visitor.signed_in(team, "ann")
    await ann.post("/automation/new/schedule", SCHEDULE | {"agent": "other"})
    await team.says("ann", "@other think")
    await team.model.asked()
    await team.restart({"agents": {"other": None}})
    page = await ann.get("/automation")

    assert "Next" not in texts(page, "dt") and "there is no [agents.other]" in page.text
    assert texts(await ann.get("/activity"), ".pill") == ["Its agent is gone"]


async def test_a_branch_from_a_waiting_card_says_that_nothing_was_decided(team):
    await team.start()
    team.model.will(call("ops__deploy", service="api"))
    await (await team.says("ann", "@helper ship it")).card()
    ann = await Visitor.signed_in(team, "ann")
    branch = await ann.get((await ann.post(f"{page_of(team, 'ship it')}/branch")).location)

    assert texts(branch, ".card .status") == ["Closed without a decision."]


async def test_a_branch_from_mid_plan_has_nothing_at_work_and_leads_back(team):
    _, ann, path = await midway_through_a_plan(team)
    branch = (await ann.post(f"{path}/branch")).location
    page, trace = await ann.get(branch), await ann.get(f"{branch}/trace")

    assert [node["class"][1] for node in page.html.select(".node")] == ["done", "unfinished"]
    assert page.html.select_one(".note a")["href"] == path
    assert texts(trace, ".tabs small") == ["1"] and "$" not in " ".join(texts(trace, "summary"))


async def test_a_plans_page_totals_its_subtasks_and_keeps_their_cards_in_order(team):
    thread, ann, path = await midway_through_a_plan(team)
    team.model.will("I left it.", "All told.")
    await thread.click("ann", await thread.card(), "Reject", reason="not today")
    await thread.sees("All told.", "Finished")
    page, [(cost,)] = await ann.get(path), team.query("SELECT CAST(sum(cost) AS BIGINT) FROM tasks")

    assert texts(page, ".figures dd")[:2] == [f"${cost / 1e6:.4f}", "600"]
    assert texts(await ann.get("/activity"), ".cost")[-1] == f"${cost / 1e6:.4f}"
    plan, card, answer = texts(page, ".plan, .post")
    assert "Rejected by Ann" in card and "All told." in answer
    assert all(node["id"] in plan for node in NODES)


async def test_a_stopped_subtask_is_drawn_as_stopped_and_asks_for_no_reply(team):
    thread, ann, path = await midway_through_a_plan(team)
    team.model.answer = lambda request: says("So be it.")
    await ann.post(f"{page_of(team, 'second')}/control", {"control": "stop"})
    await thread.sees("Finished")
    subtask = await ann.get(page_of(team, "second"))

    assert [node["class"][1] for node in (await ann.get(path)).html.select(".node")] == ["done", "stopped"]
    assert texts(subtask, ".answer .status") == ["Stopped"]
    assert subtask.html.select_one(".note a")["href"] == path


async def test_a_plan_that_is_stopped_after_one_node_is_not_said_to_have_not_run(team):
    thread, ann, path = await midway_through_a_plan(team)
    team.model.answer = lambda request: says("So be it.")
    await ann.post(f"{path}/control", {"control": "stop"})
    await thread.sees("Stopped by Ann")
    page = await ann.get(path)

    assert "not run" not in page.text and "Left undone" not in page.text
    assert [node["class"][1] for node in page.html.select(".node")] == ["done", "stopped"]


async def test_an_unconfirmed_card_on_a_page_points_to_its_buttons(real_team):
    team = await real_team.start()
    team.model.will(call("ops__deploy", service="api"), "Good.")
    thread = await team.says("ann", "@helper ship it")
    with team.ops.holding():
        await thread.click("ann", await thread.card(), "Approve")
        await team.ops.started("deploy api")
        await team.bot.kill()
    await team.bot.start()
    await thread.sees("reply “happened”")
    ann, path = await Visitor.signed_in(team, "ann"), page_of(team, "ship it")

    for page in (await ann.get(path), await ann.get("/waiting")):
        assert "“happened”" not in page.text
        assert texts(page, ".card button") == ["It happened", "It did not happen"]


async def test_a_task_that_a_pause_holds_reads_paused_everywhere(team):
    await team.start()
    ada = await Visitor.signed_in(team, "ada")
    await ada.post("/agents/helper/pause")
    thread = await team.says("ada", "@helper think")
    await thread.marked("👀")
    task = page_of(team, "think")

    for path in (task, task.replace("tasks", "sagas"), "/activity", f"/chat/{team.room}/{thread.root}"):
        assert set(texts(await ada.get(path), ".pill")) == {"Paused"}, path
    await team.dms("ada", "tasks")
    await team.gets_dm("ada", "think · Paused")


async def test_a_page_says_when_its_bot_has_died_and_recovers_with_it(real_team, browser):
    team = await real_team.start()
    await team.says("ann", "@helper think")
    await team.model.asked()
    page = await browser.opens(team, "ann", "/activity")
    await expect(page.locator(".pill")).to_have_text("Working")
    await team.bot.kill()

    await expect(page.locator(".pill")).to_have_text("Unknown")
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    team.model.answer = lambda request: says("Done.")
    await team.bot.start()
    await expect(page.locator(".pill")).to_have_text("Finished")
    await expect(page.locator("#warning")).to_be_empty()


@pytest.mark.logs_errors
async def test_a_key_from_before_the_master_key_changed_is_shown_as_not_in_use(team):
    await team.start()
    ada = await Visitor.signed_in(team, "ada")
    await ada.post("/keys/default", {"key": "sk-own-0123456789"})
    assert texts(await ada.get("/keys"), ".pill") == ["Own key ····6789"]
    await team.restart({"master_key": "another-master-key-0123456789abcdef"})

    assert texts(await ada.get("/keys"), ".pill") == ["Not in use ····6789"]


async def test_deleted_replies_are_not_counted(team):
    await team.start()
    thread = await team.says("ann", "lunch?")
    await thread.reply("bob", 'it says "deleted":true')
    await team.chat.delete("bob", team.room, await thread.reply("bob", "oops"))

    assert texts(await (await Visitor.signed_in(team, "ann")).get(f"/chat/{team.room}"), ".replies") == [
        "1 reply"
    ]


async def test_spend_says_when_the_cap_is_reached(team):
    await team.start(tables={"limits": {"monthly_cost": 0.0001}})
    ann = await Visitor.signed_in(team, "ann")
    assert "cap is reached" not in (await ann.get("/spend")).text
    team.model.answer = lambda request: says("Done.")
    await team.says("ann", "@helper think")
    await until(lambda: team.query("SELECT 1 FROM spend"), "a cost")

    assert "cap is reached" in (await ann.get("/spend")).text
