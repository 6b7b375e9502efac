"""Approvals as someone on call meets them: many calls at once, an edit, a rota, and a crash in the middle."""

import pytest

from tests.rollbacks import rollback, rollbacks
from tests.stand_ins.model import says
from tests.waiting import until

__all__ = ["rollbacks"]

SERVICES = [f"svc{number}" for number in range(1, 13)]


@pytest.fixture(params=["slack", "matrix", "mattermost", "console"])
def platform(request):
    return request.param


async def test_someone_on_call_edits_one_drops_one_and_approves_the_rest_through_a_kill(real_team, rollbacks):
    team, chat = real_team, real_team.chat
    has_groups = chat.platform in ("slack", "mattermost")
    tables = rollbacks.config | {
        "groups": {"oncall": {chat.platform: "oncall"} if has_groups else {"room": f"{chat.platform}:rota"}},
        "rules": {"alerts": {"agent": "helper", "room": f"{chat.platform}:alerts", "owner": "ada"}},
    }
    tables["rules"]["alerts"] |= {"contains": ["FIRING"], "prompt": "Deal with this alert.", "bots": True}
    await team.start(tools=["rollback"], approvals={"rollback": {"approvers": ["oncall"]}}, tables=tables)
    if has_groups:
        chat.group("oncall", "bob")
    else:
        await chat.room("bob", name="rota")
    room = await chat.room("ann", "bob", "ada", "robo", name="alerts")
    await team.restart()

    team.model.will(says("Version 1.42 is to blame.", *(rollback(it) for it in SERVICES)), "Rolled back.")
    thread = await team.says("robo", "FIRING: error rate", room=room)
    card = await thread.card("Roll back svc12 to 1.40", "someone in oncall")
    await team.gets_dm("bob", "12 calls of rollback")
    await thread.reply("ann", "approve all")
    await thread.sees("This waits for someone in oncall")

    if chat.platform == "matrix":
        await thread.reply("bob", "edit 3 version=1.41")
    else:
        await chat.edit_call("bob", room, card.id, 3, version="1.41")
    card = await thread.card("Roll back svc3 to 1.41")
    rollbacks.hangs_on = "svc6"
    if chat.platform == "matrix":
        await thread.reply("bob", "drop 7")
        await thread.sees("Dropped by Bob")
        await thread.click("bob", card, "Approve")
    else:
        await chat.pick("bob", room, card.id, [number for number in range(1, 13) if number != 7])

    await until(lambda: len(rollbacks.ledger) == 6, "the sixth call")
    await team.bot.kill()
    await team.bot.start()
    doubt = await thread.sees("Did this happen? Roll back svc6", buttons={"It happened", "It did not happen"})
    assert len(rollbacks.ledger) == 6
    await thread.click("bob", doubt, "It happened")
    await thread.sees("Rolled back.")

    kept = [name for name in SERVICES if name != "svc7"]
    assert rollbacks.ledger == [f"{name} {'1.41' if name == 'svc3' else '1.40'}" for name in kept]
    results = team.model.requests[-1].results
    assert "Bob changed the arguments" in results[2] and "1.41" in results[2]
    assert "Dropped by Bob" in results[6]
    actions = [action for action, _ in team.audit()]
    assert [actions.count(it) for it in ("approve", "drop", "edit")] == [11, 1, 1]
