"""What a page holds can be read and found."""

import aiohttp
import pytest
from playwright.async_api import expect

from bot.surfaces.console import chat
from bot.surfaces.console.drawing import markdown
from tests.console.browser import DESKTOP, PHONE
from tests.console.visitors import Visitor, page_of
from tests.stand_ins.model import says

SCHEDULE = {"agent": "helper", "prompt": "triage", "cron": "0 9 1 1 *"}


@pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
async def test_a_wide_diagram_stays_readable_and_a_wide_table_says_that_it_scrolls(team, browser, screen):
    await team.start()
    boxes = " --> ".join(f"n{n}[Build stage {n}]" for n in range(8))
    wide = "|" + "Heading|" * 14 + "\n|" + "-|" * 14
    thread = await team.says("ann", f"```mermaid\nflowchart LR\n{boxes}\n```\n\n{wide}\n\n|narrow|\n|-|")
    page = await browser.opens(team, "ann", f"/chat/{team.room}/{thread.root}", screen)
    log, scale = page.get_by_role("log"), "it => it.getBoundingClientRect().width / it.naturalWidth"

    await expect(log.locator(".diagram img")).to_be_visible()
    assert await log.locator(".diagram img").evaluate(f"it => it.decode().then(() => ({scale})(it))") > 0.75
    cue = "boxes => boxes.map(box => getComputedStyle(box, '::after').content.includes('Scroll'))"
    assert await log.locator(".wide").evaluate_all(cue) == [True, True, False]
    await log.get_by_role("button", name="Enlarge").click()
    assert await page.get_by_role("dialog").get_by_role("img").evaluate(scale) >= 1


async def test_no_page_is_wider_than_a_phone_and_a_paused_agent_keeps_its_name_on_one_line(team, browser):
    await team.start()
    page = await browser.opens(team, "ada", "/agents", PHONE)
    name = page.locator("main h2")
    before = await name.bounding_box()
    await page.get_by_role("button", name="Pause").click()
    await expect(page.locator("header .pill")).to_have_text("Paused")
    assert await name.bounding_box() == before

    for path in (
        "waiting",
        "activity",
        "agents",
        "automation/new/schedule",
        "memory",
        "spend",
        "keys",
        "audit",
    ):
        await page.goto(f"{team.bot.url}/{path}")
        assert await page.locator(".scroll").evaluate("box => box.scrollWidth") <= 390, path


async def test_a_single_run_is_in_the_browsers_zone_and_says_so(team, browser):
    await team.start()
    page = await browser.opens(team, "ann", "/automation/new/schedule", timezone_id="Asia/Tokyo")
    await page.get_by_label("Request", exact=True).fill("triage")
    await page.get_by_label("Or once, at").fill("2099-03-01T09:00")
    await page.get_by_role("button", name="Create schedule").click()

    await expect(page.locator("dd").last).to_have_text("Sun 1 Mar 2099 09:00 (Asia/Tokyo)")
    assert team.query("SELECT due_at % 86400000 FROM triggers") == [(0,)]


async def test_earlier_messages_open_where_the_reader_was_and_lead_back(team, browser, patch):
    patch(chat, "ROOTS_SHOWN", 15)
    await team.start()
    for number in range(35):
        await team.says("bob", f"message {number}.")
    page = await browser.opens(team, "ann", f"/chat/{team.room}")
    await page.get_by_role("link", name="Earlier messages").click()

    await expect(page.get_by_text("message 19.")).to_be_in_viewport()
    await expect(page.get_by_text("message 20.")).to_be_in_viewport()
    await page.get_by_role("link", name="Latest messages").click()
    await expect(page.get_by_text("message 34.")).to_be_in_viewport()


async def test_the_audit_log_gives_names_and_is_filtered(team):
    await team.start()
    ann, ada = [await Visitor.signed_in(team, name) for name in ("ann", "ada")]
    await ann.post("/automation/new/schedule", SCHEDULE | {"room": f"console:{team.room}"})
    [(id,)] = team.query("SELECT id FROM triggers")
    assert "in #room-0" in (await ann.get("/automation")).text
    await ann.post(f"/automation/{id}/change", {"do": "delete"})
    await ann.post("/memory", {"agent": "helper", "line": "my own heron"})
    await ada.post("/memory", {"agent": "helper", "line": "be brief"})

    async def rows(query):
        return [row.get_text() for row in (await ada.get(f"/audit?{query}")).html.select(".row strong")]

    log = (await ada.get("/audit")).text
    assert "room: #room-0" in log and not any(it in log for it in (id, team.room, "console:", "heron"))
    assert await rows("action=remember") == ["Remember “be brief”", "Remember"]
    assert await rows("actor=console:ann") == [
        *("Remember", "Delete schedule “triage”", "Create schedule “triage”", "Sign in")
    ]


async def test_a_token_has_a_name_and_a_last_use_and_an_admin_can_revoke_it(team):
    await team.start()
    ann, ada, bob = [await Visitor.signed_in(team, name) for name in ("ann", "ada", "bob")]
    made = await ann.post("/tokens", {"label": "laptop"})
    headers = {"Authorization": f"Bearer {made.html.select_one('#new-token code').get_text()}"}

    async def used():
        async with aiohttp.request("GET", f"{team.bot.url}/api/agents", headers=headers) as response:
            return response.status

    assert "last used" not in made.text and await used() == 200
    assert "laptop" not in (await bob.get("/settings")).text
    row = (await ada.get("/settings")).html.select_one("#others .row")
    assert all(part in row.get_text() for part in ("laptop", "Ann", "last used"))
    await ada.post(row.form["action"])
    assert await used() == 401


async def test_naming_an_agent_that_is_not_in_the_room_says_what_to_do(team):
    await team.start()
    ann, room = await Visitor.signed_in(team, "ann"), await team.chat.room("ann", agents=())
    await ann.post(f"/chat/{room}", {"text": "`@helper` is quoted"})
    await ann.post(f"/chat/{room}", {"text": "@helper, hello"})

    [note] = (await ann.get(f"/chat/{room}")).html.select(".note")
    assert "helper, which is not in this room. Add it under Members" in note.get_text()


async def test_a_renamed_room_keeps_its_rules_and_frees_its_name(team):
    await team.start()
    team.model.will("Filed.")
    ann = await Visitor.signed_in(team, "ann")
    await ann.post(
        "/automation/new/rule", {"agent": "helper", "prompt": "file it", "room": "console:#room-0"}
    )
    await ann.post(f"/rooms/{team.room}/rename", {"name": "हिन्दी टीम"})
    other = (await ann.post("/rooms", {"name": "room-0", "member": "agent/helper"})).location

    assert "in #हिन्दी-टीम" in (await ann.get("/automation")).text
    await (await team.says("bob", "an invoice")).sees("Filed.")
    await ann.post("/automation/new/schedule", SCHEDULE | {"room": "console:#room-0"})
    assert "in #room-0" in (await ann.get("/automation")).text
    assert "already a room" in (await ann.post(f"/rooms/{team.room}/rename", {"name": "room-0"})).text
    assert "Delete that first" in (await ann.post(f"{other.replace('chat', 'rooms')}/delete")).text


async def test_a_deleted_room_takes_its_messages_and_files_along_and_stops_its_tasks(team):
    await team.start()
    await team.says("ann", "@helper think", files={"notes.txt": b"Friday"})
    await team.model.asked()
    team.model.answer = lambda request: says("So be it.")
    ann = await Visitor.signed_in(team, "ann")
    await ann.post(f"/rooms/{team.room}/delete")

    await team.gets_dm("ann", "Stopped by Ann")
    assert not team.query("SELECT 1 FROM console_messages WHERE room = ?", team.room)
    assert not list((team.bot.folder / "data/accounts/console/.files").iterdir())
    assert (await ann.get(page_of(team, "think"))).status == 200


async def test_a_room_that_the_config_names_is_neither_renamed_nor_deleted(team):
    await team.start()
    await team.restart(notify=["console:#room-0"])
    ann = await Visitor.signed_in(team, "ann")

    for action in ("rename", "delete"):
        assert "agents.helper.notify" in (await ann.post(f"/rooms/{team.room}/{action}", {"name": "x"})).text


async def test_attach_takes_any_address_of_a_task_and_asks_before_it_empties_another_saga(team):
    await team.start()
    team.model.answer = lambda request: says("Done.")
    for title in ("one", "two", "three"):
        thread = await team.says("ann", f"@helper {title}")
        answer = await thread.sees("Done.", "Finished")
    ann, three = await Visitor.signed_in(team, "ann"), page_of(team, "three")
    one, two = (page_of(team, title).replace("tasks", "sagas") for title in ("one", "two"))
    for address in (f"{three}/trace?before=3", f"{three}/#turn", f"/chat/{team.room}/{answer.id}"):
        assert (await ann.post(f"{one}/attach", {"task": team.bot.url + address})).location == one

    assert "in the saga “one”" in (await ann.post(f"{two}/attach", {"task": three})).text
    await ann.post(f"{two}/attach", {"task": three, "move": "on"})
    assert "three" in (await ann.get(two)).text


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("https://example.org/Heron_(bird)", "https://example.org/Heron_(bird)"),
        ("(see https://example.org/Heron_(bird)).", "https://example.org/Heron_(bird)"),
        ("(https://example.org/a), then", "https://example.org/a"),
        ("https://example.org/?a[]=1&b[0].", "https://example.org/?a[]=1&amp;b[0]"),
    ],
)
def test_a_bare_link_keeps_the_brackets_that_are_its_own(text, address):
    assert f'href="{address}"' in markdown(text)


@pytest.mark.parametrize("platform", ["slack", "matrix", "mattermost"])
async def test_another_platforms_room_is_offered_and_shown_by_its_name(team):
    await team.start(tables=team.linking("ann"))
    team.model.will("Hello.")
    await (await team.says("ann", "@helper hello")).sees("Hello.")
    ann = await Visitor.signed_in(team, "ann")
    [_, room] = (await ann.get("/automation/new/schedule")).html.select("[name=room] option")
    await ann.post("/automation/new/schedule", SCHEDULE | {"room": room["value"]})

    assert room["value"] == f"{team.chat.platform}:{team.room}"
    assert room.text.startswith("#") and room.text.endswith(f" in {team.chat.platform.capitalize()}")
    assert f"for Ann, in {room.text}" in (await ann.get("/automation")).text
