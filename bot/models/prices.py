"""What a model call costs."""

from bot.config.schema import Model, Prices
from storage.steps import Usage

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


def _by_library(usage: Usage, model: Model) -> int | None:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    try:
        return round(
            genai_prices.calc_price(counts, model.model, provider_id=model.provider).total_price * 10**6
        )
    except LookupError:
        return None
