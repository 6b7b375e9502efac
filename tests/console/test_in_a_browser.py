import pytest
from playwright.async_api import expect

from tests.console.browser import DESKTOP, PHONE, send
from tests.console.visitors import link_for
from tests.stand_ins.model import call, says

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'><b id=injected>"


@pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
async def test_from_a_first_message_to_an_approved_result(team, browser, screen):
    await team.start()
    page = await browser.signs_in(await link_for(team, "ann"), screen)
    thread = page.get_by_role("region", name="Thread")
    await send(page, "ship the api")
    request = await team.model.asked()
    request.stream("Version 42 passed")
    await expect(thread).to_contain_text("Version 42 passed")
    await thread.get_by_placeholder("Reply to steer it").fill("half a thought")
    request.reply(" its checks.", call("ops__deploy", service="api"))

    await expect(thread.get_by_placeholder("Decide above")).to_have_value("half a thought")
    await expect(page).to_have_title("(1) ship the api · Threadwork")
    team.model.will("It is live.\n\n```mermaid\nerDiagram\n A ||--o{ B\n```\n\n```mermaid\nnonsense\n```")
    await thread.get_by_role("button", name="Approve").click()
    await expect(thread).to_contain_text("Approved by Ann")
    await expect(thread.locator(".diagram img")).to_be_visible()
    await expect(thread.locator(".diagram pre")).to_have_text("nonsense")
    assert await thread.locator(".diagram img").evaluate("image => image.decode().then(() => true)")
    assert team.ops.ledger == ["deploy api"]


async def test_pages_follow_what_happens_elsewhere_without_reloading(team, browser):
    await team.start()
    page = await browser.signs_in(await link_for(team, "ann"))
    await page.get_by_role("link", name="Activity").click()
    await expect(page.get_by_text("No tasks yet")).to_be_visible()
    thread = await team.says("ann", "@helper ship the api")
    await page.get_by_role("link", name="ship the api").click()
    await page.wait_for_url("**/tasks/*")
    await page.evaluate("window.neverReloaded = true")
    request = await team.model.asked()
    request.stream("Still typing")
    await expect(page.get_by_role("log")).to_contain_text("Still typing")
    request.reply(call("ops__deploy", service="api"))

    await page.get_by_text("Give a reason").click()
    await page.get_by_label("Reason").fill("not on a Friday")
    await page.get_by_label("Remember this").check()
    await thread.reply("bob", "please hurry")
    await expect(page.get_by_role("log")).to_contain_text("please hurry")
    team.model.will("Monday, then.")
    await page.get_by_role("button", name="Reject").click()
    await expect(page.get_by_role("log")).to_contain_text("Monday, then.")
    assert team.query("SELECT line FROM memory") == [("not on a Friday",)]

    await team.restart()
    team.model.will("You are welcome.")
    await thread.reply("bob", "thanks")
    await expect(page.get_by_role("log")).to_contain_text("You are welcome.")
    assert await page.evaluate("window.neverReloaded")


async def test_a_message_is_sent_by_keyboard_with_a_file_then_edited_and_deleted(team, browser):
    await team.start()
    page = await browser.signs_in(await link_for(team, "ann"))
    await page.goto(f"{team.bot.url}/chat/{team.room}")
    await page.get_by_role("button", name="Send").click()
    await expect(page.get_by_role("status").last).to_have_text("Write a message first.")
    file = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"Friday"}
    await page.locator("[type=file]").set_input_files(file)
    await page.keyboard.press("/")
    await page.keyboard.type("lunch")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("link", name="notes.txt")).to_be_visible()

    await page.get_by_role("button", name="Edit").click()
    await page.get_by_label("Edit your message").fill("dinner")
    await page.get_by_role("button", name="Save").click()
    await expect(page.locator(".prose")).to_have_text("dinner")
    await page.get_by_role("button", name="Delete").click()
    await expect(page.locator(".message")).to_have_count(0)


async def test_markup_from_people_models_and_tools_stays_text_on_every_page(team, browser):
    await team.start(description=MARKUP)
    links = '[a](javascript:alert(3)) ![b](http://127.0.0.1:1/pixel) https://example.org/"onclick=alert(4)'
    diagram = f'```mermaid\ngraph LR\n a["<img src=x onerror=alert(5)>"]\n```\n\n```{MARKUP}\n{MARKUP}\n```'
    team.model.will(
        says(MARKUP, call("ops__lookup", service=MARKUP), thought=MARKUP),
        f"{MARKUP} {links}\n\n{diagram}",
        says(MARKUP, call("ops__deploy", service=MARKUP)),
    )
    thread = await team.says("ada", f"@helper {MARKUP}", files={f"{MARKUP}.png": b"x"})
    await thread.sees("Finished")
    await thread.reply("ada", f"remember {MARKUP}")
    await thread.reply("ada", MARKUP)
    await thread.card()
    page, [(id,)] = await browser.signs_in(await link_for(team, "ada")), team.query("SELECT id FROM tasks")

    for path in (
        *(f"chat/{team.room}/{thread.root}", f"tasks/{id}", f"tasks/{id}/trace", f"sagas/{id}"),
        *("waiting", f"activity?q={MARKUP[:20]}", "memory", "agents", "audit"),
    ):
        await page.goto(f"{team.bot.url}/{path}")
        await expect(page.locator("main")).to_contain_text("<img src=x onerror")
        planted = "#injected, [onerror], [onclick], main script, [href^=javascript], img[src^=http]"
        await expect(page.locator(planted)).to_have_count(0)
