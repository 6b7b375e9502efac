"""What a model call costs."""

from dataclasses import replace

import genai_prices

from bot.config.schema import Model
from storage.steps import Usage


def priced(usage: Usage, model: Model) -> Usage:
    return replace(usage, cost=_micro_dollars(usage, model))


def _micro_dollars(usage: Usage, model: Model) -> int | None:
    if prices := model.prices:
        read, write = (prices.input if p is None else p for p in (prices.cache_read, prices.cache_write))
        cached = usage.cache_read * read + usage.cache_write * write
        return round(usage.input * prices.input + usage.output * prices.output + cached)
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
