"""A stand-in that accepted everything would prove nothing."""

import time

import pytest

from tests.stand_ins.slack.blocks import pings

DIVIDER = {"type": "divider"}


def plain(text):
    return {"type": "plain_text", "text": text}


def table(rows=1, columns=1, text="x"):
    return {"type": "table", "rows": [[{"type": "raw_text", "text": text}] * columns] * rows}


@pytest.fixture
def call(chat):
    async def call(method, token="xoxb-1-helper", **args):
        url, headers = f"{chat.slack.url}/api/{method}", {"Authorization": f"Bearer {token}"}
        async with chat.slack.session.post(url, json=args, headers=headers) as response:
            return await response.json() | {"retry_after": response.headers.get("Retry-After")}

    return call


async def test_it_refuses_bad_blocks(call, room):
    button = {"type": "button", "action_id": "a", "text": plain("A")}
    for blocks in (
        [DIVIDER] * 51,
        [DIVIDER | {"colour": "red"}],
        [{"type": "header", "text": plain("x" * 151)}],
        [{"type": "section", "text": plain("x" * 3001)}],
        [{"type": "context", "elements": []}],
        [{"type": "actions", "elements": [button, button]}],
        [{"type": "actions", "elements": [button | {"text": plain("x" * 76)}]}],
        [table(rows=101)],
        [table(columns=21)],
        [table(text="")],
        [table(), table()],
    ):
        assert (await call("chat.postMessage", channel=room, blocks=blocks))["error"] == "invalid_blocks"
    long = [{"type": "section", "text": plain("x" * 3000)}] * 5
    assert (await call("chat.postMessage", channel=room, blocks=long))["error"] == "msg_blocks_too_long"


async def test_it_refuses_bad_calls(chat, call, room):
    mine = (await call("chat.postMessage", channel=room, text="hi"))["ts"]
    hers = await chat.say("ann", room, "reply", mine)
    for error, method, args in (
        ("invalid_auth", "auth.test", {"token": "xoxb-wrong"}),
        ("no_text", "chat.postMessage", {"channel": room}),
        ("not_in_channel", "chat.postMessage", {"channel": room, "text": "hi", "token": "xoxb-1-scout"}),
        ("msg_too_long", "chat.update", {"channel": room, "ts": mine, "text": "x" * 4001}),
        ("cant_update_message", "chat.update", {"channel": room, "ts": hers, "text": "x"}),
        ("not_authorized", "agents.sessions.setStatus", {"channel_id": room, "status": "active"}),
    ):
        assert (await call(method, **args))["error"] == error
    chat.workspace.apps["helper"].scopes.remove("channels:history")
    assert (await call("conversations.history", channel=room))["error"] == "missing_scope"


async def test_a_trigger_works_once_and_briefly(chat, call):
    chat.workspace.triggers |= {"new": {"expires": time.monotonic() + 60}, "old": {"expires": 0}}
    view = {"type": "modal", "title": plain("Title"), "blocks": [DIVIDER]}
    errors = [(await call("views.open", trigger_id=t, view=view)).get("error") for t in ("new", "new", "old")]
    assert errors == [None, "exchanged_trigger_id", "expired_trigger_id"]


@pytest.mark.parametrize("chat_options", [{"rate_limits": True}])
async def test_it_limits_posts_and_reports_each_write_that_took_effect(chat, call, room):
    chat.on_write.append((writes := []).append)
    answers = [await call("chat.postMessage", channel=room, text="hi") for _ in range(12)]
    assert ("ratelimited", "1") in [(answer.get("error"), answer["retry_after"]) for answer in answers]
    assert [write.answer["ts"] for write in writes] == [answer["ts"] for answer in answers if answer["ok"]]


async def test_it_delivers_a_mention_twice_and_again_if_unacknowledged(chat, call, room):
    chat.slack.links["helper"].ack_seconds = 0.05
    url = (await call("apps.connections.open", token="xapp-1-helper"))["url"]
    async with chat.slack.session.ws_connect(url) as socket:
        assert (await socket.receive_json())["type"] == "hello"
        await chat.say("ann", room, "@helper hi")
        frames = [await socket.receive_json() for _ in range(4)]
    copies = {(frame["payload"]["event"]["type"], frame["retry_attempt"]) for frame in frames}
    assert copies == {("app_mention", 0), ("message", 0), ("app_mention", 1), ("message", 1)}


def test_it_sees_pings():
    assert pings({"text": "<!here> <@U1>"}) == {"room", "U1"}
    assert pings({"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": "@channel"}}]}) == {
        "room"
    }
    assert pings({"text": "&lt;!here&gt;"}) == set()
