"""A provider's errors, in words for the thread."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time

from bot.engine.models.interface import HistoryRefused, ModelError, TooLong, TryAgain
from storage.steps import Shed

_TOO_LONG = re.compile(
    "prompt is too long|context (length|window|size|limit)|maximum (prompt|model) length"
    "|input token count.*exceeds|reduce the length of the messages|request too large"
    "|input is too long",
    re.IGNORECASE,
)
_NO_CREDIT_CODE = re.compile(
    "insufficient_quota|credit_balance_exhausted|(spend|usage|hard)_limit_(exceeded|reached)|budget_exceeded"
)
_NO_CREDIT_WORDS = re.compile(
    "credit balance is too low|reached your (specified )?(workspace )?API usage limits"
)
_ABOUT_THOUGHTS = re.compile("thinking|reasoning|signature|encrypted.content|Item with id")


def unreachable() -> ModelError:
    return TryAgain("The model could not be reached.")


def cut_short() -> ModelError:
    return TryAgain("The model's reply broke off.")


def endless() -> ModelError:
    return ModelError(
        "The model's reply ran far past max_tokens, so I cut it off. Ask an admin to check its server."
    )


def unreadable(sample: str) -> ModelError:
    sample = " ".join(sample[:200].split())
    return ModelError(f"I cannot read the model's reply. Ask an admin to check base_url. It sent: {sample}")


def from_status(status: int, body: object, headers: Mapping[str, str]) -> ModelError:
    """The error for a refused request. `body` is the provider's JSON, parsed or not."""
    codes, words = _explanation(body)
    failure = _meaning(status, codes, words, headers)
    failure.said = words
    return failure


def _meaning(status: int, codes: str, words: str, headers: Mapping[str, str]) -> ModelError:
    said, after = words[:300], _retry_after(headers)
    if status == 413 or _TOO_LONG.search(words):
        return TooLong()
    if status >= 500 and re.search("image input|multimodal", words):
        return HistoryRefused(f"The model takes no images: {said}", "media")
    # An empty account often comes as a rate limit. OpenRouter's 402 passes if it names a wait.
    if _NO_CREDIT_CODE.search(codes) or _NO_CREDIT_WORDS.search(words) or (status == 402 and not after):
        return ModelError(
            "The account with the model's provider is out of credit, or at its spending limit. "
            "Ask an admin to add credit or raise the limit."
        )
    if words.startswith("Unexpected endpoint"):  # LM Studio says so with a 200, at an address without /v1.
        return unreadable(words)
    if "api.responses.write" in words:
        fix = 'Ask an admin to give it that permission, or to set api = "chat_completions".'
        return ModelError(f"The model's API key may not write Responses. {fix}")
    if status == 401:
        return ModelError("The model's provider rejects the API key. Ask an admin to check it.")
    if "Function tools with reasoning_effort" in words:
        fix = 'Ask an admin to set api = "responses" for it, or else effort = "none".'
        return ModelError(f"This model cannot both reason and use tools over Chat Completions. {fix}")
    refusal = f"The model's provider refused the request (error {status}): {said}"
    if status == 500 and re.search("jinja|chat.template", words, re.IGNORECASE):  # As llama.cpp refuses.
        return HistoryRefused(refusal, "thoughts", "calls", "media")
    if status not in (402, 408, 409, 429) and status < 500:
        likeliest: Shed = "thoughts" if _ABOUT_THOUGHTS.search(words) else "media"
        # Whatever is wrong with a history, it is gone once that is plain text.
        rest: tuple[Shed, ...] = ("thoughts", "calls", "media") if status in (400, 422) else ()
        return HistoryRefused(refusal, likeliest, *rest)
    if headers.get("x-should-retry") == "false":
        return ModelError(refusal)
    if status in (402, 429):
        return TryAgain("The model's rate limit was reached.", after)
    return TryAgain(f"The model is busy or down (error {status}).", after)


def _explanation(body: object) -> tuple[str, str]:
    """The error's codes and its words, from any of the shapes that servers give them."""
    if isinstance(body, str):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    match body:
        case {"metadata": {"raw": inner}} if inner:  # OpenRouter wraps the error of the provider behind it.
            return _explanation(inner)
        case {"detail": [*faults]}:  # A validation error also quotes the request, which explains nothing.
            return "", "; ".join(_explanation(fault)[1] for fault in faults)
        case {"loc": [*place], "msg": words}:
            return "", f"{'.'.join(map(str, place))}: {words}"
        case {"message": str(words), **rest}:
            return " ".join(str(rest.get(key)) for key in ("code", "type", "details")), words
        case {"error": inner} | {"message": inner} | {"detail": inner} | [inner]:
            return _explanation(inner)
    return "", str(body or "")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time())
    return None
