"""Where each provider's key is usually kept, and a model to begin with."""

import os

KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "openrouter": "OPENROUTER_API_KEY"}
MODELS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-5", "openrouter": "openrouter/auto"}


def with_a_key() -> str | None:
    """The first provider whose key is in the environment."""
    return next((provider for provider, variable in KEYS.items() if os.environ.get(variable)), None)
