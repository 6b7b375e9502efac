"""Turning speech into text, with a model under `[models]`."""

import os

from bot.core.config.schema import Model
from bot.engine.models.interface import ModelError
from skills.reading.converting import Unreadable, in_child

SECONDS = 200
WHISPER_MEGABYTES = 6000


async def transcribed(settings: Model, name: str, content: bytes) -> str:
    """What is said in a recording. Raises `Unreadable`."""
    if settings.provider == "whisper":
        # The model is downloaded at first use, from wherever Hugging Face's own settings say.
        env = {key: value for key, value in os.environ.items() if _steers_downloads(key.upper())}
        options = {"model": settings.model}
        return str(
            await in_child("speech", content, options, seconds=SECONDS, megabytes=WHISPER_MEGABYTES, env=env)
        )
    from bot.engine.models.openai import transcription

    try:
        return await transcription(settings, name, content, SECONDS)
    except ModelError as error:
        raise Unreadable(str(error).removesuffix(".")) from None


def _steers_downloads(variable: str) -> bool:
    return variable.startswith(("HF_", "SSL_CERT_")) or variable.endswith("_PROXY")
