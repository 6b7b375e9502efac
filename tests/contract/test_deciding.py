import pytest

from tests.stand_ins.model import call, says
from tests.team import Thread
from tests.waiting import until

DEPLOY = says("Version 42 passed its checks.", call("ops__deploy", service="api"))


@pytest.fixture(
    params=[
        "slack",
        "slack-http",
        "matrix",
        "matrix-encrypted",
        "mattermost",
        "mattermost-reactions",
        "console",
    ]
)
def platform(request):
    return request.param


async def test_only_the_requesters_click_runs_the_call_and_only_once(team):
    await team.start()
    team.model.will(DEPLOY, "It is live.")
    thread = await team.says("ann", "@helper ship the api")
    card = await thread.card("Deploy (ops)", "passed its checks", "service: api", "from Ann")
    assert card.notified == {"ann"}

    await thread.click("bob", card, "Approve")
    await thread.sees("This waits for Ann")
    assert team.ops.ledger == []
    await thread.click("ann", card, "Approve")
    await thread.sees("It is live.")
    await thread.sees("Deploy (ops)", "Approved by Ann", buttons=set())
    await thread.click("ada", card, "Approve")
    await thread.sees("already settled")

    assert team.ops.ledger == ["deploy api"]
    assert "ship the api" in team.model.requests[1].heard


async def test_a_rejections_reason_becomes_the_persons_turn(team):
    await team.start()
    team.model.will(DEPLOY, "I will wait for Monday.")
    thread = await team.says("ann", "@helper ship the api")
    await thread.click("ann", await thread.card(), "Reject", reason="not on a Friday")

    await thread.sees("wait for Monday")
    await thread.sees("Rejected by Ann", buttons=set())
    assert "not on a Friday" in team.model.requests[1].turns[-1]["text"]
    assert team.ops.ledger == []


async def test_a_typed_reason_can_be_kept_by_whoever_gave_it(team):
    await team.start()
    team.model.will(DEPLOY, "I will wait for Monday.")
    thread = await team.says("ann", "@helper ship the api")
    await thread.card()
    await thread.reply("ann", "reject never on a Friday")
    await thread.sees("Rejected by Ann", "“remember this”")

    await thread.reply("bob", "remember this")
    await thread.sees("You have given no reason")
    await thread.reply("ann", "Remember this.")
    await thread.sees("Kept for")
    assert team.query("SELECT line, author_name FROM memory") == [("never on a Friday", "Ann")]


async def test_an_approver_keeps_a_reason_from_the_copy_for_the_tasks_room(team):
    await team.start(approvers=["bob"], tables=team.linking("bob"))
    private = await team.chat.dm("ann")
    team.model.will(DEPLOY, "I will wait for Monday.")
    await team.says("ann", "ship the api", room=private)
    card = await team.gets_dm("bob", "Deploy (ops)")
    copy = Thread(team.chat, await team.chat.dm("bob"), card.id)
    await copy.reply("bob", "reject never on a Friday")
    await team.gets_dm("bob", "“remember this”")
    await copy.reply("bob", "remember this")
    await copy.sees("Kept for")

    assert team.query("SELECT line, room FROM memory") == [("never on a Friday", private)]


async def test_replies_wait_for_the_decision_which_can_be_typed(team):
    await team.start()
    team.model.will(DEPLOY, "It is live, and I told the team.")
    thread = await team.says("ann", "@helper ship the api")
    await thread.card()
    await thread.reply("ann", "I would approve if you tell the team")
    await thread.reply("gus", "approve")
    await thread.reply("bob", "and the customers")
    await thread.sees("decision from Ann comes first")
    await team.settle()
    assert team.ops.ledger == []

    await thread.reply("ann", "approve")
    await thread.sees("I told the team")
    assert team.ops.ledger == ["deploy api"]
    assert "and the customers" in team.model.requests[1].news
    assert sum("comes first" in post.text for post in await thread.posts()) == 1


async def test_a_named_approver_decides_from_their_dm(team):
    await team.start(approvers=["bob"], tables=team.linking("bob"))
    team.model.will(DEPLOY, "It is live.")
    thread = await team.says("ann", "@helper ship the api")
    await thread.click("ann", await thread.card("from Bob"), "Approve")
    await thread.sees("This waits for Bob")

    copy = await team.gets_dm("bob", "Deploy (ops)")
    await Thread(team.chat, await team.chat.dm("bob"), copy.id).click("bob", copy, "Approve")
    await thread.sees("It is live.")
    await team.gets_dm("bob", "Approved by Bob")
    assert team.ops.ledger == ["deploy api"]


async def test_a_notify_room_gets_a_question_only_if_all_its_readers_could_open_the_task(team):
    await team.start()
    inner, outer = await team.chat.room("ann", "bob"), await team.chat.room("ann", "bob", "ada")
    team.room = await team.chat.room("ann", "bob")
    await team.restart(notify=[f"{team.chat.platform}:{room}" for room in (inner, outer)])
    team.model.will(call("ask_person", question="Who owns the billing job?", team=True), "Thanks, Bob.")
    thread = await team.says("ann", "@helper find the owner")

    async def posts_in(room):
        return [message for message in await team.chat.messages(room) if message.author == "helper"]

    [copy], [pointer] = await until(lambda: posts_in(inner)), await until(lambda: posts_in(outer))
    assert "billing job" in copy.text
    assert "billing" not in pointer.text and "owner" not in pointer.text
    await Thread(team.chat, inner, copy.id).reply("bob", "I do")
    await thread.sees("Thanks, Bob.")
    assert "I do" in team.model.requests[1].results[0]


@pytest.mark.parametrize("platform", ["mattermost"])
async def test_whoever_takes_an_admins_username_decides_nothing(team):
    await team.start()
    await team.bot.stop()
    team.chat.site.rename(team.chat.ids["ada"], "adelaide")
    team.chat.site.rename(team.chat.ids["bob"], "ada")
    await team.bot.start()
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.says("ann", "@helper ship it")
    card = await thread.card()
    await thread.click("bob", card, "Approve")
    await team.settle()
    assert not team.ops.ledger

    await thread.click("ada", card, "Approve")
    await thread.sees("It is live.")
