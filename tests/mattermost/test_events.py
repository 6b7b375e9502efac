from dataclasses import replace

import pytest

from adapters.errors import Refused
from adapters.events import Deleted, Edited
from adapters.posts import Post
from storage.chat import Message, Person


async def test_a_mention_arrives_whole_with_readable_names(chat, agent, room):
    asked = await chat.say("ann", room, "@Bob, ask @helper. Not `@ada` or ann@example.org")
    ann = Person("mattermost", chat.ids["ann"], "Ann")
    text, at = "@Bob, ask @helper. Not `@ada` or ann@example.org", chat.site.posts[asked]["create_at"]
    assert await agent.events(1) == [
        Message(room, asked, ann, text, at, mentions=(chat.ids["bob"], agent.me.id))
    ]


async def test_the_agent_goes_by_its_handle_whatever_its_username(chat, running, room):
    chat.site.rename(chat.ids["helper"], "ops-bot")
    chat.site.update_user(chat.ids["bob"], last_name="Stone")
    async with running() as agent:
        await chat.say("ann", room, "@ops-bot tell @bob")
        assert await agent.texts(1) == ["@helper tell @Bob Stone"]


@pytest.mark.parametrize(
    "text",
    [
        "`@helper`",
        "```\n@helper\n```",
        "> @helper",
        "@channel",
        "@helpers",
        "https://example.org/@helper",
        "@\u200bhelper",
    ],
)
async def test_what_only_looks_like_a_mention_names_nobody(chat, agent, room, text):
    await chat.say("ann", room, text)
    assert [message.mentions for message in await agent.events(1)] == [()]


async def test_a_mention_that_is_itself_a_reply_is_answered_under_the_root(chat, agent, room):
    root = await chat.say("bob", room, "The build is red")
    await chat.say("ann", room, "@helper why?", thread=root)
    _, asked = await agent.events(2)
    assert chat.seen(await agent.show(room, Post("answer", text="A typo."), asked.root)).thread == root


async def test_two_quick_messages_both_arrive_in_order(chat, agent, room):
    root = await chat.say("ann", room, "one")
    await chat.say("ann", room, "two", thread=root)
    assert await agent.texts(2) == ["one", "two"]


async def test_only_a_one_to_one_dm_is_direct(chat, agent):
    group = chat.site.add_channel("group", [chat.ids[name] for name in ("ann", "bob", "helper")], "G")
    for room in (await chat.dm("ann"), group, await chat.room("ann")):
        await chat.say("ann", room, "hello")
    assert [message.direct for message in await agent.events(3)] == [True, False, False]


async def test_bots_webhooks_and_guests_are_no_members(chat, agent, room):
    await chat.say("robo", room, "@helper hello")
    await chat.say("gus", room, "@helper hello")
    alert = {"title": "Disk full", "text": "On db1", "fields": [{"title": "Free", "value": "0%"}]}
    props = {"from_webhook": "true", "override_username": "Alerts", "attachments": [alert]}
    chat.site.create_post(chat.ids["ann"], {"channel_id": room, "props": props})
    robo, gus, hook = await agent.events(3)
    assert [each.author.standing for each in (robo, gus, hook)] == ["bot", "guest", "bot"]
    assert (hook.author.name, hook.text) == ("Alerts", "Disk full\nOn db1\nFree: 0%")
    assert hook.author.id != chat.ids["ann"]


def text(words, kind="text"):
    return {"type": kind, "text": words}


COLUMNS = {"type": "column_set", "columns": [{"type": "column", "items": [text("On db1"), text("Free: 0%")]}]}
FACTS = {"type": "FactSet", "facts": [{"title": "Free", "value": "0%"}]}
ALERTS = {
    "mm_blocks": [
        {"type": "collapsible", "content": [COLUMNS], "header": [text("Disk full")]},
        {"type": "container", "content": [{"type": "button", "text": "Silence", "action_id": "s"}]},
    ],
    "blocks": [
        {"type": "header", "text": text("Disk full", "plain_text")},
        {"type": "section", "text": text("On db1", "mrkdwn"), "fields": [text("Free: 0%", "mrkdwn")]},
        {"type": "actions", "elements": [{"type": "button", "text": text("Silence", "plain_text")}]},
    ],
    "cards": [
        {
            "type": "AdaptiveCard",
            "body": [
                text("Disk full", "TextBlock"),
                {"type": "Container", "items": [text("On db1", "TextBlock"), FACTS]},
            ],
            "actions": [{"type": "Action.Submit", "title": "Silence"}],
        }
    ],
}


@pytest.mark.parametrize("form", ALERTS)
async def test_an_alert_made_of_blocks_is_read_in_order_without_its_buttons(chat, agent, room, form):
    for blocks in (ALERTS[form], [7, None, {"type": [], "text": {}, "items": 3}, text("Odd")]):
        chat.site.create_post(chat.ids["robo"], {"channel_id": room, "props": {form: blocks}})
    assert await agent.texts(2) == ["Disk full\nOn db1\nFree: 0%", "Odd"]


async def test_a_member_made_a_guest_is_one_from_their_next_message(chat, agent, room):
    await chat.say("bob", room, "one")
    assert (await agent.events(1))[0].author.standing == "member"
    chat.site.update_user(chat.ids["bob"], roles="system_guest")
    await chat.say("bob", room, "two")
    assert (await agent.events(2))[-1].author.standing == "guest"


async def test_its_own_posts_and_system_notices_are_no_events(chat, agent, room):
    await agent.change(
        room, await agent.show(room, Post("answer", text="@helper")), Post("answer", text="Again")
    )
    chat.site.join(room, chat.ids["ada"], added_by=chat.ids["ann"])
    await chat.say("ann", room, "last")
    assert await agent.texts(1) == ["last"]


async def test_a_known_persons_mention_costs_no_request(chat, agent, room):
    await chat.say("ann", room, "@helper one")
    await agent.events(1)
    chat.server.requests.clear()
    await chat.say("ann", room, "@helper two")
    await agent.events(2)
    assert not chat.server.requests


async def test_every_name_in_an_edit_counts_as_added(chat, agent, room):
    asked = await chat.say("ann", room, "@bob look")
    await chat.edit("ann", room, asked, "@bob @helper look")
    first, edit = await agent.events(2)
    named = chat.ids["bob"], agent.me.id
    assert edit == Edited(replace(first, text="@Bob @helper look", mentions=named), named)


async def test_a_burn_on_read_message_is_not_taken_for_a_blank_one(chat, agent, room):
    chat.site.create_post(chat.ids["ann"], {"channel_id": room, "type": "burn_on_read", "message": "psst"})
    assert await agent.texts(1) == ["[a burn-on-read message, which was not opened]"]


async def test_pinning_is_no_edit_and_deleting_is_told(chat, agent, room):
    asked = await chat.say("ann", room, "@helper look")
    chat.site.patch_post(chat.ids["ann"], asked, {"is_pinned": True})
    await chat.delete("ann", room, asked)
    assert (await agent.events(2))[1:] == [Deleted(room, asked)]


async def test_a_file_can_be_downloaded_up_to_a_size(chat, agent, room):
    await chat.say("ann", room, "", files={"größe.csv": b"a,b\n" * 100})
    [[attachment]] = [message.attachments for message in await agent.events(1)]
    assert attachment.name == "größe.csv"
    assert await agent.directory.download(attachment, 400) == b"a,b\n" * 100
    with pytest.raises(Refused, match="larger than 399 bytes"):
        await agent.directory.download(attachment, 399)


async def test_malformed_events_are_skipped_on_the_same_socket(chat, agent, room):
    await chat.garble(room)
    await chat.say("ann", room, "still here")
    assert await agent.texts(1) == ["still here"]
    assert chat.site.sockets.opened == 1
