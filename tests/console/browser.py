"""Real Chromium. To use these fixtures in another folder, import `browser` into its conftest."""

import pytest
from playwright.async_api import async_playwright, expect

from tests.programs import program

DESKTOP = {"viewport": {"width": 1360, "height": 860}}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}

expect.set_options(timeout=20_000)


class Browser:
    def __init__(self, chromium):
        self.chromium, self.problems = chromium, []

    async def signs_in(self, link, screen=DESKTOP, **options):
        """A new page with cookies of its own, signed in through this link. It says yes when asked."""
        page = await (await self.chromium.new_context(**screen, **options)).new_page()
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("console", self._logged)
        page.on("dialog", self._asked)
        await page.goto(link)
        await page.get_by_role("button", name="Sign in").click()
        await page.wait_for_url("**/chat/*")
        return page

    def _logged(self, message):
        if "Content Security Policy" in message.text:
            self.problems.append(message.text)

    async def _asked(self, dialog):
        if dialog.type != "confirm":
            self.problems.append(f"a script opened a dialog: {dialog.message}")
        await dialog.accept()


@pytest.fixture
async def browser():
    """The test fails if a script throws, or if a page tries anything that its CSP forbids."""
    path = program("chromium")
    async with async_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = Browser(await playwright.chromium.launch(executable_path=path, args=[only_loopback]))
        yield browser
        await browser.chromium.close()
    assert not browser.problems


async def send(page, text):
    """Type into the last box on the page: the thread's, if one is open."""
    box = page.locator(".composer textarea").last
    await box.fill(text)
    await page.get_by_role("button", name="Send").last.click()
    await expect(box).to_have_value("")
