import asyncio
import json
import time

import pytest

from adapters.events import Deleted
from adapters.posts import Post
from storage.chat import Person
from storage.database import StorageError
from tests.stand_ins.slack.delivery import signed
from tests.waiting import until

both_ways = pytest.mark.parametrize("chat_options", [{}, {"http": True}], ids=["socket", "http"])
over_http = pytest.mark.parametrize("chat_options", [{"http": True}], ids=["http"])


async def acknowledged(chat):
    await until(lambda: not chat.slack.links["helper"].tasks)


def rich(*elements):
    return [{"type": "rich_text", "elements": list(elements)}]


def part(kind, *elements, **fields):
    spans = [{"type": "text", "text": item} if isinstance(item, str) else item for item in elements]
    return {"type": f"rich_text_{kind}", "elements": spans, **fields}


@both_ways
async def test_a_mention_that_arrives_twice_is_one_message(chat, agent, room):
    sent = await chat.say("ann", room, "@helper ask @bob if a < b && c, see https://example.org/?a=1&b=2")
    await acknowledged(chat)
    [message] = await agent.events(1)
    assert message.text == "@helper ask @Bob if a < b && c, see https://example.org/?a=1&b=2"
    assert (message.id, message.thread, message.direct) == (sent, None, False)
    assert message.author == Person("slack", "U0ANN", "Ann")
    assert message.mentions == (agent.me.id, "U0BOB")


async def test_only_a_dm_of_two_is_direct(chat, agent):
    await chat.say("ann", await chat.dm("ann"), "hello")
    await chat.say("ann", await chat.room("ann", "bob", kind="mpim"), "hello")
    assert [message.direct for message in await agent.events(2)] == [True, False]


async def test_a_burst_keeps_its_order_and_looks_its_author_up_once(chat, agent, room):
    root = await chat.say("ann", room, "0")
    for number in range(1, 30):
        await chat.say("ann", room, str(number), root)
    assert await agent.texts(30) == [str(number) for number in range(30)]
    assert chat.slack.calls["users.info"] == 1


async def test_a_message_from_someone_known_is_read_with_no_request(chat, agent, room):
    await chat.say("ann", room, "hello")
    await agent.events(1)
    chat.slack.calls.clear()
    await chat.say("ann", room, "@helper go")
    await agent.events(2)
    assert not chat.slack.calls


async def test_a_link_preview_is_not_an_edit(chat, agent, room):
    sent = await chat.say("ann", room, "@helper read https://example.org")
    chat.workspace.change(chat.workspace.rooms[room], sent, {"attachments": [{"title": "Example"}]})
    await acknowledged(chat)
    assert len(await agent.events(1)) == 1


async def test_each_edit_tells_whom_it_added(chat, agent, room):
    sent = await chat.say("ann", room, "@bob look")
    await chat.edit("ann", room, sent, "@bob @helper look")
    await chat.edit("ann", room, sent, "@bob @helper look again")
    await acknowledged(chat)
    _, first, second = await agent.events(3)
    assert (first.message.id, first.added) == (sent, (agent.me.id,))
    assert (second.message.text, second.added) == ("@Bob @helper look again", ())


async def test_deleting_a_root_or_a_reply_is_a_deletion(chat, agent, room):
    root = await chat.say("ann", room, "root")
    reply = await chat.say("ann", room, "reply", root)
    await chat.delete("ann", room, root)
    await chat.delete("ann", room, reply)
    assert (await agent.events(4))[2:] == [Deleted(room, root), Deleted(room, reply)]


async def test_its_own_messages_are_not_accepted(chat, agent, room):
    await agent.writer.delete(room, await agent.show(room, Post("notice", text="mine")))
    await acknowledged(chat)
    assert not agent.host.deliveries


async def test_guests_outsiders_and_bots_are_not_members(chat, agent, room):
    chat.workspace.users["U0BOB"]["deleted"] = True
    for person in ("gus", "zed", "bob", "robo", "scout"):
        await chat.say(person, room, "hello")
    await chat.say("ann", room, "hook", subtype="bot_message", bot_id="B9", user=None, username="CI")
    standings = [message.author.standing for message in await agent.events(6)]
    assert standings == ["guest"] * 3 + ["bot"] * 3
    assert (await agent.directory.person("U0ZED")).standing == "guest"


async def test_a_post_through_an_app_stands_as_whoever_owns_the_token(chat, agent, room):
    app = {"bot_id": "B7", "app_id": "A7", "bot_profile": {"name": "Voice"}}
    for person in ("ann", "gus", "robo"):
        await chat.say(person, room, "hello", **app)
    await chat.say("ann", room, "hook", subtype="bot_message", **app)
    authors = [(message.author.name, message.author.standing) for message in await agent.events(4)]
    assert authors == [("Ann", "member"), ("Gus", "guest"), ("Voice", "bot"), ("Voice", "bot")]


async def test_someone_slack_will_not_describe_is_a_guest(chat, agent, room, caplog):
    chat.slack.faults["users.info"] = "unknown_method"
    await chat.say("ann", room, "@helper hello")
    [message] = await agent.events(1)
    assert message.author.standing == "guest"
    assert "Could not look up U0ANN" in caplog.text


HELPER = {"type": "user", "user_id": "U0HELPER"}
CELL = {"type": "raw_text", "text": "cell"}


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"text": "`<@U0HELPER>`\n&gt; <@U0HELPER> said"}, "`@helper`\n> @helper said"),
        ({"blocks": rich(part("quote", HELPER), part("preformatted", "a<b"))}, "> @helper\n```\na<b\n```"),
        ({"blocks": rich(part("list", part("section", "x"), style="ordered", offset=2))}, "3. x"),
        ({"text": "<!here> <!subteam^S1|@oncall> <#C9|dev> &amp;lt;"}, "@here @oncall #dev &lt;"),
        ({"text": "<https://a.org|docs> <mailto:a@b.org|a@b.org>"}, "[docs](https://a.org) a@b.org"),
        ({"text": "new", "blocks": rich({"type": "rich_text_list"})}, "new"),
        ({"text": "waves", "subtype": "me_message"}, "waves"),
        (
            {
                "text": "Alert",
                "blocks": [{"type": "section", "fields": [{"type": "mrkdwn", "text": "disk"}]}],
            },
            "Alert\ndisk",
        ),
        (
            {"text": "fyi", "attachments": [{"author_name": "Bob", "text": "<@U0HELPER> deploy"}]},
            "fyi\n> Bob\n> @helper deploy",
        ),
        ({"attachments": [{"blocks": [{"type": "table", "rows": [[CELL, CELL]]}]}]}, "> cell | cell"),
        (
            {"files": [{"id": "F1", "name": "Plan", "is_external": True, "url_private": "https://a.org/p"}]},
            "Plan: https://a.org/p",
        ),
    ],
)
async def test_content_is_read_in_any_form_and_quoted_names_do_not_count(chat, agent, room, fields, text):
    chat.workspace.post(chat.workspace.rooms[room], {"user": "U0ANN", "text": ""} | fields)
    [message] = await agent.events(1)
    assert (message.text, message.mentions, message.attachments) == (text, (), ())


async def test_a_channel_is_named_unless_it_is_private(chat, agent, room):
    secret = await chat.room("ann", kind="group", name="layoffs")
    chat.workspace.post(
        chat.workspace.rooms[room], {"user": "U0ANN", "text": f"<#{room}> <#{secret}|> <#C9>"}
    )
    assert await agent.texts(1) == ["#ops #private-channel #C9"]


@both_ways
async def test_malformed_events_do_not_stop_the_stream(chat, agent, room, caplog):
    await chat.garble(room)
    await chat.say("ann", room, "still here")
    await acknowledged(chat)
    assert await agent.texts(1) == ["still here"]
    assert "malformed" in caplog.text


@both_ways
async def test_an_event_is_acknowledged_only_once_it_is_stored(chat, agent, room, caplog):
    chat.slack.links["helper"].ack_seconds = 0.2
    accept, failures = agent.host.accept, [StorageError("the disk is full")]

    async def fail_once(*args):
        await asyncio.sleep(0)
        if failures:
            raise failures.pop()
        await accept(*args)

    agent.host.accept = fail_once
    await chat.say("ann", room, "keep this")
    assert await agent.texts(1) == ["keep this"]
    assert "the disk is full" in caplog.text and "Traceback" not in caplog.text


@over_http
async def test_http_requests_count_only_if_freshly_signed(chat, agent, room):
    app = chat.workspace.apps["helper"]
    event = {"type": "message", "channel": room, "user": "U0ANN", "text": "hi", "ts": chat.workspace.new_ts()}
    body = json.dumps({"type": "event_callback", "event": event})

    async def send(body, headers):
        headers = headers | {"Content-Type": "application/json"}
        async with chat.slack.session.post(app.request_url, data=body, headers=headers) as response:
            return response.status, await response.text()

    for headers in ({}, signed("wrong", body), signed(app.signing_secret, body, time.time() - 600)):
        assert (await send(body, headers))[0] == 401
    assert (await send("{not json", {}))[0] == 400
    assert not agent.host.deliveries
    challenge = json.dumps({"type": "url_verification", "challenge": "abc"})
    assert json.loads((await send(challenge, signed(app.signing_secret, challenge)))[1]) == {
        "challenge": "abc"
    }
    await send(body, signed(app.signing_secret, body))
    assert await agent.texts(1) == ["hi"]
