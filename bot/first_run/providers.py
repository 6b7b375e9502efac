"""What is usual for each provider: where its key is kept, a model to begin with, and its address."""

import os
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from storage.settings import Address

KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "openrouter": "OPENROUTER_API_KEY"}
MODELS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-5", "openrouter": "openrouter/auto"}


def with_a_key() -> str | None:
    """The first provider whose key is in the environment."""
    return next((provider for provider, variable in KEYS.items() if os.environ.get(variable)), None)


def local_address(typed: str) -> str:
    """A `base_url`, from the bare address that a local server prints at start, or from its whole endpoint."""
    address: str = TypeAdapter(Address).validate_python(typed)
    if address.endswith("/chat/completions"):
        return address.removesuffix("/chat/completions")
    return address if urlsplit(address).path else f"{address}/v1"
