import shutil

import pytest

from adapters.events import Unreadable
from adapters.interface import Place
from adapters.matrix import keys
from adapters.posts import Post
from tests.platforms.matrix_user import PASSWORD
from tests.waiting import until


@pytest.fixture
def encrypted():
    return True


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(keys, "LATE_KEY_SECONDS", 0.01)


async def test_old_and_new_messages_are_readable_after_a_restart_and_after_a_new_token(chat, running):
    async with running() as agent:
        room = await chat.room("ann")
        root = await chat.say("ann", room, "one")
        await agent.show(room, Post("answer", text="two"), root)
    last = await chat.say("ann", room, "three", root)

    async with running() as agent:
        assert await agent.texts_up_to(last) == ["one", "three"]
        await agent.show(room, Post("answer", text="four"), root)

    await chat.users["helper"].sign_in_again()
    async with running() as agent:
        await agent.reads(await chat.say("ann", room, "five", root))
        await agent.show(room, Post("answer", text="six"), root)
        history = await agent.directory.history(Place(room, root), None, 20)
    everything = ["one", "two", "three", "four", "five", "six"]
    assert [message.text for message in history] == everything
    assert [seen.text for seen in await chat.messages(room)] == everything


async def test_a_message_ahead_of_its_key_is_unreadable_until_the_key_comes(chat, agent, room, impatient):
    ann = chat.users["ann"]
    async with ann.holding_back_keys():
        message = await chat.say("ann", room, "@helper early")
        early = await agent.reads(message)
        assert early == Unreadable(room, message, None, await agent.directory.person(ann.id))
        assert agent.host.retries == 0
    await until(lambda: agent.host.retries)
    assert (await agent.reads(message)).text == "@helper early"


async def test_with_its_keys_lost_it_recovers_and_reports_what_it_cannot_read(chat, host, running, impatient):
    by_password = {"access_token": None, "password": PASSWORD}
    async with running(**by_password):
        room = await chat.room("ann")
    missed = await chat.say("ann", room, "@helper for the old keys")
    shutil.rmtree(host.folder)

    async with running(**by_password) as agent:
        assert isinstance(await agent.reads(missed), Unreadable)
        await agent.show(room, Post("notice", text="Please send that again."), missed)
        assert (await agent.reads(await chat.say("ann", room, "again"))).text == "again"
        root, _ = await agent.directory.history(Place(room, missed), None, 20)
    assert "could not be read" in root.text
    assert (await chat.messages(room))[1].text == "Please send that again."


async def test_a_device_whose_key_file_is_lost_is_replaced_under_the_same_identity(chat, host, running):
    by_password = {"access_token": None, "password": PASSWORD}
    async with running(**by_password) as agent:
        room = await chat.room("ann")
        await agent.reads(await chat.say("ann", room, "before"))
    [old] = host.folder.glob("*/*.keys")
    old.unlink()

    async with running(**by_password) as agent:
        assert (await agent.reads(await chat.say("ann", room, "after"))).text == "after"
    query = {"device_keys": {agent.me.id: []}}
    devices = (await chat.users["ann"].request("POST", "/keys/query", query))["device_keys"][agent.me.id]
    [device] = devices.values()
    assert device["device_id"] != old.stem
    assert len(device["signatures"][agent.me.id]) == 2


async def test_with_a_token_and_no_keys_it_publishes_new_ones_and_warns(chat, host, running, caplog):
    async with running():
        pass
    shutil.rmtree(host.folder)
    async with running() as agent:
        room = await chat.room("ann")
        assert (await agent.reads(await chat.say("ann", room, "hello"))).text == "hello"
    assert "give it a new token or its password" in caplog.text


async def test_one_time_keys_that_ran_out_while_it_was_down_are_replaced(chat, running):
    async def claim():
        wanted = {"one_time_keys": {agent.me.id: {device.stem: keys.ONE_TIME_KEY}}}
        return (await chat.users["ann"].request("POST", "/keys/claim", wanted))["one_time_keys"]

    async with running() as agent:
        [device] = agent.host.folder.glob("*/*.keys")
    while await claim():
        pass
    async with running():
        assert await claim()


async def test_a_newcomer_gets_the_room_key_and_someone_put_out_gets_no_more(chat, agent, room):
    ann, bob, ada = (chat.users[name] for name in ("ann", "bob", "ada"))
    await agent.show(room, Post("answer", text="for Ann and Bob"))
    await ann.request("POST", f"/rooms/{room}/kick", {"user_id": bob.id})
    await ann.request("POST", f"/rooms/{room}/invite", {"user_id": ada.id})
    await ada.request("POST", f"/join/{room}", {})
    await agent.reads(await chat.say("ann", room, "welcome"))

    await agent.show(room, Post("answer", text="for Ann and Ada"))
    latest = (await ann.events(room))[-1]
    assert (await ada.decrypted(latest))["body"] == "for Ann and Ada"
    assert await bob.decrypted(latest) is None


async def test_once_encryption_is_switched_on_nothing_more_is_sent_in_the_clear(chat, agent):
    ann = chat.users["ann"]
    room = await chat.create("ann", ["helper"], initial_state=[])
    await agent.reads(await chat.say("ann", room, "in the clear"))
    await ann.request("PUT", f"/rooms/{room}/state/m.room.encryption", {"algorithm": "m.megolm.v1.aes-sha2"})
    await agent.reads(await chat.say("ann", room, "sealed"))

    await agent.show(room, Post("answer", text="top secret"))
    assert "top secret" not in str(await ann.events(room))
    assert (await chat.messages(room))[-1].text == "top secret"


async def test_a_reaction_that_its_client_encrypted_is_still_a_click(chat, agent, room):
    card = await agent.show(room, Post("card", title="Restart?", buttons=("approve",)))
    relation = {"m.relates_to": {"rel_type": "m.annotation", "event_id": card, "key": "✅"}}
    await chat.say("ann", room, "one moment")
    ann = chat.users["ann"]
    sealed = ann.client.olm.group_encrypt(room, {"type": "m.reaction", "content": relation})
    click = await agent.reads(await ann.send_as_is(room, sealed | relation, "m.room.encrypted"))
    assert (click.control, click.thread) == ("approve", card)
