"""A batch's forms, in a browser."""

import pytest
from playwright.async_api import expect

from tests.rollbacks import rollback, rollbacks
from tests.stand_ins.model import says

__all__ = ["rollbacks"]


@pytest.mark.parametrize("where", ["chat", "waiting"])
async def test_one_call_is_edited_one_is_left_out_and_the_rest_run(team, browser, rollbacks, where):
    tables = rollbacks.config | {"groups": {"oncall": {"people": ["bob"]}}}
    await team.start(tools=["rollback"], tables=tables, approvals={"rollback": {"approvers": ["oncall"]}})
    calls = (rollback(name, speed="fast") for name in ("api", "web", "<b>queue</b>"))
    team.model.will(says("Version 1.42 is to blame.", *calls), "Over.")
    thread = await team.says("ann", "@helper roll back")
    await thread.card()
    page = await browser.opens(
        team, "bob", f"/chat/{team.room}/{thread.root}" if where == "chat" else "/waiting"
    )

    await page.get_by_text("Edit", exact=True).click()
    form = page.get_by_role("form", name="Edit call 2")
    await form.get_by_label("version").fill("1.41")
    await form.get_by_label("speed").select_option("slow")
    await form.get_by_role("button", name="Save").click()
    card = page.locator(".card.open", has_text="Edited proposal: 3 calls of rollback")
    await card.get_by_text("Pick", exact=True).click()
    await card.get_by_label("1. Roll back api").uncheck()
    await card.get_by_role("button", name="Approve these").click()
    await expect(page.get_by_text("Dropped by Bob")).to_be_visible()
    await thread.sees("Over.")
    assert rollbacks.bodies == [
        {"service": "web", "version": "1.41", "speed": "slow"},
        {"service": "<b>queue</b>", "version": "1.40", "speed": "fast"},
    ]
