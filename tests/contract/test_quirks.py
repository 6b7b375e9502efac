"""What the real services do beyond the common case, with the bot as a process of its own."""

import json

import pytest

from tests.stand_ins.model import call, says
from tests.team import Thread
from tests.waiting import until

PATH = r"pkg/__init__.py R&D C:\Users\_x *a* <b> &amp; https://example.org/a_b?c=1&d=2 @ann `x`"


async def test_a_card_shows_exactly_what_will_run(real_team):
    team = await real_team.start(ask=["write_file"])
    arguments = {"path": PATH, "content": f"{PATH}\n```\n"}
    team.model.will(says(f"Saving {PATH}", call("write_file", **arguments)))
    card = await (thread := await team.says("ann", "@helper save it")).card()

    title = next(line for line in card.text.splitlines() if "Proposal" in line)
    assert PATH in title
    assert f"Saving {PATH}" in card.text
    assert json.dumps(arguments, indent=2) in await thread.unfold(card)


@pytest.mark.parametrize("platform", ["slack"])
async def test_slacks_own_notices_start_nothing_and_a_members_app_post_does(real_team):
    team = await real_team.start()
    team.model.will("Hello, Ann.")
    for system in ("slack", "slackbot"):
        await team.dms(system, "You have been removed from #general")
    await until(lambda: len(team.query("SELECT 1 FROM inbox")) == 2, "both notices to be stored")
    await team.idle()
    asked = await team.chat.say("ann", team.room, "@helper hello", bot_id="B7", app_id="A7")

    await Thread(team.chat, team.room, asked).sees("Hello, Ann.")
    assert team.query("SELECT title FROM tasks") == [("hello",)]


@pytest.mark.parametrize("platform", ["mattermost"])
async def test_an_alert_in_blocks_reaches_the_model_and_its_report_leaves_an_unread_mark(real_team):
    team, chat = real_team, real_team.chat
    room = await chat.room("ada", "robo")
    rule = {"agent": "helper", "owner": "ada", "room": f"mattermost:{room}", "bots": True}
    await team.start(tables={"rules": {"alerts": rule | {"contains": ["disk"], "prompt": "Explain it."}}})
    team.model.will("Clear the logs.")
    props = {"mm_blocks": [{"type": "text", "text": "Disk full on db1"}]}
    alert = chat.site.create_post(chat.ids["robo"], {"channel_id": room, "props": props})

    await Thread(chat, room, alert["id"]).sees("Clear the logs.")
    assert "Disk full on db1" in team.model.requests[0].heard
    assert not chat.site.silent


@pytest.mark.parametrize("platform", ["mattermost"])
@pytest.mark.parametrize("slow", [False, True])
async def test_progress_is_silent_only_if_the_answer_will_be_a_new_post(team, patch, slow):
    patch("bot.delivery.view.thread.NOTIFY_AFTER", -1 if slow else 600_000)
    await team.start()
    thread = await team.dms("ann", "hello")
    request = await team.model.asked()
    progress = await thread.sees(buttons={"Stop"})
    request.reply("Hello, Ann.")

    answer = await thread.sees("Hello, Ann.", buttons=set())
    assert team.chat.site.silent == ({progress.id} if slow else set())
    assert answer.id not in team.chat.site.silent
