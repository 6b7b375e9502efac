"""A provider's errors, in words for the thread."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time

from bot.models.interface import HistoryRefused, ModelError, TooLong, TryAgain

_TOO_LONG = re.compile(
    "prompt is too long|context (length|window|size|limit)|maximum (prompt|model) length"
    "|input token count.*exceeds|reduce the length of the messages|request too large",
    re.IGNORECASE,
)
_ABOUT_THOUGHTS = re.compile("thinking|reasoning|signature|encrypted.content|Item with id")


def unreachable() -> ModelError:
    return TryAgain("The model could not be reached.")


def cut_short() -> ModelError:
    return TryAgain("The model's reply broke off.")


def from_status(status: int, body: object, headers: Mapping[str, str]) -> ModelError:
    """`body` is the provider's JSON, parsed or not."""
    code, words = _explanation(body)
    said, after = words[:300], _retry_after(headers)
    if status == 413 or _TOO_LONG.search(words):
        return TooLong()
    if status >= 500 and re.search("image input|multimodal", words):
        return HistoryRefused(f"The model takes no images: {said}", "media")
    # OpenAI reports an empty account as a rate limit. OpenRouter's 402 passes if it names a wait.
    if code == "insufficient_quota" or (status == 402 and not after):
        return ModelError("The account with the model's provider is out of credit. Ask an admin to add some.")
    if "api.responses.write" in words:
        fix = 'Ask an admin to give it that permission, or to set api = "chat_completions".'
        return ModelError(f"The model's API key may not write Responses. {fix}")
    if status == 401:
        return ModelError("The model's provider rejects the API key. Ask an admin to check it.")
    if "Function tools with reasoning_effort" in words:
        fix = 'Ask an admin to set api = "responses" for it, or else effort = "none".'
        return ModelError(f"This model cannot both reason and use tools over Chat Completions. {fix}")
    refusal = f"The model's provider refused the request (error {status}): {said}"
    if status not in (402, 408, 409, 429) and status < 500:
        return HistoryRefused(refusal, "thoughts" if _ABOUT_THOUGHTS.search(words) else "media")
    if headers.get("x-should-retry") == "false":
        return ModelError(refusal)
    if status in (402, 429):
        return TryAgain("The model's rate limit was reached.", after)
    return TryAgain(f"The model is busy or down (error {status}).", after)


def _explanation(body: object) -> tuple[object, str]:
    """The error's code and words. OpenRouter wraps those of the provider behind it."""
    if isinstance(body, str):
        with suppress(ValueError):
            body = json.loads(body)
    match body:
        case {"metadata": {"raw": inner}} if inner:
            return _explanation(inner)
        case {"message": words, **rest}:
            return rest.get("code"), str(words)
        case {"error": inner}:
            return _explanation(inner)
    return None, str(body or "")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time())
    return None
