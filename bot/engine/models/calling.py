"""Getting one reply out of a model, through its passing faults, or else out of its fallback."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from pydantic_core import to_json

from bot.core.config.schema import CLOUDS, Model
from bot.engine.models.interface import Draft, HistoryRefused, ModelError, Prompt, Provider, TooLong, TryAgain
from bot.engine.models.prices import MOST_SEARCHES, Rate, micro_dollars
from storage.parts import Usage
from storage.reservations import Reservation
from storage.retrying import backoff
from storage.steps import Replied, Shed

log = logging.getLogger(__name__)

ATTEMPTS = 5
ATTEMPTS_BEFORE_FALLBACK = 2
LONGEST_WAIT = 120
LONGEST_WAIT_BEFORE_FALLBACK = 5
IMAGE_TOKENS = 5000

Prompter = Callable[[str, tuple[Shed, ...]], Prompt]
"""Makes the prompt for a model, without the things it is given."""
RoomCheck = Callable[["ModelClient", int], Awaitable[bool]]
"""Whether the caps leave room for this client to try, given what earlier attempts have cost."""


def provider_for(settings: Model) -> Provider:
    """Make a model's provider. Each SDK is slow to import, so it is loaded only here."""
    if settings.provider in CLOUDS:
        from bot.engine.models.clouds import Cloud

        return Cloud(settings)
    if settings.provider == "anthropic":
        from bot.engine.models.anthropic import Anthropic

        return Anthropic(settings)
    if settings.uses_responses:
        from bot.engine.models.responses import Responses

        return Responses(settings)
    from bot.engine.models.chat_completions import ChatCompletions

    return ChatCompletions(settings)


@dataclass(frozen=True)
class ModelClient:
    settings: Model
    provider: Provider
    rates: Sequence[Rate] = ()
    own_key: bool = False
    fallback: "ModelClient | None" = None
    has_room: RoomCheck | None = None

    def asking(self, has_room: RoomCheck) -> "ModelClient":
        """The same client, which asks before each further attempt at a reply."""
        return replace(self, has_room=has_room, fallback=self.fallback and self.fallback.asking(has_room))

    def worst_case(self, prompt: Prompt, known_tokens: int) -> Reservation:
        """The most that one attempt can cost, and about what its input alone does."""
        most, likely = _input_tokens(prompt, self.settings)
        searches = MOST_SEARCHES if self.settings.web_search else 0
        most, output = max(most, known_tokens), self.settings.max_tokens
        usages = Usage(most, output, searches=searches), Usage(0, output, cache_write=most, searches=searches)
        worst = max(micro_dollars(usage, self.rates) or 0 for usage in usages)
        input_alone = micro_dollars(Usage(max(known_tokens, likely)), self.rates) or 0
        return Reservation(worst, input_alone, self.own_key)

    async def _may_try(self, draft: Draft) -> bool:
        return not self.has_room or await self.has_room(self, draft.spent.cost or 0)

    async def reply(self, prompt: Prompter, draft: Draft) -> Replied:
        """Get one reply. However that ends, `draft.spent` holds what all attempts have used."""
        try:
            return await self._reply(prompt, draft)
        except ModelError as error:
            if not self.fallback or isinstance(error, TooLong) or not await self.fallback._may_try(draft):
                raise
            log.warning("%s Turning to %s.", error, self.fallback.settings.model)
        draft.pieces = []
        return await self.fallback.reply(prompt, draft)

    async def _reply(self, prompt: Prompter, draft: Draft) -> Replied:
        attempts = ATTEMPTS_BEFORE_FALLBACK if self.fallback else ATTEMPTS
        patience = LONGEST_WAIT_BEFORE_FALLBACK if self.fallback else LONGEST_WAIT
        model, failures = self.settings.model, 0
        shed: tuple[Shed, ...] = ()
        while True:
            sent = prompt(model, shed)
            try:
                return replace(await self._attempt(sent, draft), model=model, usage=draft.spent, shed=shed)
            except HistoryRefused as refusal:
                held = (what for what in refusal.sheds if prompt(model, (*shed, what)) != sent)
                if not (what := next(held, None)):
                    raise
                shed, draft.pieces = (*shed, what), []
                log.warning("%s Trying without its %s.", refusal, what)
            except TryAgain as failure:
                failures += 1
                pause = failure.after or backoff(failures)
                if failures == attempts or pause > patience or not await self._may_try(draft):
                    raise
                log.warning("%s Trying again in %.1f s.", failure, pause)
                draft.pieces, draft.setback = [], f"{failure} Trying again"
                await asyncio.sleep(pause)
                draft.setback = ""

    async def _attempt(self, prompt: Prompt, draft: Draft) -> Replied:
        draft.usage, draft.billed = Usage(), None
        try:
            reply = await self.provider.reply(prompt, draft)
        finally:
            if (usage := draft.usage) != Usage():
                written = min(sum(map(len, draft.pieces)) // 4, self.settings.max_tokens)
                usage = replace(usage, output=usage.output or written)
                cost = micro_dollars(usage, self.rates) if draft.billed is None else draft.billed
                draft.spent += replace(usage, cost=cost, own_key=self.own_key)
        if reply.stop == "context":
            raise TooLong
        return replace(reply, window=usage.tokens)


def _input_tokens(prompt: Prompt, model: Model) -> tuple[int, int]:
    """The most tokens of input, and the likely number. No token is shorter than a byte."""
    media = prompt.media
    tools = [(tool.name, tool.description, tool.schema) for tool in prompt.tools]
    size = len(to_json([prompt.system, tools, prompt.turns]))
    most = size + IMAGE_TOKENS * len(media)
    unknown = model.web_search or any(each.media_type == "application/pdf" for each in media)
    return max(most, model.context_tokens if unknown else 0), size // 4
