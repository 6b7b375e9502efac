"""Prints a model's rates from genai-prices, as JSON: `python -m bot.engine.models.price_list PROVIDER MODEL`.

It runs as a process of its own, because the library would stay in the bot's memory: 9 MB for a few numbers.
"""

import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, time

from genai_prices import Usage, calc_price, types

KINDS = ("input", "output", "cache_read", "cache_write")


def rates(provider: str, model: str) -> Iterator[dict[str, object]]:
    """A model's rates: one for each date, and each size of prompt, at which its prices change."""
    try:
        known = calc_price(Usage(input_tokens=1), model, provider_id=provider).model
    except LookupError:
        return
    rules = [each.constraint for each in known.prices] if isinstance(known.prices, list) else []
    days = [rule.start_date for rule in rules if isinstance(rule, types.StartDateConstraint)]
    changes = [datetime.combine(day, time(), UTC) for day in sorted(days)]
    for since in (datetime.fromtimestamp(0, UTC), *changes):
        then = known.get_prices(since)
        listed = {kind: getattr(then, f"{kind}_mtok") for kind in KINDS}
        per_call = int(then.calc_price(Usage())["total_price"] * 10**6)
        tiers = (tier for it in listed.values() if isinstance(it, types.TieredPrices) for tier in it.tiers)
        for tokens in sorted({0, *(tier.start + 1 for tier in tiers)}):
            prices = {"input": 0.0, "output": 0.0} | {
                kind: float(types.calc_unit_price(price, 1, tokens, 1))
                for kind, price in listed.items()
                if price is not None
            }
            yield {"prices": prices, "from_tokens": tokens, "since": since.timestamp(), "per_call": per_call}


if __name__ == "__main__":
    print(json.dumps(list(rates(*sys.argv[1:]))))
