"""A click does what the person saw, once."""

import asyncio

from playwright.async_api import expect

from tests.console.browser import middle_of, send, slow_down
from tests.console.visitors import Visitor, issued, link_for, page_of
from tests.stand_ins.model import call, says
from tests.waiting import until


async def two_cards(team):
    await team.start()
    threads = []
    for service in ("api", "web"):
        team.model.will(call("ops__deploy", service=service))
        threads.append(await team.says("ann", f"@helper ship the {service}"))
        await threads[-1].card()
    team.model.answer = lambda request: says("Done.")
    return threads


async def lose_the_next_answer(page, address):
    async def lose(route):
        await route.fetch(max_redirects=0)
        await route.abort()

    await page.route(address, lose, times=1)


async def test_a_settled_card_keeps_its_place_so_a_double_click_approves_one(team, browser):
    first, _ = await two_cards(team)
    page = await browser.opens(team, "ann", "/waiting")
    cards, approve = page.locator(".ask"), page.get_by_role("button", name="Approve")
    spot, second = await middle_of(approve.first), await middle_of(approve.last)
    await page.mouse.click(*spot)
    await expect(page).to_have_title("(1) Waiting on you · Threadwork")
    await page.mouse.click(*spot)

    await expect(cards.first).to_contain_text("Approved by Ann")
    assert await middle_of(approve) == second
    await first.sees("Done.")
    assert team.ops.ledger == ["deploy api"]
    await page.reload()
    await expect(cards).to_have_count(1)


async def test_a_card_that_someone_else_withdraws_says_so_in_its_place(team, browser):
    first, _ = await two_cards(team)
    page = await browser.opens(team, "ann", "/waiting")
    spot = await middle_of(page.get_by_role("button", name="Approve").first)
    await first.reply("ada", "withdraw")

    await expect(page.locator(".ask").first).to_contain_text("Withdrawn by Ada")
    await page.mouse.click(*spot)
    await team.settle()
    assert team.ops.ledger == []


async def test_a_card_that_has_just_appeared_or_moved_takes_no_click(team, browser):
    await team.start()
    thread = await team.says("ann", "@helper ship it")
    request = await team.model.asked()
    page = await browser.opens(team, "ann", f"/chat/{team.room}/{thread.root}")
    await page.evaluate("""new MutationObserver(() => {
        const button = document.querySelector("[value=approve]"), top = button?.getBoundingClientRect().top;
        if (top !== window.lastTop) button?.click();
        window.lastTop = top;
    }).observe(document.body, {childList: true, subtree: true})""")
    team.model.answer = lambda request: says("Done.")
    request.reply(call("ops__deploy", service="api"))
    await expect(page.get_by_role("button", name="Approve")).to_be_enabled()
    await team.chat.edit("ann", team.room, thread.root, "@helper ship it\n\nwith\n\ncare")

    await expect(page.get_by_role("log")).to_contain_text("care")
    await team.settle()
    assert ("approve", "console") not in team.audit()


async def test_nobody_is_shown_a_card_by_claiming_to_have_it_on_screen(team):
    await team.start()
    team.model.will(call("ops__deploy", service="heron"))
    await (await team.dms("ann", "ship it")).card()
    ann, bob = [await Visitor.signed_in(team, name) for name in ("ann", "bob")]
    card = (await ann.get("/waiting")).html.select_one(".ask")["data-card"]

    assert b"heron" not in (await bob.get("/waiting", **{"Shown-Cards": card})).body


async def test_saving_members_changes_only_what_this_person_changed(team, browser):
    await team.start()
    ann, ada = [await browser.opens(team, name, f"/rooms/{team.room}") for name in ("ann", "ada")]
    for page, name in ((ada, "Bob"), (ann, "helper")):
        await page.get_by_role("checkbox", name=name).uncheck()
        await page.get_by_role("button", name="Save").click()
        await page.wait_for_url(f"**/chat/{team.room}")

    assert (await (await Visitor.signed_in(team, "bob")).get(f"/chat/{team.room}")).status == 404
    await expect(ada.locator(".note")).to_contain_text(["Ada removed Bob.", "Ann removed helper."])


async def test_a_double_click_signs_in_and_branches_once(team, browser):
    await team.start()
    team.model.will("A heron.")
    await (await team.says("ann", "@helper name a bird")).sees("Finished")
    page = await browser.blank_page()
    await slow_down(page)

    async def twice(button):
        """As two single clicks, which the browser does not know for a double one."""
        spot = await middle_of(button)
        await page.mouse.click(*spot)
        await asyncio.sleep(0.08)
        await page.mouse.click(*spot)

    await page.goto(await link_for(team, "ann"))
    await twice(page.get_by_role("button", name="Sign in"))
    await expect(page).to_have_title("helper · Threadwork")
    await page.goto(team.bot.url + page_of(team, "name a bird"))
    await twice(page.get_by_role("button", name="Branch from here").last)
    await expect(page.get_by_role("link", name="the original task")).to_be_visible()
    assert team.query("SELECT count(*) FROM tasks WHERE origin = 'branch'") == [(1,)]


async def test_a_spent_link_answers_only_the_page_that_spent_it(team):
    await team.start()
    link, visitor = f"/sign-in/{await issued(team, 'link', 'ann')}", Visitor(team.bot.url)
    first, again, other = [await visitor.post(link, {"nonce": nonce}) for nonce in "aab"]

    assert first.headers["Set-Cookie"] == again.headers["Set-Cookie"] and other.status == 401


async def test_a_retry_after_a_lost_answer_makes_one_schedule(team, browser):
    await team.start()
    page = await browser.opens(team, "ann", "/automation/new/schedule")
    await page.get_by_label("Request", exact=True).fill("triage")
    await page.get_by_label("Repeat").fill("0 9 1 1 *")
    await lose_the_next_answer(page, "**/automation/new/schedule")
    await page.get_by_role("button", name="Create schedule").click()
    await expect(page.locator("#toast")).to_contain_text("Try again")
    await page.get_by_role("button", name="Create schedule").click()

    await page.wait_for_url("**/automation")
    assert team.query("SELECT count(*) FROM triggers") == [(1,)]


async def test_a_form_that_makes_something_makes_one_even_across_a_restart(team):
    await team.start()
    team.model.answer = lambda request: says("Done.")
    await (await team.says("ann", "@helper hello")).sees("Finished")
    ann = await Visitor.signed_in(team, "ann")
    forms = {
        "/automation/new/schedule": {"agent": "helper", "prompt": "triage", "cron": "0 9 1 1 *"},
        f"{page_of(team, 'hello')}/branch": {"step": "0"},
        "/memory": {"agent": "helper", "line": "be brief"},
        "/tokens": {"label": "laptop"},
        "/rooms": {"name": "ops"},
        f"/chat/{team.room}": {"text": "lunch?"},
    }

    async def send_each_twice():
        await asyncio.gather(*(ann.post(path, forms[path] | {"nonce": "1"}) for path in [*forms] * 2))

    await send_each_twice()
    await team.restart()
    await send_each_twice()
    for made in (
        *("triggers", "tasks WHERE origin = 'branch'", "memory", "credentials WHERE kind = 'token'"),
        *("console_rooms WHERE name = 'ops'", "console_messages WHERE body LIKE '%lunch?%'"),
    ):
        assert team.query(f"SELECT count(*) FROM {made}") == [(1,)], made


async def test_what_is_typed_while_a_message_is_being_sent_is_a_message_of_its_own(team, browser):
    await team.start()
    page = await browser.opens(team, "ann", f"/chat/{team.room}")
    await slow_down(page)
    await page.locator(".composer textarea").press_sequentially("first\nsecond\nthi")

    await expect(page.locator(".prose")).to_have_text(["first", "second"])
    await expect(page.locator(".composer textarea")).to_have_value("thi")


async def test_a_message_whose_answer_is_lost_is_said_once_and_takes_no_draft_away(team, browser):
    await team.start()
    team.model.answer = lambda request: says("Done.")
    page = await browser.opens(team, "ann", "/chat/@helper")
    await lose_the_next_answer(page, "**/chat/*")
    await page.locator(".composer textarea").press_sequentially("first\nand then")

    await expect(page.locator(".sending p")).to_have_count(0)
    await expect(page.locator(".prose")).to_have_text(["first"])
    await expect(page.locator(".composer textarea")).to_have_value("and then")


async def test_files_are_picked_in_turns_and_can_be_removed(team, browser):
    await team.start()
    page = await browser.opens(team, "ann", f"/chat/{team.room}")
    for name in ('the "final" one.txt', "slip.txt", "100%25.txt"):
        await page.locator("[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": b"x"})
    await page.get_by_role("button", name="Remove slip.txt").click()
    await send(page, "see these")

    await expect(page.locator("a.file")).to_have_text(['the "final" one.txt 1 Byte', "100%25.txt 1 Byte"])


async def test_an_edit_can_be_cancelled(team, browser):
    await team.start()
    await team.says("ann", "lunch")
    page = await browser.opens(team, "ann", f"/chat/{team.room}")
    await page.get_by_role("button", name="Edit").click()
    await page.get_by_label("Edit your message").fill("dinner")
    await page.get_by_role("button", name="Cancel").click()

    await expect(page.get_by_label("Edit your message")).to_be_hidden()
    await expect(page.get_by_label("Edit your message")).to_have_value("lunch")


async def test_two_people_give_two_approvals_and_each_has_buttons_only_while_they_can_decide(team, browser):
    await team.start(two_approvals=["ops__deploy"])
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.says("ann", "@helper ship it")
    await thread.card()
    path = f"/chat/{team.room}/{thread.root}"
    ann, ada, bob = [await browser.opens(team, name, path) for name in ("ann", "ada", "bob")]
    await expect(bob.locator(".card")).to_contain_text("Needs two people")
    await expect(bob.locator(".post button")).to_have_count(0)
    await expect(bob.get_by_placeholder("after the decision")).to_be_visible()
    await ann.get_by_role("button", name="Approve").click()

    await expect(ada.locator(".card")).to_contain_text("Approved by Ann · Waiting for a second person")
    await expect(ann.locator(".card .controls button")).to_have_text(["Reject", "Withdraw"])
    assert team.ops.ledger == []
    await ada.get_by_role("button", name="Approve").click()
    await expect(bob.get_by_role("log")).to_contain_text("It is live.")
    assert team.ops.ledger == ["deploy api"]


async def test_a_press_that_is_refused_posts_nothing(team):
    thread, _ = await two_cards(team)
    bob, card = await Visitor.signed_in(team, "bob"), await thread.card()
    answer = await bob.post(f"/chat/{team.room}/{card.id}/control", {"control": "approve"})

    await team.settle()
    assert not any("This waits for" in post.text for post in await thread.posts())
    assert "This waits for Ann" in answer.text
    assert not (await bob.get(page_of(team, "ship the api"))).html.select("[name=control]")


async def test_removing_an_agent_from_a_room_closes_its_cards_there(team):
    thread, _ = await two_cards(team)
    ann, card = await Visitor.signed_in(team, "ann"), await thread.card()
    await ann.post(f"/rooms/{team.room}", {"was": ["ann", "agent/helper"], "member": "ann"})
    await ann.post(f"/chat/{team.room}/{card.id}/control", {"control": "approve"})

    await thread.sees("Closed when the task was stopped", buttons=set())
    await until(lambda: team.query("SELECT state FROM tasks") == [("stopped",)] * 2, "both to stop")
    assert team.ops.ledger == []
