"""Each server's own rules and forms of reply, met by the installed program."""

import json
import subprocess
import sys
import zlib
from itertools import chain, repeat

import pytest

from tests.stand_ins.model import KEY, Call, call, says, servers
from tests.stand_ins.model.openai import _chunk

each_api = pytest.mark.parametrize("provider", ["anthropic", "openai", "responses"])
DONE = "data: [DONE]\n\n"


def settings(**values):
    return {"models": {"default": values}}


@pytest.mark.parametrize(
    ("server", "provider", "refusals"),
    [
        (servers.mistral, "openai", 4),
        (servers.openai_reasoning, "openai", 1),
        (servers.gemini, "openai", 1),
        (servers.deepseek, "openai", 2),
        (servers.vllm_gemma, "openai", 2),
        (servers.llama_cpp_ministral, "openai", 1),
        (servers.litellm, "openai", 2),
        (servers.older_claude_behind_a_gateway, "anthropic", 3),
    ],
)
async def test_each_of_a_servers_rules_is_learned_from_one_refusal(real_team, server, provider, refusals):
    team = await real_team.start(provider=provider, tables=settings(model="house-model", effort="low"))
    team.model.server = server
    team.model.will(
        says(call("ops__lookup", service="api"), thought="Hm."), call("ops__deploy", service="api")
    )
    thread = await team.says("ann", "@helper ship it")
    await thread.card()
    team.model.will(call("list_files"), "Then it waits.")
    await thread.reply("ann", "reject not on a Friday")

    await thread.sees("Then it waits.", "Finished")
    last = team.model.requests[-1]
    learners = len(getattr(team.bot, "workers", [team.bot]))  # Each process learns for itself.
    assert refusals <= len(team.model.objections) <= refusals * learners
    assert "not on a Friday" in last.heard and "api runs version 41" in last.turns[2]["results"]
    assert "Helps the team" in last.system + last.heard


async def test_mistral_takes_over_another_models_calls_and_continues_after_a_failure(real_team):
    models = {"default": {"fallback": "spare"}, "spare": real_team.model.config("openai")}
    team = await real_team.start(tables={"models": models})
    team.model.server = lambda body: "system" not in body and servers.mistral(body)
    team.model.will(
        Call("list_files", {}, "toolu_01A09q90qw90lq917835lq9"), says(status=401), says(status=401)
    )
    thread = await team.says("ann", "@helper look")
    await thread.sees("Failed")
    team.model.will(says(status=401), "It is empty.")
    await thread.reply("ann", "continue")

    await thread.sees("It is empty.", "Finished")
    assert team.model.requests[-1].turns[2]["results"]


async def test_a_refusal_that_led_to_no_answer_teaches_nothing(team):
    await team.start(provider="openai")
    team.model.will(*[says("Flagged: 'what is stream_options?'", status=400)] * 2, "Hello.")
    await (await team.says("ann", "@helper what is stream_options?")).sees("Flagged", "Failed")
    await (await team.says("ann", "@helper hi")).sees("Hello.")

    assert ["stream_options" in request.body for request in team.model.requests] == [True, False, True]


async def test_what_a_server_attaches_to_a_call_goes_back_with_it_after_a_restart(real_team):
    team = await real_team.start(provider="openai")
    team.model.server = servers.gemini
    signed = [{"extra_content": {"google": {"thought_signature": mark}}} for mark in ("c2lnMQ", "c2lnMg")]
    team.model.will(
        Call("list_files", {}, attached=signed[0]),
        Call("ops__deploy", {"service": "api"}, attached=signed[1]),
    )
    thread = await team.says("ann", "@helper ship it")
    card = await thread.card()
    await team.restart()
    team.model.will("It is live.")
    await thread.click("ann", card, "Approve")

    await thread.sees("It is live.")
    calls = [
        each for message in team.model.requests[-1].body["messages"] for each in message.get("tool_calls", ())
    ]
    assert [{"extra_content": each["extra_content"]} for each in calls] == signed


@each_api
async def test_thoughts_between_tags_are_never_shown_as_the_answer(real_team, provider):
    team = await real_team.start(provider=provider)
    thread = await team.says("ann", "@helper what is live?")
    request = await team.model.asked()
    for piece in ("\n<th", "ink>Perhaps 40", "?</thi", "nk>\n\nIt is "):
        request.stream(piece)
    assert "Perhaps" not in (await thread.sees("It is")).text
    request.reply("41.")
    answer = await thread.sees("It is 41.", "Finished")
    assert "Perhaps 40?" in await thread.unfold(answer)

    team.model.will("Sure.")
    await thread.reply("ann", "sure?")
    await thread.sees("Sure.")
    assert team.model.requests[1].turns[1]["text"] == "It is 41."


def whole(message, **more):
    return {"id": "1", "object": "chat.completion", "choices": [{"index": 0, "message": message} | more]}


def calling(*parts):
    return "".join(_chunk({"tool_calls": [part]}) for part in parts) + _chunk({}, "stop") + DONE


def lookup(service, **more):
    return {"function": {"name": "ops__lookup", "arguments": json.dumps({"service": service})}} | more


async def test_a_reply_gives_its_answer_in_each_form_that_servers_send(real_team):
    team = await real_team.start(provider="openai")
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    forms = {
        "no finish_reason": says(raw=_chunk({"content": "It is 41."}) + DONE),
        "not streamed": says(raw=whole({"content": "It is 41."}, finish_reason="stop")),
        "mislabelled": says(
            raw=_chunk({"content": "It is 41."}, "eos"), headers={"content-type": "text/plain"}
        ),
        "in parts": says(raw=_chunk({"content": [thinking, {"type": "text", "text": "It is 41."}]}, "stop")),
        "only a closing tag": says("Hm.\n</think>\n\nIt is 41.", piece=2),
        "odd chunks": says(
            raw=(
                _chunk(prompt_filter_results=[])
                + _chunk({"content": "It is 41."}, "stop", usage={"total_tokens": None})
            ).replace("\n", "\r\n")
        ),
    }
    for form, reply in forms.items():
        team.model.will(reply)
        answer = await (await team.says("ann", f"@helper {form}")).sees("Finished")
        assert answer.text.startswith("It is 41."), form
    assert len(team.model.requests) == len(forms)


async def test_calls_stay_apart_and_run_once_in_each_form_that_servers_send(real_team):
    team = await real_team.start(provider="openai")
    forms = {
        "no index or id": calling(lookup("a", id=""), lookup("b", id="")),
        "arguments as an object": calling(
            *(
                {"index": n, "function": {"name": "ops__lookup", "arguments": {"service": s}}}
                for n, s in enumerate("ab")
            )
        ),
        "name late, and sent again": calling(
            {"index": 0, "id": "x"},
            lookup("a", index=0),
            lookup("a", index=0, id="x"),
            lookup("b", index=1, id="y"),
        ),
        "not streamed": whole({"content": None, "tool_calls": [lookup("a", id="x"), lookup("b", id="y")]}),
    }
    for form, raw in forms.items():
        team.model.will(says(raw=raw), "Both run 41.")
        await (await team.says("ann", f"@helper {form}")).sees("Both run 41.")
        assert team.model.requests[-1].results == ["a runs version 41", "b runs version 41"], form


@each_api
async def test_a_reply_that_cannot_be_read_is_quoted_and_not_tried_again(real_team, provider):
    team = await real_team.start(provider=provider)
    replies = {
        "Please sign in": says(raw="<html>Please sign in</html>", headers={"content-type": "text/html"}),
        "not json": says(raw="data: not json\n\n"),
        "hello there": says(raw={"greeting": "hello there"}),
    }
    for quoted, reply in replies.items():
        team.model.will(reply)
        await (await team.says("ann", "@helper hi")).sees("cannot read the model", quoted, "Failed")
    assert len(team.model.requests) == len(replies)


DELTAS = {
    "openai": {"choices": [{"delta": {"content": "word " * 2000}}]},
    "responses": {"type": "response.output_text.delta", "delta": "word " * 2000},
    "anthropic": {"type": "content_block_start", "content_block": {"type": "text", "text": "word " * 2000}},
}


def packed(chunks):
    packer = zlib.compressobj(1, wbits=31)
    return (packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks)


@each_api
async def test_a_response_without_end_is_cut_off(real_team, provider):
    prices = {"input": 0, "output": 1}
    team = await real_team.start(provider=provider, tables=settings(max_tokens=1000, prices=prices))

    def many(chunk):
        """100 MB stands for no end."""
        return repeat(chunk, 100_000_000 // len(chunk))

    event, letters = f"data: {json.dumps(DELTAS[provider])}\n\n".encode(), b"x" * 50_000
    replies = {
        "events": says(raw=many(event)),
        "one line": says(raw=chain([b"data: "], many(letters))),
        "one event": says(raw=many(b"data: " + letters + b"\n")),
        "comments": says(raw=many(b": " + letters + b"\n\n")),
        "packed": says(raw=packed(many(event)), headers={"content-encoding": "gzip"}),
        "a page": says(raw=many(letters), headers={"content-type": "text/html"}),
    }
    for kind, reply in replies.items():
        team.model.will(reply)
        await (await team.says("ann", f"@helper {kind}")).sees("ran far past", "Failed")
    team.model.will(says(raw=(error := many(letters)), status=401))
    await (await team.says("ann", "@helper an error")).sees("rejects the API key")

    assert next(error, None) and len(team.model.requests) == len(replies) + 1
    assert all((cost or 0) <= 1000 for (cost,) in team.query("SELECT cost FROM tasks"))


@pytest.mark.parametrize(
    ("provider", "path", "asked"),
    [
        ("openai", "/openai/deployments/prod", "/openai/deployments/prod/chat/completions"),
        ("openai", "/openai/deployments/prod/chat/completions", "/openai/deployments/prod/chat/completions"),
        ("openai", "/", "/openai/deployments/gpt-5/chat/completions"),
        ("openai", "/openai/responses", "/openai/responses"),
    ],
)
async def test_azure_is_reached_at_any_address_that_its_portal_shows(real_team, provider, path, asked):
    query = "?api-version=2025-04-01-preview"
    team = await real_team.start(
        provider=provider, tables=settings(base_url=real_team.model.url + path + query)
    )
    team.model.will("Hello.")

    await (await team.says("ann", "@helper hi")).sees("Hello.")
    assert team.model.requests[0].url == asked + query


@each_api
async def test_headers_and_a_query_go_with_each_request_and_a_secret_one_is_hidden(real_team, provider):
    headers = {"anthropic-workspace-id": "wrkspc_01", "X-Gateway-Token": "gate-0123456789"}
    url = real_team.model.config(provider)["base_url"] + "?team=ops"
    team = await real_team.start(provider=provider, tables=settings(headers=headers, base_url=url))
    team.model.will("It is gate-0123456789.")

    await (await team.says("ann", "@helper hi")).sees("It is [secret].")
    [request] = team.model.requests
    assert all(request.headers[name] == value for name, value in headers.items())
    assert request.url.endswith(("messages?team=ops", "completions?team=ops", "responses?team=ops"))


async def test_nothing_meant_for_openai_goes_to_another_server(team, monkeypatch):
    monkeypatch.setattr("tests.stand_ins.model._has_key", lambda http: True)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    await team.start(provider="openai", tables=settings(api_key=None))
    team.model.will("Hello.")

    await (await team.says("ann", "@helper hi")).sees("Hello.")
    headers = team.model.requests[0].headers
    assert KEY not in str(headers) and "authorization" not in headers


@pytest.mark.parametrize("provider", ["anthropic", "responses"])
async def test_an_account_without_credit_is_named_and_not_tried_again(real_team, provider):
    team = await real_team.start(provider=provider)
    errors = [
        (429, {"type": "insufficient_quota", "code": None}),
        (429, {"code": "credit_balance_exhausted"}),
        (429, {"code": "project_spend_limit_exceeded"}),
        (429, {"code": "organization_usage_limit_exceeded"}),
        (429, {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}),
        (400, {"message": "Your credit balance is too low to access the Anthropic API."}),
    ]
    for status, error in errors:
        team.model.will(says(raw={"error": {"message": "No."} | error}, status=status))
        await (await team.says("ann", "@helper hi")).sees("out of credit", "Failed")
    assert len(team.model.requests) == len(errors)


SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "api"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}


async def test_a_search_beside_a_call_runs_at_the_next_request_and_stays_in_the_history(real_team):
    team = await real_team.start(tables=settings(web_search=True))
    team.model.will(says(call("list_files"), items=[SEARCH]), says("Found.", items=[FOUND]), "Yes.")
    thread = await team.says("ann", "@helper search")
    await thread.sees("Found.", "Finished")
    await thread.reply("ann", "sure?")

    await thread.sees("Yes.")
    assert [json.dumps(request.body).count("srvtoolu_1") for request in team.model.requests] == [0, 1, 2]


@pytest.mark.parametrize(
    "reply", [says(call("list_files"), items=[SEARCH]), says(items=[SEARCH], stop="pause_turn")]
)
async def test_a_correction_takes_the_place_of_a_search_that_has_not_run(real_team, reply):
    team = await real_team.start(tables=settings(web_search=True))
    thread = await team.says("ann", "@helper search")
    request = await team.model.asked()
    await team.heard(await thread.reply("ann", "only the worker"))
    team.model.will("The worker, then.", "Yes.")
    request.reply(reply)
    await thread.sees("The worker, then.", "Finished")
    await thread.reply("ann", "sure?")

    await thread.sees("Yes.")
    assert "only the worker" in team.model.requests[1].news


@each_api
async def test_a_history_that_is_refused_for_any_reason_goes_on_as_plain_text(real_team, provider):
    team = await real_team.start(provider=provider)

    def dislikes_the_first_call(body):
        return '"odd_1"' in json.dumps(body) and (400, {"error": {"message": "Invalid request."}})

    team.model.server = dislikes_the_first_call
    team.model.will(
        says(Call("ops__lookup", {"service": "api"}, "odd_1"), thought="Hm."), call("list_files"), "It is 41."
    )

    await (await team.says("ann", "@helper look")).sees("It is 41.", "Finished")
    last = team.model.requests[-1]
    assert "api runs version 41" in last.turns[0]["text"] and last.results
    assert len(team.model.objections) == 2 and len(team.ops.ledger) == 1


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_only_the_sdk_of_a_provider_in_use_is_loaded(provider):
    program = f"""
import sys, bot.app.process, bot.app.service
from bot.core.config.schema import Model
from bot.engine.models.calling import provider_for
provider_for(Model(provider="{provider}", model="m", api_key="k"))
print(*{{"anthropic", "openai", "botocore", "google.auth"}} & sys.modules.keys())"""

    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [provider]
