"""DEMO_SCREENSHOT=docs/demo.png makes the first test take the README's picture."""

import asyncio
import os
import socket
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import expect

from bot.app.first_run.demo import real_model
from tests.console.browser import send
from tests.stand_ins.model import call
from tests.waiting import until


@asynccontextmanager
async def demo(cli, *flags):
    """Gives the link that it opened, and its copy of the sample project. Its port is always taken."""
    opened = cli.folder / "opened"
    cli.environment |= {
        "BROWSER": f"/bin/sh -c 'echo $0 > {opened}' %s",
        "THREADWORK_DATA_DIR": str(cli.folder / "real"),
    }
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = await cli.spawn("demo", "--port", str(taken.getsockname()[1]), *flags)
        try:
            said = (await asyncio.wait_for(process.stdout.readuntil(b"deletes "), 90)).decode()
            folder = Path((await process.stdout.readline()).decode().strip().removesuffix("."))
            link = await until(lambda: opened.exists() and opened.read_text().strip(), "a browser")
            assert link in said
            yield link, folder / "tally"
        finally:
            if process.returncode is None:
                process.terminate()
            _, log = await process.communicate()
            assert process.returncode == 0 and not log, log.decode()
    assert not (folder.exists() or (cli.folder / "real").exists())  # noqa: ASYNC240


async def test_the_tour_goes_from_a_first_message_to_an_approved_result(cli, browser):
    cli.environment = {"PATH": ""}  # The tour needs no program but Python.
    async with demo(cli) as (link, project):
        page = await browser.signs_in(link)
        thread = page.get_by_role("region", name="Thread")
        await send(page, "Prepare the next release of Tally")
        await expect(thread).to_contain_text("I will wait a minute")
        await expect(thread.get_by_role("button", name="Stop")).to_be_visible()
        await send(page, "leave out the CSV export")
        await expect(thread).to_contain_text("Which version is this one?")
        await send(page, "1.5.0")

        approve = thread.get_by_role("button", name="Approve")
        await expect(approve).to_be_visible()
        assert not (project / "releases").exists()
        if picture := os.environ.get("DEMO_SCREENSHOT"):
            await page.screenshot(path=picture, animations="disabled")
        await approve.click()
        await expect(thread).to_contain_text("Published Tally 1.5.0")
        notes = (project / "releases" / "1.5.0.md").read_text()
        assert "A tip can be added" in notes and "CSV" not in notes
        posts = thread.get_by_role("article").filter(has_text="scripted-tour")
        await expect(posts).to_have_count(3)
        await expect(posts.filter(has_text="(Scripted)")).to_have_count(3)


async def test_the_tour_publishes_nothing_that_is_rejected(cli, browser):
    cli.environment = {"ANTHROPIC_API_KEY": "not-for-the-tour"}
    async with demo(cli, "--scripted") as (link, project):
        page = await browser.signs_in(link)
        thread = page.get_by_role("region", name="Thread")
        await send(page, "hello")
        for cue, reply in (("I will wait a minute", "in French"), ("Which version", "you choose")):
            await expect(thread).to_contain_text(cue)
            await send(page, reply)
        await thread.get_by_role("button", name="Reject").click()
        await expect(thread).to_contain_text("Nothing was published.")
        assert not (project / "releases").exists()


async def test_a_local_model_works_on_the_sample_project_and_is_sent_no_key(cli, browser, model, monkeypatch):
    keys = set()
    monkeypatch.setattr(
        "tests.stand_ins.model._has_key", lambda http: not keys.add(http.headers.get("authorization"))
    )
    cli.environment = {"OPENAI_API_KEY": "only-for-openai"}
    model.will(call("run_tests"), "The tests pass.")
    async with demo(cli, "--base-url", f"{model.url}/v1/", "--model", "local") as (link, _):
        page = await browser.signs_in(link)
        await send(page, "run the tests")
        await expect(page.get_by_role("region", name="Thread")).to_contain_text("The tests pass.")
    assert "3 passed" in model.requests[1].news and keys == {None}


async def test_a_model_that_cannot_be_used_is_named(cli, model):
    for flags, problem in {
        ("--base-url", "localhost"): "needs a full address",
        ("--base-url", model.url): "lists no model",
        ("--model", "gpt-5"): "ANTHROPIC_API_KEY",
    }.items():
        ran = await cli.run("demo", "--no-browser", *flags)
        assert ran.code == 1 and problem in ran.err


async def test_a_key_in_the_environment_chooses_the_provider(monkeypatch, model):
    monkeypatch.setattr("bot.engine.models.openai.OPENROUTER", f"{model.url}/v1")
    monkeypatch.setenv("OPENROUTER_API_KEY", " sk-or-123 ")
    chosen = await real_model(None, None)
    assert chosen == {"provider": "openrouter", "model": "openrouter/auto", "api_key": "sk-or-123"}
