from base64 import b64decode, b64encode
from dataclasses import replace

import aiohttp
import pytest

from adapters.events import Click
from adapters.mattermost import buttons
from adapters.posts import Fold, Post
from storage.chat import Person
from storage.database import StorageError

CARD = Post(
    "card", title="Deploy?", buttons=("approve", "reject"), folds=(Fold("Arguments", "to: @channel"),)
)
NO_BUTTONS = pytest.mark.parametrize("chat", [{"buttons": False}], indirect=True)


@pytest.fixture
async def card(agent, room):
    return await agent.show(room, CARD)


async def status(url, body):
    async with aiohttp.request("POST", url, json=body) as response:
        return response.status


def callback(chat, card, label="Approve", person="ann"):
    """What the server would send for this click."""
    post, user = chat.site.posts[card], chat.ids[person]
    integration = chat.site.actions(post)[label]["integration"]
    body = {"user_id": user, "post_id": card, "channel_id": post["channel_id"]}
    trigger = chat.integrations.trigger(user, post["channel_id"])
    return integration["url"], body | {"trigger_id": trigger, **integration}


async def test_a_press_that_cannot_be_stored_fails_in_the_open(chat, host, card, caplog):
    async def full_disk(*_):
        raise StorageError("the disk is full")

    host.accept = full_disk
    assert await status(*callback(chat, card)) == 503
    assert "the disk is full" in caplog.text and "Traceback" not in caplog.text


async def test_a_click_says_who_pressed_what_on_which_post(chat, agent, room):
    root = await chat.say("ann", room, "@helper deploy")
    await chat.click("bob", room, await agent.show(room, CARD, root, key="task:card"), "Approve")
    bob = Person("mattermost", chat.ids["bob"], "Bob")
    assert Click(room, root, "task:card", bob, "approve") in await agent.events(2)


async def test_every_control_has_a_button_that_works_after_an_edit(chat, agent, room, card):
    await agent.change(room, card, Post("card", buttons=("happened", "did not happen", "stop")))
    for label in ("It happened", "It did not happen", "Stop"):
        await chat.click("ann", room, card, label)
    clicks = [(click.thread, click.control) for click in await agent.events()]
    assert clicks == [(card, "happened"), (card, "did not happen"), (card, "stop")]


async def test_buttons_outlive_a_restart(chat, running, room):
    async with running() as agent:
        card = await agent.show(room, CARD)
    async with running() as agent:
        await chat.click("ann", room, card, "Approve")
        assert [click.control for click in await agent.events()] == ["approve"]


async def test_standing_is_looked_up_at_the_click(chat, agent, room, card):
    await chat.say("bob", room, "hello")
    await agent.events(1)
    chat.site.users[chat.ids["bob"]]["roles"] = "system_guest"
    await chat.click("bob", room, card, "Approve")
    assert (await agent.events())[-1].person.standing == "guest"


@pytest.mark.parametrize(("reason", "remember"), [("", False), ("Not on Fridays", False), ("Never", True)])
async def test_reject_asks_for_a_reason(chat, agent, room, card, reason, remember):
    await chat.click("ann", room, card, "Reject", reason, remember)
    [click] = await agent.events()
    assert (click.control, click.reason, click.remember) == ("reject", reason, remember)


async def test_a_dialog_left_open_decides_nothing(chat, agent, card):
    await chat.integrations.press(chat.ids["ann"], card, "Reject")
    assert chat.ids["ann"] in chat.integrations.dialogs
    assert await agent.events() == []


async def test_a_dialog_that_does_not_open_says_what_to_type(chat, agent, room, card):
    chat.server.failing["open_dialog"] = 500
    await chat.click("ann", room, card, "Reject")
    assert "Reply `reject`" in chat.integrations.ephemeral[chat.ids["ann"]][0]
    assert await agent.events() == []


async def test_an_expired_dialog_says_so(chat, agent, room, card, monkeypatch):
    monkeypatch.setattr(buttons, "DIALOG_SECONDS", -1)
    await chat.integrations.press(chat.ids["ann"], card, "Reject")
    assert "expired" in (await chat.integrations.submit(chat.ids["ann"], room, {}))["error"]
    assert await agent.events() == []


async def test_a_fold_opens_for_one_person_and_decides_nothing(chat, agent, room, card):
    assert "to:" not in chat.seen(card).text
    assert await chat.unfold("ann", room, card) == "Arguments\nto: @channel"
    assert await agent.events() == []


@pytest.mark.parametrize("fields", ["{now}", "{now}:{channel}", "{channel}:{now}"])
async def test_a_forged_click_decides_nothing(chat, agent, card, fields):
    chat.integrations.signed = f"{{id}}:{{user}}:{fields}:"
    url, real = callback(chat, card, "Reject", "bob")
    ann, bob, seal = chat.ids["ann"], chat.ids["bob"], real["context"]["seal"]
    borrowed = b64encode(b64decode(real["trigger_id"]).replace(bob.encode(), ann.encode())).decode()
    forgeries = [
        {"context": {"action": "approve"}},
        {"context": {"seal": seal.replace("reject", "approve")}},
        {"context": {"seal": 7}},
        {"user_id": ann},
        {"user_id": ann, "trigger_id": borrowed},
        {"trigger_id": ""},
        {"channel_id": await chat.dm("bob")},
    ]
    for body in [[], "text", {}, *(real | forgery for forgery in forgeries)]:
        assert await status(url, body) == 403, body
    assert await agent.events() == [] and not chat.integrations.dialogs
    assert await status(url, real) == 200


async def test_a_replayed_click_decides_nothing_even_on_another_button_after_a_restart(chat, running, room):
    async with running() as agent:
        card = await agent.show(room, CARD)
        url, first = callback(chat, card, "Arguments")
        replay = callback(chat, card)[1] | {"trigger_id": first["trigger_id"]}
        assert [await status(url, body) for body in (first, first, replay)] == [200, 403, 403]
    async with running() as agent:
        await status(url, replay)
        assert await agent.events() == []


async def test_a_click_held_back_for_minutes_decides_nothing(chat, agent, room, card):
    url, old = callback(chat, card)
    chat.site.skew += 600_000
    await chat.unfold("bob", room, card)
    assert await status(url, old) == 403


async def test_a_dialogs_state_is_good_for_one_rejection_by_one_person(chat, agent, room, card):
    ann = chat.ids["ann"]
    await chat.integrations.press(ann, card, "Reject")
    opened = chat.integrations.dialogs[ann]
    state, (url, click) = opened["dialog"]["state"], callback(chat, card)
    assert await status(opened["url"], {"state": state, "user_id": chat.ids["bob"]}) == 403
    assert await status(opened["url"], {"state": state.replace("reject", "approve"), "user_id": ann}) == 403
    assert await status(url, click | {"context": {"seal": state}}) == 403
    for reason in ("first", "second"):
        await chat.integrations.submit(ann, room, {"reason": reason}, opened)
    assert [(click.control, click.reason) for click in await agent.events()] == [("reject", "first")]


@NO_BUTTONS
async def test_with_no_public_url_a_card_shows_everything_and_takes_reactions(chat, agent, room, card):
    assert not agent.writer.has_buttons and not chat.site.actions(chat.site.posts[card])
    assert "to: @channel" in chat.seen(card).text and "“approve” or “reject”" in chat.seen(card).text
    await agent.writer.react(room, card, "✅")
    await chat.click("ann", room, card, "Approve")
    ann = Person("mattermost", chat.ids["ann"], "Ann")
    assert await agent.events(1) == [Click(room, card, "key", ann, "approve", route="reaction")]


@NO_BUTTONS
async def test_a_reaction_after_the_decision_is_still_heard(chat, agent, room, card):
    await agent.change(room, card, replace(CARD, buttons=()))
    await chat.click("bob", room, card, "Approve")
    assert [click.control for click in await agent.events(1)] == ["approve"]


@NO_BUTTONS
async def test_a_reaction_on_an_answer_or_on_a_copied_card_is_no_click(chat, agent, room, card):
    props = chat.site.posts[card]["props"]
    copy = chat.site.create_post(chat.ids["bob"], {"channel_id": room, "props": props})["id"]
    answer = await agent.show(room, Post("answer", text="Done."), key="answer")
    for message, emoji in [
        (copy, "white_check_mark"),
        (answer, "+1"),
        (answer, "white_check_mark"),
        (card, "tada"),
    ]:
        chat.site.react(chat.ids["ann"], message, emoji)
    await chat.say("ann", room, "last")
    assert not any(isinstance(event, Click) for event in await agent.events(2))
