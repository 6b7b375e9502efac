"""What a provider's list of models says about the one in the config, and which to begin with. Pure."""

import re
from collections.abc import Sequence
from datetime import date

from bot.core.refusals import suggestion
from bot.engine.models.interface import Listed, Problem

EVERYDAY = {
    "anthropic": ("claude-sonnet-.*", "claude-.*"),
    "openai": (r"gpt-[\d.]+(-sol)?", r"gpt-[\d.]+-(terra|astra|luna|mini)"),
    "openrouter": ("openrouter/auto",),
}
"""Each provider's lines of models for everyday work, best first. No list says what a model is good for."""


def everyday(provider: str, listed: Sequence[Listed]) -> str | None:
    """The newest model of the best line that has one with no shutdown announced."""
    for line in EVERYDAY.get(provider, ()):
        if lasting := [model for model in listed if not model.ends and re.fullmatch(line, model.id)]:
            return max(lasting, key=lambda model: model.created).id
    return None


def standing(provider: str, name: str, listed: Sequence[Listed], today: date) -> Problem | None:
    """Whether a model is gone or going. An empty list says nothing."""
    # Ollama adds a tag and Gemini a prefix, and OpenRouter lists a model without its variants.
    spellings = name, f"{name}:latest", f"models/{name}", name.partition(":")[0]
    by_id = {model.id: model for model in listed}
    found = next((by_id[spelling] for spelling in spellings if spelling in by_id), None)
    if not listed or (found and not found.ends):
        return None
    other = everyday(provider, listed)
    fix = f"choose another, such as {other}" if other else "choose another"
    if not found:
        advice = fix if other else suggestion(name, by_id)
        return Problem("model", f"{name} is not among the provider's models; {advice}", certain=False)
    if found.ends == "soon":
        return Problem("model", f"{name} is deprecated; {fix}", certain=False)
    tense = "was due to shut" if found.ends < today.isoformat() else "shuts"
    return Problem("model", f"{name} {tense} down on {found.ends}; {fix}", certain=False)
