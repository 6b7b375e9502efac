"""Claude on Amazon Bedrock and Google Vertex AI, through the anthropic SDK's clients for them."""

from collections.abc import AsyncGenerator
from functools import partial
from typing import Self

import anthropic

from bot.core.config.errors import extra_needed
from bot.core.config.schema import Model
from bot.engine.models.anthropic import ADAPTIVE, DISABLED, Messages, client_options, failure
from bot.engine.models.dialect import Quirk
from bot.engine.models.failures import cut_short
from bot.engine.models.interface import Draft, Listed, ModelError
from bot.engine.models.streaming_provider import reconnecting
from storage.chat import Json


class Cloud(Messages):
    def __init__(self, settings: Model) -> None:
        super().__init__(settings, Quirk.NO_MOVING_CACHE_MARK)  # Neither takes a top-level `cache_control`.
        self._thinking = ADAPTIVE if settings.thinking else DISABLED
        with extra_needed("models", settings.provider):
            self._client, self._sign_in_errors = _connected(settings)

    async def check(self) -> None:
        """Find nothing wrong, since neither cloud serves a list of models to check against."""

    async def models(self) -> list[Listed]:
        return []

    async def close(self) -> None:
        await self._client.close()

    async def _events(self, request: Json, draft: Draft) -> AsyncGenerator[Json]:
        body = request | {"messages": _Uncopied(request["messages"])}
        post = partial(self._client.post, "/v1/messages", cast_to=object, body=body, stream=True)
        try:
            stream = await reconnecting(partial(post, stream_cls=anthropic.AsyncStream[Json]))
        except anthropic.APIError as error:
            raise failure(error) from None
        except self._sign_in_errors as error:
            cloud = self._settings.provider.capitalize()
            raise ModelError(f"I could not sign in to {cloud}. Ask an admin to check this: {error}") from None
        return _read(stream)


async def _read(stream: anthropic.AsyncStream[Json]) -> AsyncGenerator[Json]:
    try:
        async with stream:
            async for event in stream:
                yield event
    except anthropic.APIStatusError as error:
        raise failure(error) from None
    except anthropic.APIError:
        raise cut_short() from None


_Client = anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex


def _connected(settings: Model) -> tuple[_Client, tuple[type[Exception], ...]]:
    """The cloud's client, and what that raises when it finds no credentials."""
    key, options = settings.api_key and settings.api_key.get_secret_value(), client_options(settings)
    if settings.provider == "bedrock":
        from botocore.exceptions import BotoCoreError, ClientError

        bedrock = anthropic.AsyncAnthropicBedrock(aws_region=settings.region, api_key=key or None, **options)
        return bedrock, (BotoCoreError, ClientError, RuntimeError)
    from google.auth.exceptions import GoogleAuthError

    options |= {"region": settings.region, "project_id": settings.project, "access_token": key}
    return anthropic.AsyncAnthropicVertex(**options), (GoogleAuthError, RuntimeError)


class _Uncopied(list[Json]):
    """A history that is spared the deep copy which these clients make of each request."""

    def __deepcopy__(self, memo: object) -> Self:
        return self
