"""The connection to a server that speaks one of OpenAI's two APIs, and what those have in common."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import suppress
from datetime import date
from functools import partial
from typing import Any, ClassVar

import httpx2
import openai
from pydantic_core import to_json

from bot.core.config.schema import Model
from bot.engine.models import listing, streams
from bot.engine.models.failures import from_status, unreachable, unreadable
from bot.engine.models.interface import Draft, Listed, Media, Problem, ToolResult
from bot.engine.models.streaming_provider import MISSHAPEN, StreamingProvider, reconnecting
from skills.settings import plain
from skills.tool import Tool
from storage.chat import Json
from storage.parts import Usage

OPENROUTER = "https://openrouter.ai/api/v1"
RESPONSES_ITEMS = ("reasoning", "web_search_call", "message")
"""The types of the Responses API's opaque blocks. A task may hold both APIs', and each takes only its own."""


class OpenAI(StreamingProvider):
    PATH: ClassVar[str]

    def __init__(self, settings: Model) -> None:
        super().__init__(settings)
        self._client, self._headers = _client(settings), _headers(settings)

    async def check(self) -> Problem | None:
        settings = self._settings
        try:
            if settings.provider == "openrouter":  # Its list of models is public.
                await self._get("/key")
            listed = _listed(await self._get("/models"))
        except openai.AuthenticationError:
            return Problem("api_key", "the provider rejects this key; put a valid one here")
        if isinstance(self._client, openai.AsyncAzureOpenAI) or self._client.base_url.path == "/openai/v1/":
            # Azure lists models, and is asked for deployments, which may have any name.
            listed = [model for model in listed if model.id == settings.model]
        return listing.standing(settings.provider, settings.model, listed, date.today())

    async def models(self) -> list[Listed]:
        with suppress(openai.AuthenticationError):
            return _listed(await self._get("/models"))
        return []

    async def close(self) -> None:
        await self._client.close()

    async def _get(self, path: str) -> Any:
        """Fetch a path. None if the server lacks it, or the key may not read it."""
        options: openai.RequestOptions = {"timeout": 10, "headers": self._headers}
        try:
            return await self._client.get(path, cast_to=object, options=options)
        except openai.AuthenticationError:
            raise
        except openai.APIConnectionError:
            raise unreachable() from None
        except (openai.APIError, ValueError):
            return None

    async def _events(self, request: Json, draft: Draft) -> AsyncGenerator[str]:
        # Bytes in and plain JSON out spare each step the SDK's walk over the history, and its typed chunks.
        body = to_json(request)
        post = partial(self._client.post, self.PATH, cast_to=httpx2.Response, content=body, stream=True)
        try:
            response: Any = await reconnecting(partial(post, options={"headers": self._headers}))
        except openai.APIStatusError as error:
            raise from_status(error.status_code, error.body, error.response.headers) from None
        except openai.APIConnectionError:
            raise unreachable() from None
        # Stands if the stream is cut short or the server counts nothing, so that caps still hold.
        draft.usage = Usage(input=min(len(body) // 4, self._settings.context_tokens))
        return streams.events(response, openai.APIConnectionError)


async def transcription(settings: Model, name: str, content: bytes, seconds: float) -> str:
    """What a server at `/audio/transcriptions` hears in a recording."""
    async with _client(settings).with_options(max_retries=2) as client:
        try:
            async with asyncio.timeout(seconds):
                answer = await client.audio.transcriptions.create(
                    model=settings.model, file=(name, content), extra_headers=_headers(settings)
                )
        except openai.APIStatusError as error:
            raise from_status(error.status_code, error.body, error.response.headers) from None
        except (openai.APIConnectionError, TimeoutError):
            raise unreachable() from None
    if not isinstance(text := getattr(answer, "text", None), str):
        raise unreadable(str(answer))
    return text


def _headers(settings: Model) -> dict[str, Any]:
    """The headers for a server. Only OpenAI gets the key and ids that the environment holds for it."""
    headers: dict[str, Any] = {}
    if settings.base_url or settings.provider != "openai":
        headers |= dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.omit)
    if settings.api_key:
        # Azure's client sends only `api-key`, which a gateway with its addresses may not read.
        headers["Authorization"] = f"Bearer {settings.api_key.get_secret_value()}"
    else:
        headers |= dict.fromkeys(("Authorization", "api-key"), openai.omit)
    return headers | plain(settings.headers)


def _client(settings: Model) -> openai.AsyncOpenAI:
    key = settings.api_key and settings.api_key.get_secret_value()
    options = streams.sdk_options(openai, settings)
    options["api_key"] = key or "none"  # Left out, it would be taken from the environment.
    if settings.provider == "openai" and not settings.base_url:
        return openai.AsyncOpenAI(**options)
    url = httpx2.URL(settings.base_url or OPENROUTER)
    path, query = re.sub("(/chat/completions|/responses)?/*$", "", url.path), dict(url.params)
    options["default_query"] = query
    if "api-version" not in query:
        return openai.AsyncOpenAI(base_url=url.copy_with(path=path, query=None), **options)
    if path in ("", "/openai"):
        path = "/openai" if settings.uses_responses else f"/openai/deployments/{settings.model}"
    address = str(url.copy_with(path=path, query=None))
    return openai.AsyncAzureOpenAI(base_url=address, api_version=query["api-version"], **options)


def _listed(answer: Any) -> list[Listed]:
    with suppress(*MISSHAPEN):
        return [
            Listed(
                str(model["id"]),
                float(model.get("created") or 0),
                str(model.get("shutdown_date") or model.get("expiration_date") or "")[:10],
            )
            for model in answer["data"]
        ]
    return []


def as_function(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def result_text(result: ToolResult) -> str:
    return f"Error: {result.text}" if result.failed else result.text


def counted(prompt: int, output: int, details: Json | None) -> Usage:
    """Usage from OpenAI's counts, in which the prompt includes its cached tokens."""
    details = details or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    return Usage(max(0, prompt - read - written), output, read, written)


def user_message(
    parts: list[str | Media], text_type: str, file: Callable[[Media, str], Json]
) -> Iterator[Json]:
    """A user's message, in either API. They name text differently, and wrap a file differently."""

    def sent(part: str | Media) -> Json:
        if isinstance(part, str):
            return {"type": text_type, "text": part}
        if (data := part.base64()) is None:
            return sent(f"[{part.path} is no longer there.]")
        return file(part, f"data:{part.media_type};base64,{data}")

    if any(isinstance(part, Media) for part in parts):
        yield {"role": "user", "content": [sent(part) for part in parts]}
    elif parts:
        yield {"role": "user", "content": "\n".join(map(str, parts))}
