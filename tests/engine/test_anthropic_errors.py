"""What the real SDK makes of the provider's errors, with respx in the provider's place."""

import json

import httpx2
import pytest

from bot.core.config.schema import Model
from bot.engine.models.anthropic import Anthropic
from bot.engine.models.interface import Draft, Heard, HistoryRefused, ModelError, Prompt, TooLong, TryAgain
from storage.parts import Call, Opaque
from tests.stand_ins.model.anthropic import _event, error

URL = "https://api.anthropic.com/v1"
HELLO = Prompt("Be brief.", (), [Heard(parts=["hello"])])


@pytest.fixture
async def provider(httpx2_mock):
    httpx2_mock.get(f"{URL}/models/claude-sonnet-5-6").respond(json={"id": "claude-sonnet-5-6"})
    provider = Anthropic(Model(model="claude-sonnet-5-6", api_key="sk-0123456789"))
    yield provider
    await provider.close()


@pytest.mark.parametrize(
    ("status", "message", "kind", "words"),
    [
        (401, "invalid x-api-key", ModelError, "rejects the API key"),
        (400, "prompt is too long: 210000 tokens > 200000", TooLong, "outgrown"),
        (400, "Invalid `signature` in `thinking` block", HistoryRefused, "thinking"),
        (413, "Request exceeds the maximum allowed number of bytes.", TooLong, "outgrown"),
        (400, "input length and `max_tokens` exceed context limit", TooLong, "outgrown"),
        (429, "slow down", TryAgain, "rate limit"),
        (529, "Overloaded", TryAgain, "busy or down"),
    ],
)
async def test_each_status_has_its_meaning(provider, httpx2_mock, status, message, kind, words):
    route = httpx2_mock.post(f"{URL}/messages").respond(
        status, json=error(message), headers={"retry-after": "7"}
    )
    with pytest.raises(ModelError, match=words) as raised:
        await provider.reply(HELLO, Draft())

    assert type(raised.value) is kind and route.call_count == 1
    assert kind is not TryAgain or raised.value.after == 7


async def test_an_error_inside_a_stream_is_worth_another_try(provider, httpx2_mock):
    httpx2_mock.post(f"{URL}/messages").respond(text=_event("error", error={"type": "overloaded_error"}))
    with pytest.raises(TryAgain, match="529"):
        await provider.reply(HELLO, Draft())


async def test_no_connection_is_worth_another_try(provider, httpx2_mock):
    httpx2_mock.post(f"{URL}/messages").mock(side_effect=httpx2.ConnectError("refused"))
    with pytest.raises(TryAgain, match="could not be reached"):
        await provider.reply(HELLO, Draft())


@pytest.mark.parametrize(("status", "key"), [(401, "api_key"), (404, "model")])
async def test_the_check_at_start_names_the_key_that_is_wrong(provider, httpx2_mock, status, key):
    httpx2_mock.get(f"{URL}/models/claude-sonnet-5-6").respond(status, json=error("no"))

    assert (await provider.check())[0] == key


async def test_the_providers_own_search_goes_back_whole_and_vouches_for_its_addresses(provider, httpx2_mock):
    use = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    found = {
        "type": "web_search_tool_result",
        "tool_use_id": "srvtoolu_1",
        "content": [{"url": "https://a.example"}],
    }
    events = [
        _event("content_block_start", index=0, content_block=use),
        _event(
            "content_block_delta",
            index=0,
            delta={"type": "input_json_delta", "partial_json": '{"query": "a"}'},
        ),
        _event("content_block_start", index=1, content_block=found),
        _event(
            "message_delta",
            delta={"stop_reason": "pause_turn"},
            usage={"server_tool_use": {"web_search_requests": 1}},
        ),
    ]
    httpx2_mock.post(f"{URL}/messages").respond(text="".join(events))
    reply = await provider.reply(HELLO, draft := Draft())

    assert reply.blocks == (Opaque(use | {"input": {"query": "a"}}), Opaque(found))
    assert reply.links == ("https://a.example",) and draft.usage.searches == 1


async def test_a_call_cut_off_before_its_arguments_is_not_taken_to_have_none(provider, httpx2_mock):
    use = {"type": "tool_use", "id": "toolu_1", "name": "list_files", "input": {}}
    start = _event("content_block_start", index=0, content_block=use)
    for stop, garbled in [("max_tokens", True), ("tool_use", False)]:
        httpx2_mock.post(f"{URL}/messages").respond(
            text=start + _event("message_delta", delta={"stop_reason": stop})
        )
        reply = await provider.reply(HELLO, Draft())
        assert reply.blocks == (Call("toolu_1", "list_files", {}, garbled=garbled),)


@pytest.mark.parametrize(
    ("thinking", "takes", "sent"),
    [
        (True, "adaptive enabled", "adaptive"),
        (True, "enabled disabled", "enabled"),
        (False, "adaptive disabled", "disabled"),
        (False, "adaptive between_tools", "between_tools"),
        (False, "adaptive", None),
    ],
)
async def test_thinking_is_set_in_the_way_that_the_model_takes(httpx2_mock, thinking, takes, sent):
    kinds = {it: {"supported": it in takes} for it in ("adaptive", "enabled", "disabled", "between_tools")}
    about = httpx2_mock.get(f"{URL}/models/m").respond(json={"capabilities": {"thinking": {"types": kinds}}})
    route = httpx2_mock.post(f"{URL}/messages")
    route.respond(text=_event("message_delta", delta={"stop_reason": "end_turn"}))
    provider = Anthropic(Model(model="m", api_key="sk-0123456789", thinking=thinking))
    for _ in range(2):
        await provider.reply(HELLO, Draft())
    await provider.close()

    assert json.loads(route.calls[0].request.content).get("thinking", {}).get("type") == sent
    assert about.call_count == 1
