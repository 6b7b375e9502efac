"""What a model call costs."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

from bot.core.config.schema import Model, Prices
from storage import notes
from storage.database import Store
from storage.parts import Usage

WEB_SEARCH = 10_000
"""Millionths of a dollar for one search by the provider."""
MOST_SEARCHES = 8
"""In one reply, so that its worst cost is known."""


@dataclass(frozen=True, slots=True)
class Rate:
    prices: Prices
    from_tokens: int = 0
    """The size of prompt from which it holds."""
    since: float = 0
    per_call: int = 0


def micro_dollars(usage: Usage, rates: Sequence[Rate]) -> int | None:
    """What some usage costs, by the last rate that holds. None when the price is not known."""
    holding = [r for r in rates if r.since <= time.time() and r.from_tokens <= usage.tokens - usage.output]
    if not holding:
        return None
    prices = holding[-1].prices
    read = prices.input if prices.cache_read is None else prices.cache_read
    write = prices.input if prices.cache_write is None else prices.cache_write
    cached = usage.cache_read * read + usage.cache_write * write
    tokens = round(usage.input * prices.input + usage.output * prices.output + cached)
    return tokens + holding[-1].per_call + usage.searches * WEB_SEARCH


async def rates_of(model: Model, store: Store) -> list[Rate]:
    """A model's rates, from the config or else the price list, which is read once for each version."""
    if model.prices:
        return [Rate(model.prices)]
    name = f"{version('genai-prices')} {model.provider} {model.model}"
    async with store.reading() as tx:
        known = (await notes.read(tx, "prices")).get(name)
    if known is None:
        known = await asyncio.to_thread(listed, model.provider, model.model)
        async with store.transaction() as tx:
            await notes.write(tx, "prices", {name: known})
    return [Rate(Prices(**rate.pop("prices")), **rate) for rate in json.loads(known)]


@cache
def listed(provider: str, model: str) -> str:
    command = sys.executable, "-Pm", "bot.engine.models.price_list", provider, model
    return subprocess.check_output(command, text=True)
