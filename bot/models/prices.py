"""What a model call costs."""

from functools import cache
from typing import TYPE_CHECKING

from bot.config.schema import Model, Prices
from storage.steps import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

WEB_SEARCH = 10_000
"""Millionths of a dollar for one search by Anthropic."""


def micro_dollars(usage: Usage, model: Model) -> int | None:
    """None when the price is not known."""
    tokens = _by_config(usage, model.prices) if model.prices else _by_library(usage, model)
    return None if tokens is None else tokens + usage.searches * WEB_SEARCH


def _by_config(usage: Usage, prices: Prices) -> int:
    read, write = (
        prices.input if price is None else price for price in (prices.cache_read, prices.cache_write)
    )
    cached = usage.cache_read * read + usage.cache_write * write
    return round(usage.input * prices.input + usage.output * prices.output + cached)


@cache
def _known(model: str, provider: str) -> "PriceCalculation | None":
    """Looking a model up takes far longer than pricing a call."""
    import genai_prices

    try:
        return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model, provider_id=provider)
    except LookupError:
        return None


def _by_library(usage: Usage, model: Model) -> int | None:
    if not (known := _known(model.model, model.provider)):
        return None
    from genai_prices import Usage as Counts

    counts = Counts(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    return round(known.model.calc_price(counts, known.provider).total_price * 10**6)
