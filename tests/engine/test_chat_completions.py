"""Where the servers that speak Chat Completions differ."""

import json

import pytest

from bot.core.config.schema import Model
from bot.engine.models.chat_completions import ChatCompletions
from bot.engine.models.failures import from_status
from bot.engine.models.interface import Draft, Heard, HistoryRefused, ModelError, Prompt, TooLong, TryAgain
from storage.parts import Usage
from tests.stand_ins.model import call, says


@pytest.fixture
def ask(model):
    async def ask(reply, **settings):
        model.will(reply)
        provider, draft = ChatCompletions(Model(**model.config("openai") | settings)), Draft()
        try:
            return await provider.reply(Prompt("Be brief.", (), [Heard(parts=["hello"])]), draft), draft
        finally:
            await provider.close()

    return ask


async def test_calls_that_share_an_index_stay_apart(ask):
    reply, _ = await ask(says(call("read", path="a"), call("read", path="b"), one_index=True, piece=4))

    assert [each.arguments for each in reply.calls] == [{"path": "a"}, {"path": "b"}]


@pytest.mark.parametrize(("byok", "billed"), [(False, 1_000), (True, 21_000)])
async def test_openrouters_bill_includes_what_the_customers_own_key_paid(ask, byok, billed):
    usage = {
        "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
        "cost": 0.001,
        "cost_details": {"upstream_inference_cost": 0.02},
        "is_byok": byok,
    }
    _, draft = await ask(says("Hi.", usage=usage), provider="openrouter")

    assert (draft.usage, draft.billed) == (Usage(10, 20, 60, 30), billed)


def relayed(message):
    """As OpenRouter passes on the error of the provider behind it."""
    raw = json.dumps({"error": {"message": message}})
    return {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}


@pytest.mark.parametrize(
    ("status", "error", "kind", "words"),
    [
        (429, {"message": "You exceeded your quota", "code": "insufficient_quota"}, ModelError, "of credit"),
        (402, {"message": "Insufficient credits", "code": 402}, ModelError, "of credit"),
        (403, {"message": "Your input was flagged"}, HistoryRefused, "was flagged"),
        (429, {"message": "Request too large for gpt-5 on tokens per min (TPM)"}, TooLong, "outgrown"),
        (400, {"message": "This model's maximum prompt length is 131072"}, TooLong, "outgrown"),
        (400, relayed("prompt is too long: 217779 tokens > 200000 maximum"), TooLong, "outgrown"),
        (400, relayed("Could not process image"), HistoryRefused, "(error 400): Could not process image"),
        (400, {"message": "Function tools with reasoning_effort are not supported"}, ModelError, '"none"'),
        (404, "model 'qwen' not found", HistoryRefused, "'qwen' not found"),
        (500, "Unexpected endpoint or method. (POST /chat/completions)", ModelError, "check base_url"),
        (500, {"message": "Jinja Exception: Unknown role"}, HistoryRefused, "Unknown role"),
        (429, {"message": "Slow down", "code": "rate_limit_exceeded"}, TryAgain, "rate limit"),
        (503, None, TryAgain, "busy or down"),
    ],
)
def test_each_error_has_its_meaning(status, error, kind, words):
    failure = from_status(status, json.dumps({"error": error}), {})

    assert type(failure) is kind and words in str(failure)


def test_headers_say_when_to_try_again_and_when_not_to():
    assert from_status(429, "", {"retry-after": "2", "retry-after-ms": "1500"}).after == 1.5
    assert from_status(402, "", {"retry-after": "3"}).after == 3
    assert from_status(503, "<html>", {"retry-after": "Mon, 01 Jan 2024 00:00:00 GMT"}).after == 0
    final = from_status(429, {"error": {"message": "Spend limit reached"}}, {"x-should-retry": "false"})
    assert type(final) is ModelError and "Spend limit reached" in str(final)
