from typing import get_args

import pytest

from adapters.errors import Gone, RateLimited, Refused, Unavailable
from adapters.interface import Action, Place
from adapters.posts import STATE_EMOJI, Post
from storage.chat import Attachment
from tests.stand_ins.slack.server import RateLimits

HELLO = Post("answer", text="Hello")
METHODS = {
    "post": "chat.postMessage",
    "edit": "chat.update",
    "delete": "chat.delete",
    "upload": "files.completeUploadExternal",
    "react": "reactions.add",
    "unreact": "reactions.remove",
}


@pytest.mark.parametrize("threaded", [False, True])
async def test_a_post_whose_receipt_is_lost_is_sent_once_and_found(chat, agent, room, threaded):
    chat.slack.methods.page_size = 2
    place = Place(room, await chat.say("ann", room, "root") if threaded else None)
    chat.lose_next_receipt()
    with pytest.raises(Unavailable):
        await agent.show(room, HELLO, place.thread, key="mark.1")
    copied = {"event_type": "threadwork_post", "event_payload": {"mark": "mark.2"}}
    for _ in range(4):
        await chat.say("robo", room, "later", place.thread, metadata=copied)
    [mine] = [seen for seen in await chat.messages(room) if seen.author == "helper"]
    assert (await agent.writer.find(place, "mark.1")).id == mine.id
    assert await agent.writer.find(place, "mark.2") is None


@pytest.mark.parametrize(("content", "stored"), [(b"\x00data", b"\x00data"), (b"", b"\n")])
async def test_an_upload_lands_in_its_thread_and_can_be_found(chat, agent, room, content, stored):
    place = Place(room, await chat.say("ann", room, "root"))
    chat.lose_next_receipt()
    with pytest.raises(Unavailable):
        await agent.writer.upload(place, "file.1", "<!here>.bin", content)
    _, seen = await chat.messages(room)
    assert (seen.thread, seen.files, seen.notified) == (place.thread, {"<!here>.bin": stored}, set())
    assert (await agent.writer.find(place, "file.1")).id == seen.id


async def test_a_growing_reply_can_be_edited_page_by_page(chat, agent, room):
    words = [f"wörd{number}&" for number in range(2000)]
    pages = agent.writer.render("key", Post("progress", text=" ".join(words), buttons=("stop",)))
    for page in pages:
        await agent.writer.edit(Place(room), await agent.show(room, HELLO), "key", page)
    seen = await chat.messages(room)
    assert " ".join(message.text for message in seen).split() == words
    assert [message.buttons for message in seen] == [set()] * (len(pages) - 1) + [{"Stop"}]


async def test_text_can_be_edited_into_a_table_or_into_many_emoji(chat, agent, room):
    for text, shown in (("|a|\n|-|\n|b|", "b"), ("✅ done " * 300, "✅ done " * 299)):
        await agent.change(room, await agent.show(room, HELLO), Post("answer", text=text))
        assert shown in (await chat.messages(room))[-1].text


async def test_a_reply_to_a_deleted_message_does_not_stay_in_the_channel(chat, agent, room):
    root = await chat.say("ann", room, "oops")
    await chat.delete("ann", room, root)
    with pytest.raises(Gone):
        await agent.show(room, HELLO, root)
    assert not await chat.messages(room)


async def test_reacting_and_deleting_can_be_repeated(chat, agent, room):
    sent = await agent.show(room, HELLO)
    reactions = [await agent.writer.react(room, sent, emoji) for emoji in [*STATE_EMOJI.values()] * 2]
    assert (await chat.messages(room))[0].reactions == set(STATE_EMOJI.values())
    for reaction in reactions:
        await agent.writer.unreact(room, sent, reaction)
    assert not (await chat.messages(room))[0].reactions
    await agent.writer.delete(room, sent)
    await agent.writer.delete(room, sent)
    with pytest.raises(Gone):
        await agent.writer.edit(Place(room), sent, "key", agent.writer.render("key", HELLO)[0])


async def test_failures_say_whether_to_try_again(chat, agent, room):
    with chat.refusing_posts(), pytest.raises(Unavailable, match="503"):
        await agent.show(room, HELLO)
    await chat.remove(room)
    with pytest.raises(Refused, match="Invite me"):
        await agent.show(room, HELLO)
    assert chat.slack.calls["chat.postMessage"] == 2


@pytest.mark.parametrize("chat_options", [{"rate_limits": True}])
async def test_too_many_edits_raise_with_the_time_to_wait(agent, room):
    sent, [page] = await agent.show(room, HELLO), agent.writer.render("key", HELLO)
    for _ in range(50):
        await agent.writer.edit(Place(room), sent, "key", page)
    with pytest.raises(RateLimited) as caught:
        await agent.writer.edit(Place(room), sent, "key", page)
    assert 40 < caught.value.retry_after <= 60


async def test_spending_every_budget_in_full_draws_no_429(agent, room):
    for action in get_args(Action):
        limit, slack = agent.writer.limit(action, room), RateLimits()
        times = [0] * limit.burst + [number / limit.per_second for number in range(1, 500)]
        assert limit.certain
        assert not any(slack.wait("helper", METHODS[action], room, at) for at in times)


async def test_history_is_oldest_first_and_a_thread_starts_with_its_root(chat, agent, room):
    chat.slack.methods.page_size = 2
    root = await chat.say("ann", room, "root")
    replies = [await chat.say("bob", room, f"reply {number}", root) for number in range(5)]
    await agent.show(room, Post("answer", text="a < b"), root)
    await chat.say("bob", room, "also here", root, subtype="thread_broadcast")
    tops = [await chat.say("ann", room, f"top {number}") for number in range(3)]
    await chat.delete("bob", room, replies[2])

    async def texts(*args):
        return [message.text for message in await agent.directory.history(*args)]

    assert await texts(Place(room, root), replies[4], 2) == ["root", "reply 1", "reply 3"]
    assert await texts(Place(room, root), None, 2) == ["root", "a < b", "also here"]
    assert await texts(Place(room, root), None, 0) == ["root"]
    assert await texts(Place(room), tops[2], 20) == ["root", "top 0", "top 1"]
    assert await texts(Place(room), None, 1) == ["top 2"]


async def test_people_and_rooms_are_looked_up(chat, agent, room):
    chat.slack.methods.page_size = 2
    await chat.room("ann", agents=(), name="elsewhere")
    directory = agent.directory
    assert [await directory.room(name) for name in ("#ops", room, "elsewhere")] == [room, room, None]
    assert await directory.members(room) == {"U0ANN", "U0BOB", "U0GUS", "U0ZED", "U0ROBO", "U0HELPER"}
    assert await directory.person("U0NOBODY") is None
    assert await directory.dm("U0ANN") == await chat.dm("ann")
    sent = await chat.say("ann", room, "here")
    link = await directory.link(room, sent)
    chat.slack.faults["chat.getPermalink"] = "unknown_method"
    assert await directory.link(room, sent) == link


async def test_only_a_channel_that_anyone_can_join_is_public(chat, agent):
    rooms = [await chat.room("ann", kind=kind) for kind in ("channel", "group", "mpim", "im")]
    assert [await agent.directory.is_public(room) for room in rooms] == [True, False, False, False]


@pytest.mark.parametrize("crowd", [0, 300])
async def test_members_are_found_by_any_of_their_names_in_a_room_of_any_size(chat, agent, room, crowd):
    chat.workspace.rooms[room].members |= {chat.workspace.add_user(f"extra{n}") for n in range(crowd)}
    chat.workspace.users["U0ANN"]["profile"] = {"display_name": "Sam", "real_name": "Ann Lee"}
    chat.workspace.users["U0BOB"]["profile"] = {"display_name": "", "real_name": "Sam"}

    async def found(name):
        return [person.id for person in await agent.directory.named(room, name)]

    assert [await found(name) for name in ("u0ann", "@ANN", "ann lee")] == [["U0ANN"]] * 3
    assert await found("sam") == ["U0ANN", "U0BOB"]
    assert await found("ada") == await found("U0ADA") == []
    assert chat.slack.calls["users.info"] < 10


async def test_files_are_downloaded_up_to_a_size(chat, agent, room):
    await chat.say("ann", room, "", files={"a.bin": b"x" * 100, "page.html": b"<html>"})
    [message] = await agent.events(1)
    assert [await agent.directory.download(file, 100) for file in message.attachments] == [
        b"x" * 100,
        b"<html>",
    ]
    with pytest.raises(Refused, match="larger than 99 bytes"):
        await agent.directory.download(message.attachments[0], 99)


@pytest.mark.parametrize("name", ["a.txt", "page.html"])
async def test_a_sign_in_page_is_not_taken_for_the_file(chat, agent, room, name):
    await chat.say("ann", room, "", files={name: b"content"})
    [message] = await agent.events(1)
    chat.workspace.apps["helper"].scopes.remove("files:read")
    with pytest.raises(Refused, match="files:read"):
        await agent.directory.download(message.attachments[0], 1000)


async def test_a_file_that_arrives_as_a_bare_id_is_looked_up(chat, agent, room):
    bare = {"id": chat.slack.methods.add_file("shared.txt", b"hi")["id"], "file_access": "check_file_info"}
    chat.workspace.post(chat.workspace.rooms[room], {"user": "U0ZED", "text": "", "files": [bare]})
    [file] = (await agent.events(1))[0].attachments
    assert (file.name, await agent.directory.download(file, 10)) == ("shared.txt", b"hi")


async def test_the_token_goes_only_to_slack(chat, agent):
    url = chat.slack.methods.add_file("a.txt", b"hi")["url_private_download"]
    under_another_name = Attachment("a.txt", {"url": url.replace("127.0.0.1", "localhost"), "type": None})
    with pytest.raises(Refused, match="Upload it here"):
        await agent.directory.download(under_another_name, 10)
