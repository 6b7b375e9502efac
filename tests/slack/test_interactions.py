import pytest

from adapters.events import Click
from adapters.interface import Place
from adapters.posts import Fold, Post
from storage.chat import Person
from tests.stand_ins.slack.blocks import visible

ANN = Person("slack", "U0ANN", "Ann")
CARD = Post("card", title="Deploy?", buttons=("approve", "reject"), notify=(ANN,))
both_ways = pytest.mark.parametrize("chat_options", [{}, {"http": True}], ids=["socket", "http"])


@both_ways
async def test_a_click_carries_its_key_and_the_role_at_that_moment(chat, agent, room):
    root = await chat.say("ann", room, "@helper deploy")
    await agent.events(1)
    card = await agent.show(room, CARD, root, key="call.1")
    chat.workspace.users["U0ANN"]["is_restricted"] = True
    await chat.click("ann", room, card, "Approve")
    await chat.click("ann", room, card, "Approve")
    click = Click(room, root, "call.1", Person("slack", "U0ANN", "Ann", "guest"), "approve")
    assert (await agent.events(3))[1:] == [click, click]


@both_ways
@pytest.mark.parametrize("reason", ["", "not on a <Friday>"])
async def test_reject_counts_when_its_modal_is_submitted_even_after_a_restart(chat, running, room, reason):
    async with running() as agent:
        card = await agent.show(room, CARD)
        modal = await chat.press("ann", room, card, "Reject")
        assert not agent.host.deliveries
    async with running() as agent:
        await chat.submit("ann", card, modal, reason)
        assert await agent.events(1) == [Click(room, card, "key", ANN, "reject", reason)]


@pytest.mark.parametrize(("reason", "remember"), [("never on Fridays", True), ("", False)])
async def test_a_reason_can_be_marked_to_be_remembered(chat, agent, room, reason, remember):
    card = await agent.show(room, CARD)
    await chat.click("ann", room, card, "Reject", reason, remember=True)
    assert await agent.events(1) == [Click(room, card, "key", ANN, "reject", reason, remember=remember)]


async def test_reject_still_counts_if_its_modal_cannot_open(chat, agent, room):
    card = await agent.show(room, CARD)
    assert await chat.press("ann", room, card, "Reject", trigger_seconds=0) is None
    assert await agent.events(1) == [Click(room, card, "key", ANN, "reject")]


async def test_a_fold_opens_in_a_modal_as_it_reads_now(chat, agent, room):
    post = Post("answer", text="Done", folds=(Fold("Steps", "one step"),))
    answer = await agent.show(room, post)
    assert "one step" not in (await chat.messages(room))[0].text
    agent.host.posts["key"] = Post("answer", folds=(Fold("Steps", "|a|b|\n|-|-|\n|<x>|2|"),))
    assert "<x>" in await chat.unfold("ann", room, answer)
    agent.host.posts.clear()
    assert "This has changed" in await chat.unfold("ann", room, answer)
    assert not agent.host.deliveries


@both_ways
async def test_the_home_tab_shows_each_person_their_own_overview(chat, agent):
    assert visible((await chat.home("ann"))["blocks"]) == "Nothing waits on Ann."
    assert visible((await chat.home("bob"))["blocks"]) == "Nothing waits on Bob."


@pytest.mark.parametrize("chat_options", [{"agent_app": True}])
async def test_an_agent_app_shows_its_status_and_can_be_stopped_natively(chat, agent, room):
    root = await chat.say("ann", room, "@helper go")
    reply = await agent.show(room, Post("progress", text="1", state="working"), root)
    await chat.stop_natively("ann", room, root)
    assert (await agent.events(2))[1] == Click(room, root, None, ANN, "stop")
    for state, status in (("working", "processing"), ("approval", "suspended"), ("stopped", "active")):
        [page] = agent.writer.render("key", Post("progress", text="2", state=state))
        await agent.writer.edit(Place(room, root), reply, "key", page)
        assert chat.workspace.statuses[room, root] == status
    assert chat.slack.calls["agents.sessions.setStatus"] == 3


@pytest.mark.parametrize("chat_options", [{"agent_app": True}])
async def test_native_status_ends_with_the_last_reply_that_is_deleted(chat, agent, room):
    root = await chat.say("ann", room, "thanks")
    above, below = [await agent.show(room, Post("progress", state="working"), root) for _ in range(2)]
    await agent.writer.delete(room, above)
    assert chat.workspace.statuses[room, root] == "processing"
    await agent.writer.delete(room, below)
    assert chat.workspace.statuses[room, root] == "active"


@pytest.mark.parametrize(("chat_options", "calls"), [({"agent_app": True}, 1), ({}, 0)])
async def test_native_status_is_opt_in_and_never_fails_a_post(chat, agent, room, calls):
    chat.slack.faults["agents.sessions.setStatus"] = "feature_disabled"
    sent = await agent.show(room, Post("progress", text="1", state="working"))
    assert [seen.id for seen in await chat.messages(room)] == [sent]
    assert chat.slack.calls["agents.sessions.setStatus"] == calls
