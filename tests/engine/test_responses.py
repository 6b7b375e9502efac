"""What is particular to the Responses API. What it shares with the others is in test_models.py."""

import json
from dataclasses import replace

import pytest
from pydantic import ValidationError

from bot.core.config.schema import Model
from bot.engine.models.calling import provider_for
from bot.engine.models.interface import (
    Draft,
    Heard,
    HistoryRefused,
    Media,
    ModelError,
    Prompt,
    Spoke,
    TooLong,
    TryAgain,
)
from bot.engine.models.responses import _Reply
from skills.web.addresses import parsed
from skills.web.provenance import was_given
from storage.parts import Opaque, Usage
from tests.stand_ins.model import Call, call, says

HELLO = Prompt("Be brief.", (), [Heard(parts=["hello"])])


class Listed:
    name, description, schema = "read", "Reads", {"type": "object", "properties": {}}


@pytest.fixture
def ask(model):
    async def ask(*replies, prompt=HELLO, **settings):
        model.will(*replies)
        provider, draft = provider_for(Model(**model.config("responses") | settings)), Draft()
        try:
            return await provider.reply(prompt, draft), draft
        finally:
            await provider.close()

    return ask


def after(*blocks):
    return replace(HELLO, turns=[*HELLO.turns, Spoke(list(blocks)), Heard(parts=["go on"])])


@pytest.mark.parametrize(
    ("settings", "speaks"),
    [
        ({}, True),
        ({"base_url": "https://api.openai.com/v1/"}, True),
        ({"base_url": "https://eu.api.openai.com/v1"}, True),
        ({"base_url": "https://gateway.test/api.openai.com/v1"}, False),
        ({"base_url": "https://gateway.test/v1", "api": "responses"}, True),
        ({"api": "chat_completions"}, False),
        ({"model": "gpt-5-search-api"}, False),
        ({"provider": "openrouter"}, False),
    ],
)
def test_it_is_spoken_to_openai_itself_and_where_the_config_says(settings, speaks):
    assert (
        Model(**{"provider": "openai", "model": "gpt-5", "api_key": "k"} | settings).uses_responses is speaks
    )


def test_only_openai_has_a_choice_of_api():
    with pytest.raises(ValidationError, match='provider = "openai"'):
        Model(model="claude", api_key="k", api="responses")


async def test_a_task_goes_on_from_one_api_to_the_other_and_back(team):
    await team.start(provider="openai")
    team.model.will(*(r for n in "123" for r in (says(call("list_files"), thought=f"Hm {n}."), f"Done {n}.")))
    thread = await team.says("ann", "@helper look")
    await thread.sees("Done 1.", "Finished")
    for n, api in (("2", "responses"), ("3", "chat_completions")):
        await team.restart({"models": {"default": {"api": api}}})
        await thread.reply("ann", "again")
        await thread.sees(f"Done {n}.", "Finished")

    over_responses, back = (json.dumps(team.model.requests[at].body) for at in (3, 5))
    assert "Done 1." in over_responses and "Hm 1." not in over_responses and "Hm 2." in over_responses
    assert "Done 2." in back and "Hm 2." not in back and "reasoning_details" not in back


async def test_reasoning_that_can_no_longer_be_decrypted_is_left_out(team):
    await team.start(provider="responses")
    refusal = says("The encrypted content for item rs_1 could not be verified.", status=400)
    team.model.will(says(call("list_files"), thought="Hm."), refusal, "Done.")
    await (await team.says("ann", "@helper look")).sees("Done.")

    assert ["rs_" in json.dumps(request.body) for request in team.model.requests] == [False, True, False]


async def test_reasoning_and_phase_go_back_but_not_anothers_nor_any_that_led_nowhere(ask, model):
    reply, _ = await ask(says("Hi.", thought="Hm."))
    reasoning = reply.blocks[1]
    await ask("Yes.", prompt=after(Opaque({"type": "reasoning.text"}), *reply.blocks, reasoning))

    message = {"type": "message", "role": "assistant", "content": "Hi.", "phase": "final_answer"}
    without_id = {key: reasoning.data[key] for key in ("type", "summary", "encrypted_content")}
    assert model.requests[1].body["input"][1:-1] == [without_id, message]


async def test_what_the_model_or_the_account_cannot_give_is_not_asked_for(ask, model):
    reply, _ = await ask(
        says("Your organization must be verified to generate reasoning summaries.", status=400),
        says("Encrypted content is not supported with this model.", status=400),
        says("Hi.", thought="Hm."),
        effort="low",
    )

    body = model.requests[-1].body
    assert (body["reasoning"], body["include"]) == ({"effort": "low"}, [])
    assert reply.text == "Hi." and "rs_" not in repr(reply)


async def test_images_and_pdfs_are_sent_and_tools_can_be_withheld(ask, model, tmp_path):
    files = {"a.png": "image/png", "b.pdf": "application/pdf", "gone.png": "image/png"}
    for name in ("a.png", "b.pdf"):
        (tmp_path / name).write_bytes(b"data")
    turn = Heard(parts=[Media(tmp_path, *file) for file in files.items()])
    await ask("Seen.", prompt=Prompt("Be brief.", [Listed], [turn], may_call_tools=False))

    [request] = model.requests
    assert request.turns[0]["media"] == ["image/png", "application/pdf"]
    assert "gone.png is no longer there" in request.heard and request.body["tool_choice"] == "none"


async def test_a_search_is_counted_and_gives_its_links_but_not_its_query(ask, model):
    links = echoed, found, cited = "https://a.test/plans", "https://b.test/news", "https://c.test/"
    action = {"type": "search", "query": "a.test/plans", "sources": [{"url": echoed}, {"url": found}]}
    text = {"type": "output_text", "text": "Found.", "annotations": [{"type": "url_citation", "url": cited}]}
    items = (
        {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": action},
        {"type": "message", "content": [text]},
    )
    usage = {"input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}
    prompt = replace(HELLO, tools=[Listed])
    reply, draft = await ask(says("So.", items=items, usage=usage), prompt=prompt, web_search=True)
    await ask("Yes.", prompt=after(*reply.blocks))

    assert {"type": "web_search"} in model.requests[0].body["tools"]
    assert (reply.text, reply.links) == ("Found.\n\nSo.", links)
    assert draft.usage == Usage(10, 20, 60, 30, searches=1)
    assert [was_given(parsed(link), [reply], "mention") for link in links] == [False, True, True]


async def test_a_call_that_is_cut_off_is_garbled_and_a_filtered_reply_is_a_refusal(ask):
    cut_off, _ = await ask(says(Call("read", ""), stop="max_tokens"))
    filtered, _ = await ask(says("Well", stop="content_filter"))

    assert (cut_off.stop, cut_off.calls[0].garbled, filtered.stop) == ("length", True, "refusal")


@pytest.mark.parametrize(
    ("code", "message", "kind", "words"),
    [
        ("server_error", "Something went wrong", TryAgain, "busy or down"),
        ("rate_limit_exceeded", "Slow down", TryAgain, "rate limit"),
        ("insufficient_quota", "You exceeded your quota", ModelError, "of credit"),
        (None, "Missing scopes: api.responses.write", ModelError, 'api = "chat_completions"'),
        ("context_length_exceeded", "Your input exceeds the context window", TooLong, "outgrown"),
        ("image_too_small", "The image is too small", HistoryRefused, "too small"),
    ],
)
async def test_an_error_in_the_stream_has_its_meaning_in_each_of_its_shapes(ask, code, message, kind, words):
    error = {"code": code, "message": message}
    with pytest.raises(kind, match=words) as failed:
        await ask(says("Half", error=error))
    assert failed.type is kind
    for event in ({"type": "error"} | error, {"type": "error", "error": error}):
        with pytest.raises(kind, match=words):
            _Reply(Draft()).take(event)
