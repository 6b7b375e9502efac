"""A provider's errors, in words for the thread."""

import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time

from bot.models.interface import HistoryRefused, ModelError, TooLong, TryAgain


def unreachable() -> ModelError:
    return TryAgain("The model could not be reached.")


def cut_short() -> ModelError:
    return TryAgain("The model's reply broke off.")


def from_status(status: int, body: object, headers: Mapping[str, str]) -> ModelError:
    error = body.get("error", body) if isinstance(body, dict) else body
    said = str(error.get("message", "") if isinstance(error, dict) else error or "")[:300]
    if status == 413 or re.search("prompt is too long|context (length|window|size)", said, re.IGNORECASE):
        return TooLong()
    if status >= 500 and re.search("image input|multimodal", said):
        return HistoryRefused(f"The model takes no images: {said}", "media")
    if status == 429:
        return TryAgain("The model's rate limit was reached.", _retry_after(headers))
    if status in (408, 409) or status >= 500:
        return TryAgain(f"The model is busy or down (error {status}).", _retry_after(headers))
    if status in (401, 403):
        return ModelError("The model's provider rejects the API key. Ask an admin to check it.")
    text = f"The model's provider refused the request (error {status}): {said}"
    return HistoryRefused(text, "thoughts" if re.search("thinking|reasoning", said) else "media")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError):
        return parsedate_to_datetime(value).timestamp() - time()
    return None
