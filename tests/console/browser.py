"""Real Chromium. To use it in another folder, import `browser` and `chromium` into its conftest."""

import subprocess
import time

import pytest
from playwright.async_api import async_playwright, expect

from tests.console.visitors import Visitor
from tests.programs import program

DESKTOP = {"viewport": {"width": 1360, "height": 860}}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}

FLAGS = (
    *("--headless", "--no-sandbox", "--no-first-run", "--disable-gpu", "--disable-dev-shm-usage"),
    *("--remote-debugging-port=0", "--disable-background-networking", "--disable-component-update"),
    *("--disable-extensions", "--disable-component-extensions-with-background-pages", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
)

expect.set_options(timeout=20_000)


class Browser:
    def __init__(self, chromium):
        self.chromium, self.problems = chromium, []

    async def signs_in(self, link, screen=DESKTOP, **options):
        """A new page with cookies of its own, signed in through this link. It says yes when asked."""
        page = await self.blank_page(screen, **options)
        await page.goto(link)
        await page.get_by_role("button", name="Sign in").click()
        await page.wait_for_url("**/chat/*")
        return page

    async def opens(self, team, person, path, screen=DESKTOP, **options):
        """A new page at this path, for someone who has signed in before."""
        page = await self.blank_page(screen, **options)
        name, _, value = (await Visitor.signed_in(team, person)).headers["Cookie"].partition("=")
        await page.context.add_cookies([{"name": name, "value": value, "url": team.bot.url}])
        await page.goto(team.bot.url + path)
        return page

    async def blank_page(self, screen=DESKTOP, **options):
        page = await (await self.chromium.new_context(**screen, **options)).new_page()
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("console", self._logged)
        page.on("dialog", self._asked)
        return page

    def _logged(self, message):
        if "Content Security Policy" in message.text:
            self.problems.append(message.text)

    async def _asked(self, dialog):
        if dialog.type != "confirm":
            self.problems.append(f"a script opened a dialog: {dialog.message}")
        await dialog.accept()


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """The address of the one Chromium that all tests share."""
    profile = tmp_path_factory.mktemp("chromium")
    command = [program("chromium"), *FLAGS, f"--user-data-dir={profile}", "about:blank"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            file, deadline = profile / "DevToolsActivePort", time.monotonic() + 60
            while not (file.exists() and "\n" in file.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, "Chromium did not start"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{file.read_text().split()[0]}"
        finally:
            process.terminate()


@pytest.fixture
async def browser(chromium):
    """The test fails if a script throws, or if a page tries anything that its CSP forbids."""
    async with async_playwright() as playwright:
        browser = Browser(await playwright.chromium.connect_over_cdp(chromium))
        yield browser
        await browser.chromium.close()
    assert not browser.problems


async def slow_down(page, milliseconds=150):
    """Adds latency to each of the page's requests."""
    session = await page.context.new_cdp_session(page)
    conditions = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    await session.send("Network.enable")
    await session.send("Network.emulateNetworkConditions", conditions | {"latency": milliseconds})


async def middle_of(button):
    await expect(button).to_be_enabled()
    box = await button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def send(page, text):
    """Type into the last box on the page: the thread's, if one is open."""
    box = page.locator(".composer textarea").last
    await box.fill(text)
    await page.get_by_role("button", name="Send").last.click()
    await expect(box).to_have_value("")
    await expect(page.locator(".sending p")).to_have_count(0)
