import pytest
from playwright.async_api import expect

from bot.app.first_run.tour import kept_changes, version_in
from tests.console.browser import send
from tests.first_run.test_demo import demo

CHANGES = ["Odd cents", "A tip", "Export to CSV"]


@pytest.mark.parametrize(
    ("correction", "kept"),
    [
        ("keep the tip but leave out the CSV export", ["Odd cents", "A tip"]),
        ("drop the tip and the cents, keep CSV", ["Export to CSV"]),
        ("don't include the tip", ["Odd cents", "Export to CSV"]),
        ("do not drop the tip", CHANGES),
        ("keep only the tip", ["A tip"]),
        ("the tip is nice", CHANGES),
    ],
)
def test_a_correction_leaves_out_only_what_it_says(correction, kept):
    assert kept_changes(CHANGES, [correction]) == kept


@pytest.mark.parametrize(
    ("answer", "version"),
    [("2.0", "2.0.0"), ("v2", "2.0.0"), ("after 3 fixes, 1.3.1.", "1.3.1"), ("any", "")],
)
def test_a_version_is_the_one_that_was_typed(answer, version):
    assert version_in(answer) == version


async def test_the_tour_goes_on_after_stop_and_says_when_a_version_exists(cli, browser):
    async with demo(cli, "--scripted") as (link, project):
        (project / "releases").mkdir()
        (project / "releases" / "2.0.0.md").touch()
        page = await browser.signs_in(link)
        thread = page.get_by_role("region", name="Thread")
        await send(page, "release")
        await expect(thread).to_contain_text("I will wait a minute")
        await thread.get_by_role("button", name="Stop").click()
        await expect(thread).to_contain_text("Reply “continue” to resume")
        await send(page, "continue")
        await expect(thread.locator(".progress")).to_contain_text("I will wait a minute")
        await send(page, "keep the tip but leave out the CSV export")
        for question, version in (("Which version is this", "2.0"), ("2.0.0 is already published", "2.1")):
            await expect(thread.locator(".card.open")).to_contain_text(question)
            await send(page, version)
            await thread.get_by_role("button", name="Approve").click()

        await expect(thread).to_contain_text("Published Tally 2.1.0")
        notes = (project / "releases" / "2.1.0.md").read_text()
        assert "A tip can be added" in notes and "CSV" not in notes


async def test_whoever_signs_out_of_the_demo_finds_a_fresh_link_in_its_terminal(cli, browser, monkeypatch):
    processes, spawn = [], cli.spawn

    async def remembered(*arguments):
        processes.append(await spawn(*arguments))
        return processes[0]

    monkeypatch.setattr(cli, "spawn", remembered)
    async with demo(cli, "--scripted") as (link, _):
        page = await browser.signs_in(link)
        await page.get_by_role("link", name="Settings").click()
        await page.get_by_role("button", name="Sign out").click()
        await expect(page.locator("main")).to_contain_text(
            "The terminal that runs the demo shows a fresh link"
        )

        await browser.signs_in((await processes[0].stdout.readline()).decode().split()[-1])
