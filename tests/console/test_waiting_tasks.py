"""A task that waits, as the console shows it."""

from playwright.async_api import expect

from tests.console.browser import send
from tests.console.visitors import link_for
from tests.stand_ins.model import call


async def test_a_wait_is_shown_in_the_browsers_time_zone_and_listed(team, browser):
    await team.start()
    page = await browser.signs_in(await link_for(team, "ann"))
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Emulation.setTimezoneOverride", {"timezoneId": "Pacific/Auckland"})
    await page.reload()
    team.model.will(call("wait", seconds=3600))
    await send(page, "remind me in an hour")

    thread = page.get_by_role("region", name="Thread")
    await expect(thread).to_contain_text("(Pacific/Auckland) · A reply ends the wait")
    await expect(thread.get_by_placeholder("Reply to end the wait")).to_be_visible()
    await page.goto(f"{team.bot.url}/activity?state=waiting")
    await expect(page.get_by_role("link", name="remind me in an hour")).to_contain_text("Waits until")
