"""The console behind a proxy, on PostgreSQL, under a crowd of cards, signed out, and without a mouse."""

import asyncio
import ssl
from contextlib import suppress

import trustme
from playwright.async_api import expect

from tests.console.browser import send
from tests.console.visitors import Visitor, issued, link_for
from tests.ops import free_port
from tests.stand_ins.model import call, says
from tests.waiting import until


async def test_a_proposal_is_approved_through_an_https_proxy(team, browser):
    address = f"https://127.0.0.1:{(port := free_port())}"
    await team.start(tables={"server": {"public_url": address}})
    context, connections = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)

    async def copy(source, sink):
        with suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)
        sink.close()

    async def forward(reader, writer):
        answers, requests = await asyncio.open_connection(*team.bot.config["server"]["listen"].split(":"))
        connections.append(writer)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    async with await asyncio.start_server(forward, "127.0.0.1", port, ssl=context):
        try:
            link = f"{address}/sign-in/{await issued(team, 'link', 'ann')}"
            page = await browser.signs_in(link, ignore_https_errors=True)
            team.model.will(call("ops__deploy", service="api"), "It is live.")
            await send(page, "ship it")
            await page.get_by_role("button", name="Approve").click()

            await expect(page.get_by_role("log")).to_contain_text("It is live.")
            assert page.url.startswith(address) and {it["secure"] for it in await page.context.cookies()} == {
                True
            }
            await page.close()
        finally:
            for writer in connections:
                writer.transport.abort()


async def test_search_and_every_page_work_on_postgresql(fleet_team):
    team = await fleet_team.start()
    team.model.answer = lambda request: says("Two herons.")
    thread = await team.says("ada", "@helper count 100% of the birds")
    await team.chat.delete("ada", team.room, await thread.reply("ada", "@bob oops"))
    await thread.sees("Finished")
    await (await team.dms("ann", "count mine")).sees("Finished")
    ada = await Visitor.signed_in(team, "ada")

    for words, found in {"heron": 1, "100%25": 1, "BIRDS": 1, "pike": 0, "'%22%5C": 0}.items():
        assert len((await ada.get(f"/activity?q={words}")).html.select(".row")) == found, words
    assert "laptop" in (await ada.post("/tokens", {"label": "laptop"})).text
    await ada.post(f"/rooms/{team.room}/rename", {"name": "birds"})
    assert (
        "Rename room"
        in (await ada.get("/audit?actor=console:ada&action=rename+room")).html.select_one(".row").text
    )
    assert "1 reply" in (await ada.get(f"/chat/{team.room}")).text
    for path in ("waiting", "automation", "sagas", "memory", "spend", "keys", "agents"):
        assert (await ada.get(f"/{path}")).status == 200, path
    assert (await ada.post(f"/rooms/{team.room}/delete")).location == "/"


async def test_past_fifty_cards_the_next_follows_each_one_that_is_answered(team, browser):
    await team.start(tables={"limits": {"tasks_per_minute": 100}})
    team.model.answer = lambda request: says(
        "Left." if "Rejected" in request.news else call("ops__deploy", service="a")
    )
    for number in range(52):
        await team.says("ann", f"@helper ship {number}")
    await until(
        lambda: team.query("SELECT count(*) FROM tasks WHERE state = 'approval'") == [(52,)], "52 cards"
    )
    page = await browser.opens(team, "ann", "/waiting")
    await expect(page.locator("p.more")).to_contain_text("2 more")
    await page.get_by_role("button", name="Reject").first.click()

    await expect(page.locator("p.more")).to_contain_text("1 more")
    await expect(page.locator(".ask")).to_have_count(51)
    await expect(page.locator(".ask").first).to_contain_text("Rejected by Ann")


async def test_an_expired_sign_in_loses_no_draft_and_decides_nothing(team, browser):
    await team.start()
    team.model.will(call("ops__deploy", service="api"))
    thread = await team.says("ann", "@helper ship it")
    await thread.card()
    page = await browser.opens(team, "ann", f"/chat/{team.room}/{thread.root}")
    box = page.locator(".composer textarea").last
    await box.fill("a long thought")
    team.query("UPDATE credentials SET expires_at = 1")
    await box.press("Enter")
    await expect(page.locator("#toast")).to_contain_text("not signed in")
    await page.get_by_role("button", name="Approve").click()

    await expect(page.get_by_role("alert")).to_contain_text("You are signed out")
    await expect(box).to_have_value("a long thought")
    await box.fill("")
    await page.reload()
    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert team.ops.ledger == []


async def test_a_task_is_started_and_approved_by_keyboard_alone(team, browser):
    await team.start()
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    page = await browser.blank_page()

    async def tab_to(target, key):
        await expect(target).to_be_enabled()
        for _ in range(40):
            if await target.evaluate("it => it === document.activeElement"):
                break
            await page.keyboard.press(key)
        await expect(target).to_be_focused()
        await page.keyboard.press("Enter")

    await page.goto(await link_for(team, "ann"))
    await tab_to(page.get_by_role("button", name="Sign in"), "Tab")
    await page.wait_for_url("**/chat/*")
    await page.keyboard.type("ship it\n")
    await expect(page.get_by_placeholder("Decide above")).to_be_focused()
    await tab_to(page.get_by_role("link", name="Waiting on you").last, "Shift+Tab")
    await page.wait_for_url("**/waiting")
    await tab_to(page.get_by_role("button", name="Approve"), "Tab")

    await expect(page.locator(".ask")).to_contain_text("Approved by Ann")
    await team.ops.started("deploy api")
