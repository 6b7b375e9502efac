"""Chat, the console, the API, the CLI and the model's tools find, show and decide the same things."""

from dataclasses import replace

import pytest

from bot.core.config.load import load
from bot.core.workspace import opened
from storage import search, tasks
from storage.chat import Person
from tests.api.client import as_person
from tests.console.visitors import Visitor
from tests.stand_ins.model import call, says

DEPLOY = call("ops__deploy", service="api")


async def fill(team, count, name, room, title):
    """Stores finished tasks of one person, in the shared room or in a DM."""
    person = Person("mattermost", team.chat.ids[name], name.capitalize())
    task = tasks.Task("", "helper", "dm", person, "mattermost", room, None, title, room != team.room)
    async with opened(load(team.bot.path)) as workspace, workspace.store.transaction() as tx:
        for id in (tasks.new_id() for _ in range(count)):
            await tasks.create(tx, replace(task, id=id, home=id, saga=id, thread=id, state="finished"))
            await search.index(tx, id, [f"{title}\nThe heron is {'a heron ' * (count > 1)}fed."])


async def activity(visitor, query):
    """The ids on every page of Activity."""
    ids, path = [], f"/activity?{query}"
    while path:
        page = (await visitor.get(path)).html
        ids += [link["href"].split("/")[-1] for link in page.select("main a[href^='/tasks/']")]
        path = next((link["href"] for link in page.select("a.more")), None)
    return ids


async def listed(api, query):
    return [task["id"] for task in (await api.ok("GET", f"tasks?{query}"))["tasks"]]


async def waiting_card(team, *answers):
    await team.start(tables=team.linking("ann"))
    team.model.will(*answers)
    thread = await team.says("ann", "@helper ship the Überblick api today")
    await thread.card()
    ann = await as_person(team, "ann")
    (card,) = await ann.ok("GET", "waiting")
    return thread, ann, card


async def test_other_peoples_private_tasks_crowd_nothing_out_of_a_search(team):
    await team.start(tables=team.linking("ann", "bob"))
    await fill(team, 1, "ann", team.room, "ours")
    await fill(team, 1010, "bob", await team.chat.dm("bob"), "private")
    [(ours,)] = team.query("SELECT id FROM tasks WHERE title = 'ours'")
    ann = await as_person(team, "ann")

    assert await listed(ann, "words=heron") == await listed(ann, "") == [ours]
    assert await activity(await Visitor.signed_in(team, "ann"), "q=heron") == [ours]
    assert len(set(await activity(await Visitor.signed_in(team, "bob"), "q=heron"))) == 1011


@pytest.mark.parametrize("tool", [call("search_tasks", words="heron"), call("my_tasks")], ids=["all", "mine"])
async def test_tasks_that_cannot_be_shown_in_a_room_crowd_nothing_out_of_a_tools_result(team, tool):
    await team.start(tables={"limits": {"tasks_per_minute": 1000}})
    await fill(team, 1, "ann", team.room, "ours")
    await fill(team, 210, "ann", await team.chat.dm("ann"), "private")
    team.model.will(tool, "Found.")
    await (await team.says("ann", "@helper look")).sees("Found.")

    [(result,)] = team.query("""SELECT body FROM steps WHERE body LIKE '%"kind":"finished"%'""")
    assert "ours" in result and "private" not in result


async def test_a_task_that_has_not_ended_is_found_by_its_words(team):
    _, ann, card = await waiting_card(team, DEPLOY, call("search_tasks", words="today ship"), "Found.")
    visitor = await Visitor.signed_in(team, "ann")

    for words, found in (("today überblick SHIP", [card["task"]]), ("ship otter", [])):
        assert await listed(ann, f"words={words}") == await activity(visitor, f"q={words}") == found
    await (await team.says("bob", "@helper look")).sees("Found.")
    [(result,)] = team.query("""SELECT body FROM steps WHERE body LIKE '%"kind":"finished"%'""")
    assert "api today" in result


async def test_a_task_that_waits_on_its_subtasks_card_is_in_that_states_filter(team):
    _, ann, card = await waiting_card(team, call("delegate", task="Ship it."), DEPLOY)
    [(home,)] = team.query("SELECT id FROM tasks WHERE parent IS NULL")
    visitor = await Visitor.signed_in(team, "ann")

    for state, found in (("approval", {card["task"], home}), ("working", set())):
        assert set(await listed(ann, f"state={state}")) == found
        assert set(await activity(visitor, f"state={state}")) == found


async def test_a_message_is_read_as_it_was_edited(team):
    thread, ann, card = await waiting_card(team, DEPLOY)
    await team.chat.edit("ann", team.room, thread.root, "@helper ship the api tomorrow")
    await team.settle()

    said = [it for it in (await ann.ok("GET", f"tasks/{card['task']}"))["entries"] if it["author"] == "Ann"]
    assert [it["post"]["text"] for it in said] == ["@helper ship the api tomorrow"]


async def test_a_paused_agents_task_says_so(team):
    await team.start()
    ada = await as_person(team, "ada")
    await ada.ok("PUT", "agents/helper/paused", paused=True)
    created = await ada.ok("POST", "tasks", agent="helper", prompt="hello")
    read, page = await ada.ok("GET", f"tasks/{created['id']}"), await ada.ok("GET", "tasks")
    saga = await ada.ok("GET", f"sagas/{created['id']}")

    for task in (created, read["task"], *page["tasks"], *saga["tasks"]):
        assert (task["state"], task["halted"]) == ("working", "paused")


@pytest.mark.parametrize("surface", ["api", "console"])
@pytest.mark.parametrize(
    ("verdict", "reason"), [("reject", "no " * 200), ("approve", "fine")], ids=["no", "yes"]
)
async def test_a_decision_stands_when_its_reason_is_not_kept(team, surface, verdict, reason):
    thread, ann, card = await waiting_card(team, DEPLOY, says("Noted."))
    if surface == "api":
        path = f"tasks/{card['task']}/cards/{card['number']}"
        told = (await ann.ok("POST", path, verdict=verdict, reason=reason, remember=True))["message"]
    else:
        form = {"control": verdict, "card": card["number"], "reason": reason, "remember": "on"}
        told = str(
            (await (await Visitor.signed_in(team, "ann")).post(f"/tasks/{card['task']}/control", form)).html
        )

    assert (verdict, surface) in team.audit() and not team.query("SELECT 1 FROM memory")
    assert ("Nothing was kept" in told) == (verdict == "reject")
    await thread.sees("Noted.")


async def test_a_refused_branch_leaves_no_folder(team):
    await team.start(tables={"limits": {"tasks_per_minute": 1}})
    team.model.will("Read.")
    thread = await team.says("ann", "@helper read", files={"notes.txt": b"Friday"})
    await thread.sees("Read.")
    ann = await as_person(team, "ann")
    task = await ann.newest("finished")

    assert (await ann.request("POST", f"/api/tasks/{task}/branches", {"step": 999}))[0] == 400
    await thread.reply("ann", "branch")
    await thread.sees("which is the limit")
    assert len(list(team.bot.folder.rglob("*notes.txt"))) == 1
