"""Getting one reply out of a model, through its passing faults."""

import asyncio
import logging
import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from bot.config.schema import Model
from bot.lanes import backoff
from bot.models.interface import Draft, HistoryRefused, Prompt, Provider, TryAgain
from bot.models.prices import priced
from storage.steps import Replied, Shed

log = logging.getLogger(__name__)

ATTEMPTS = 5
LONGEST_WAIT = 120


@dataclass(frozen=True)
class Caller:
    settings: Model
    provider: Provider

    @classmethod
    def of(cls, settings: Model) -> "Caller":
        from bot.models.anthropic import Anthropic  # Slow to import, so only when it is used.

        return cls(settings, Anthropic(settings))

    async def reply(self, prompt: Callable[[tuple[Shed, ...]], Prompt], draft: Draft) -> Replied:
        """`prompt` makes the prompt without the things it is given."""
        shed: tuple[Shed, ...] = ()
        failures = 0
        while True:
            sent = prompt(shed)
            try:
                reply = await self.provider.reply(sent, draft)
            except HistoryRefused as refusal:
                if prompt((*shed, refusal.shed)) == sent:
                    raise
                shed += (refusal.shed,)
                log.warning("%s Trying without its %s.", refusal, refusal.shed)
            except TryAgain as failure:
                failures += 1
                pause = failure.after or backoff(failures) * random.uniform(0.75, 1.25)
                if failures == ATTEMPTS or pause > LONGEST_WAIT:
                    raise
                log.warning("%s Trying again in %.1f s.", failure, pause)
                draft.pieces, draft.setback = [], f"{failure} Trying again"
                await asyncio.sleep(pause)
                draft.setback = ""
            else:
                usage = priced(reply.usage, self.settings)
                return replace(reply, model=self.settings.model, usage=usage, shed=shed)
