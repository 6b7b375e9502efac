import genai_prices
import pytest
from genai_prices.data import providers

from bot.core.config.schema import Prices
from bot.engine.models.price_list import rates
from bot.engine.models.prices import Rate, micro_dollars
from storage.parts import Usage


@pytest.mark.parametrize("provider", ["anthropic", "openai", "openrouter"])
@pytest.mark.parametrize("size", [1, 100])
def test_every_listed_model_costs_what_the_price_list_says(provider, size):
    usage = Usage(input=3000 * size, output=700, cache_read=2000 * size, cache_write=500 * size)
    counts = genai_prices.Usage(
        input_tokens=usage.tokens - usage.output,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    listed = next(each for each in providers if each.id == provider)
    models = [model.id for model in listed.models if model.is_match(model.id)]
    assert len(models) > 10
    for model in models:
        ours = [Rate(Prices(**rate.pop("prices")), **rate) for rate in rates(provider, model)]
        theirs = genai_prices.calc_price(counts, model, provider_id=provider).total_price * 10**6
        assert micro_dollars(usage, ours) == pytest.approx(float(theirs), abs=1), model
