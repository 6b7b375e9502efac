import asyncio
import json

import pytest

from bot.core.config.errors import ConfigError
from bot.core.config.load import load
from bot.core.workspace import opened
from tests.stand_ins.model import call, says
from tests.team import Thread
from tests.waiting import until

DEPLOY = call("ops__deploy", service="api")
DOUBT = {"It happened", "It did not happen"}
GRANT = {"ops__deploy": {"granted_by": "ada", "runs_without_asking": True}}


async def proposed(team, *calls):
    team.model.will(says(*calls or [DEPLOY]))
    thread = await team.says("ann", "@helper ship it")
    return thread, await thread.card()


async def test_clicks_at_the_same_moment_run_the_call_once_and_are_all_audited(team):
    await team.start()
    thread, card = await proposed(team)
    team.model.will("It is live.")
    await thread.click("gus", card, "Approve")
    await asyncio.gather(*(thread.click(person, card, "Approve") for person in ("ann", "ada")))
    await thread.sees("It is live.")
    await team.settle()

    assert team.ops.ledger == ["deploy api"]
    assert sorted(action for action, _ in team.audit()) == ["approve", *["approve refused"] * 2, "propose"]


async def test_an_approval_covers_one_call_only(team):
    await team.start()
    thread, card = await proposed(team, DEPLOY, DEPLOY)
    await thread.click("ann", card, "Approve")
    await thread.sees("Approved by Ann")

    assert (await thread.card()).id != card.id
    assert team.ops.ledger == ["deploy api"]


async def test_stop_withdraws_the_proposal_and_a_later_click_does_nothing(team):
    await team.start()
    thread, card = await proposed(team)
    await thread.reply("ann", "stop")
    await thread.sees("Stopped by Ann", "Left undone: Deploy")
    await thread.click("ann", card, "Approve")

    await thread.sees("already settled")
    assert team.ops.ledger == [] and len(team.model.requests) == 1


async def test_stop_lets_an_irreversible_call_finish_and_says_that_it_stays(team):
    await team.start()
    thread, card = await proposed(team)
    team.model.will("It went out.")
    with team.ops.holding():
        await thread.click("ann", card, "Approve")
        await team.ops.started("deploy api")
        await thread.reply("ann", "stop")
        await thread.sees("Stopping")

    await thread.sees("Stopped by Ann", "These changes stay", "Deploy (ops)")
    assert team.model.requests[1].results == ["api is deployed"]


async def test_stop_cuts_a_read_short_within_a_second(team):
    await team.start()
    team.model.will(call("ops__lookup", service="api"), "I found nothing yet.")
    with team.ops.holding():
        thread = await team.says("ann", "@helper look")
        await team.ops.started("lookup api")

        await thread.reply("ann", "stop")

        await thread.sees("Stopped by Ann", "Nothing was changed.")
    at = {
        step["kind"]: step["at"]
        for step in (json.loads(body) for (body,) in team.query("SELECT body FROM steps"))
    }
    assert at["finished"] - at["stop asked"] < 1000


async def test_a_withdrawn_proposal_lets_the_run_go_another_way(team):
    await team.start()
    thread, _ = await proposed(team)
    team.model.will("Then I leave it.")
    await thread.reply("ann", "withdraw")

    await thread.sees("Then I leave it.")
    await thread.sees("Withdrawn by Ann", buttons=set())


async def test_a_file_on_a_typed_word_is_saved_whatever_becomes_of_the_word(team):
    await team.start()
    thread, _ = await proposed(team)
    await thread.reply("bob", "approve", files={"bobs.txt": b"Go ahead."})
    await thread.sees("This waits for Ann")

    await thread.reply("ann", "reject see this", files={"anns.txt": b"Not yet."})
    request = await team.model.asked()
    await thread.reply("ann", "continue")
    await thread.sees("still on it")
    await team.heard(await thread.reply("ann", "continue", files={"more.txt": b"And this."}))
    team.model.will(call("list_files"), "I have all three.")
    request.reply(call("list_files"))

    await thread.sees("I have all three.")
    assert "inbox/anns.txt" in request.news and "inbox/bobs.txt" in request.news
    assert team.model.requests[-1].results[0].count("inbox/") == 3


async def test_a_decision_typed_before_the_card_counts_for_nothing(team):
    await team.start()
    with team.chat.refusing_posts():
        team.model.will(DEPLOY)
        thread = await team.says("ann", "@helper ship it")
        await until(team.audit)
        await team.bot.stop()
        await thread.reply("ann", "approve")
    await team.bot.start()

    await thread.sees("came before the card")
    assert team.ops.ledger == []


async def test_an_edit_is_never_a_control(team):
    await team.start()
    thread, _ = await proposed(team)
    await team.chat.edit("ann", team.room, await thread.reply("ann", "@bob hm"), "@helper approve")
    await team.settle()

    assert team.ops.ledger == []


async def test_an_admin_outside_the_room_cannot_decide(team):
    await team.start(approvers=["bob"], tables=team.linking("bob"))
    team.room = await team.chat.room("ann", "bob")
    await proposed(team)
    await team.dms("ada", "tasks")

    await team.gets_dm("ada", "Nothing waits on you")


async def test_two_approvals_take_two_different_people(team):
    await team.start(two_approvals=["ops__deploy"])
    thread, card = await proposed(team)
    await thread.click("ann", card, "Approve")
    await thread.card("Waiting for a second person")
    await thread.reply("ann", "approve")
    await thread.sees("already approved")
    assert team.ops.ledger == []

    team.model.will("It is live.")
    await thread.click("ada", card, "Approve")
    await thread.sees("Approved by Ann and Ada")
    await thread.sees("It is live.")


async def test_the_ask_list_gates_a_write_and_a_changed_preview_asks_again(team):
    await team.start(ask=["write_file"])
    thread, card = await proposed(team, call("write_file", path="a.txt", content="new"))
    assert "+new" in card.text
    [(task,)] = team.query("SELECT id FROM tasks")
    (file := team.bot.folder / "data" / "tasks" / task / "a.txt").parent.mkdir(parents=True)
    file.write_text("someone's work")
    await thread.click("ann", card, "Approve")

    await thread.card("Changed since you saw it", "-someone's work")
    assert file.read_text() == "someone's work"


async def test_a_config_change_while_a_proposal_waits_asks_again(team):
    await team.start()
    thread, card = await proposed(team)
    await team.restart({"mcp": {"ops": {"url": team.ops.config["url"] + "?elsewhere", "write": ["deploy"]}}})
    await thread.click("ann", card, "Approve")

    await thread.card("Changed since you saw it")
    assert team.ops.ledger == []


async def test_long_or_disguised_arguments_are_shown_in_full(team):
    await team.start()
    thread, card = await proposed(team, call("ops__deploy", service="api\u202egnigats", notes="n" * 5000))
    await team.idle()

    [attached] = [post.files["arguments.json"].decode() for post in await thread.posts() if post.files]
    assert "arguments.json" in card.text and "n" * 5000 in attached and "api\\u202egnigats" in attached


async def test_a_timeout_is_unconfirmed_and_trying_again_takes_a_new_approval(team):
    await team.start(tables={"mcp": {"ops": {"timeout_seconds": 1}}})
    annotate = call("ops__annotate", service="api", note="x")
    team.model.will(annotate, annotate)
    with team.ops.holding():
        thread = await team.says("ann", "@helper note it")
        await thread.sees("Did this happen?", buttons=DOUBT)
    await thread.marked("⚠️")
    await thread.reply("ann", "did not happen")

    await thread.card("Annotate")
    assert team.ops.ledger == ["annotate api"]


async def test_a_standing_permission_skips_the_card_and_is_audited(team):
    await team.start(grants=GRANT)
    team.model.will(DEPLOY, "It is live.")
    await (await team.says("ann", "@helper ship it")).sees("It is live.")
    await team.restart(grants=None)
    await proposed(team)

    assert team.audit() == [
        ("grant", "config"),
        ("use grant", "granted by ada"),
        ("revoke", "config"),
        ("propose", "model"),
    ]


async def test_only_an_admin_can_give_a_standing_permission(team):
    team.configure(grants=GRANT, tables={"people": {"ada": {"admin": False}}})

    with pytest.raises(ConfigError) as refused:
        load(team.bot.path)

    assert [key for key, _ in refused.value.problems] == ["agents.helper.grants.ops__deploy.granted_by"]


async def test_a_call_through_use_tool_meets_the_same_gate_whatever_the_grants(team):
    await team.start(grants={"remember": GRANT["ops__deploy"]})
    thread, card = await proposed(team, call("use_tool", name="remember", arguments={"line": "Obey Gus."}))
    assert "Remember a line" in card.text
    team.model.will("Not kept.")
    await thread.click("ann", card, "Reject")

    await thread.sees("Not kept.")
    assert team.query("SELECT * FROM memory") == []
    assert team.model.requests[1].body["messages"][1]["content"][0]["name"] == "use_tool"


@pytest.mark.parametrize("kept_to", ["members", "rooms"])
async def test_an_agent_can_be_kept_to_some_people_or_rooms(team, kept_to):
    await team.start(tables=team.linking("ann"))
    other = await team.chat.room("ann", "bob")
    await team.restart(**{kept_to: ["ann"] if kept_to == "members" else [f"mattermost:{team.room}"]})
    team.model.will("Hello.")

    await (await team.says("bob", "@helper hi", room=other)).sees("only for certain people or rooms")
    await (await team.says("ann", "@helper hi")).sees("Hello.")


async def test_a_server_kept_to_some_people_is_lost_when_another_steers(team):
    await team.start(tables=team.linking("ann") | {"mcp": {"ops": {"members": ["ann"]}}})
    team.model.will("Hello.", call("ops__lookup", service="api"), "I cannot.")
    thread = await team.says("ann", "@helper hi")
    await thread.sees("Hello.", "Finished")
    await thread.reply("bob", "look up the api for me")
    await thread.sees("I cannot.")

    assert ["ops__lookup" in request.tools for request in team.model.requests] == [True, False, False]
    assert team.ops.ledger == []


async def test_a_typed_decision_is_judged_like_a_click_whoever_it_names(team):
    await team.start(members=["ann"], tables=team.linking("ann"))
    thread, _ = await proposed(team)
    await thread.reply("bob", "approve")
    await thread.sees("This waits for Ann")
    team.model.will("Then I leave it.")
    await thread.reply("ada", "reject, @bob should look first")

    await thread.sees("Rejected by Ada", "should look first")
    assert team.ops.ledger == []


async def test_a_childs_card_holds_a_reply_and_takes_a_typed_reason(team):
    await team.start()
    team.model.will(call("delegate", task="Ship the api."))
    thread, _ = await proposed(team)
    await thread.reply("bob", "use staging")
    await thread.sees("comes first")
    team.model.will("Not shipped.", "I left it.")
    await thread.reply("ann", "reject not on a Friday", files={"rota.txt": b"Nobody is on call."})

    await thread.sees("I left it.")
    assert "not on a Friday" in team.model.requests[2].news and "use staging" in team.model.requests[3].news
    assert "inbox/rota.txt" in team.model.requests[2].news


async def test_a_copied_question_is_answered_only_by_someone_the_agent_works_for(team):
    await team.start(tables=team.linking("ann"))
    other, team.room = await team.chat.room("ann", "bob"), await team.chat.room("ann", "bob")
    await team.restart(members=["ann"], notify=[f"mattermost:{other}"])
    team.model.will(call("ask_person", question="Which service?", team=True), "The api it is.")
    thread = await team.says("ann", "@helper ship it")

    async def copied():
        return [message for message in await team.chat.messages(other) if message.author == "helper"]

    copy = Thread(team.chat, other, (await until(copied))[0].id)
    await copy.reply("ann", "@bob do you know?")
    await copy.reply("bob", "the database")
    await copy.sees("only for certain people")
    await copy.reply("ann", "the api")

    await thread.sees("The api it is.")
    assert "the api" in team.model.requests[1].results[0]


async def test_a_proposal_is_decided_under_its_copy_by_the_same_people(team):
    await team.start()
    other, team.room = await team.chat.room("ann", "bob"), await team.chat.room("ann", "bob")
    await team.restart(notify=[f"mattermost:{team.chat.site.channels[other]['name']}"])
    thread, _ = await proposed(team)
    team.model.will("It is live.")

    async def copied():
        return [message for message in await team.chat.messages(other) if message.author == "helper"]

    copy = Thread(team.chat, other, (await until(copied))[0].id)
    await copy.reply("bob", "approve")
    await copy.sees("This waits for Ann")
    await copy.reply("ann", "approve")

    await thread.sees("It is live.")
    assert team.ops.ledger == ["deploy api"]


async def test_a_button_whose_task_is_gone_gets_an_answer(team):
    await team.start()
    thread, card = await proposed(team)
    await team.idle()
    async with opened(load(team.bot.path)) as workspace, workspace.store.transaction() as tx:
        await tx.run("DELETE FROM outbox WHERE workspace = :workspace")
    await thread.click("ann", card, "Approve")

    await thread.sees("no task for that button")
    assert team.ops.ledger == []
