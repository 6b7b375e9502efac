"""What is usual for each provider: where its key is kept, a model to begin with, and its address."""

import os
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from bot.core.config.schema import Model
from bot.engine.models import listing
from bot.engine.models.calling import provider_for
from bot.engine.models.interface import Listed, ModelError
from storage.chat import Json
from storage.settings import Address

KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "openrouter": "OPENROUTER_API_KEY"}
UNASKED = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-6.2-sol", "openrouter": "openrouter/auto"}
"""The models to begin with when the provider's list cannot be had."""


def with_a_key() -> str | None:
    """The first provider whose key is in the environment."""
    return next((provider for provider, variable in KEYS.items() if os.environ.get(variable)), None)


async def everyday_model(provider: str, key: str, base_url: str | None = None) -> str:
    """The provider's newest model for everyday work, or nothing if its list has none that will last."""
    if listed := await _listed({"provider": provider, "api_key": key, "base_url": base_url}):
        return listing.everyday(provider, listed) or ""
    return UNASKED[provider]


async def first_local_model(base_url: str) -> str:
    listed = await _listed({"provider": "openai", "base_url": base_url})
    return next((model.id for model in listed if "embed" not in model.id.lower()), "")


async def _listed(table: Json) -> list[Listed]:
    try:
        provider = provider_for(Model(model="any", **table))
    except ValidationError:  # There is no key yet, or none that can be sent.
        return []
    try:
        return await provider.models()
    except ModelError:
        return []
    finally:
        await provider.close()


def local_address(typed: str) -> str:
    """A `base_url`, from the bare address that a local server prints at start, or from its whole endpoint."""
    address: str = TypeAdapter(Address).validate_python(typed)
    if address.endswith("/chat/completions"):
        return address.removesuffix("/chat/completions")
    return address if urlsplit(address).path or "?" in address else f"{address}/v1"
