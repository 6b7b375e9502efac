"""What the APIs share: a request goes out in the server's dialect, and its events become a reply."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import ClassVar, Protocol, TypeVar

import httpx2
from pydantic_core import from_json

from bot.core.config.schema import Model
from bot.core.think_tags import with_thought_apart
from bot.engine.models.dialect import Dialect, Quirk
from bot.engine.models.failures import cut_short, unreadable
from bot.engine.models.interface import Draft, ModelError, Prompt
from storage.chat import Json
from storage.steps import Replied

log = logging.getLogger(__name__)

T = TypeVar("T")

HUNG_UP = httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError
"""What a request meets on a kept connection that the server has closed without saying so."""
MISSHAPEN = ValueError, LookupError, TypeError, AttributeError
"""What a reader raises for an event that is not as its API describes."""
EVENTS_AT_A_TIME = 500
"""A stream that has all arrived never waits, and would keep every other task waiting."""


class Reader(Protocol):
    """Puts a reply together from its events."""

    def take(self, event: Json, /) -> None: ...

    def whole(self, done: bool, /) -> Replied:
        """The finished reply. `done` is whether the server ended its stream with `[DONE]`."""


class StreamingProvider(ABC):
    QUIRKS: ClassVar[tuple[Quirk, ...]]
    """Those that `_request` heeds."""

    def __init__(self, settings: Model, *quirks: Quirk) -> None:
        self._settings = settings
        self._dialect = Dialect(settings.max_tokens, frozenset(quirks))

    async def reply(self, prompt: Prompt, draft: Draft) -> Replied:
        """Make one attempt. A change that a refusal asks for is kept once the server accepts it."""
        dialect = self._dialect
        while True:
            try:
                reply = await self._exchange(prompt, dialect, draft)
                break
            except ModelError as refusal:
                amended = dialect.after(refusal.said, self.QUIRKS)
                if amended == dialect or draft.pieces:
                    raise
                log.info("Asking %s in another way, as it said: %.300s", self._settings.model, refusal.said)
                dialect = amended
        self._dialect |= dialect
        return with_thought_apart(reply)

    async def _exchange(self, prompt: Prompt, dialect: Dialect, draft: Draft) -> Replied:
        if prompt.media:
            request = await asyncio.to_thread(self._request, prompt, dialect)
        else:
            request = self._request(prompt, dialect)
        reader, count, done = self._reader(draft), 0, False
        last: str | Json = ""
        try:
            async with aclosing(await self._events(request, draft)) as events:
                async for last in events:
                    if isinstance(last, str) and last.startswith("[DONE]"):
                        done = True
                    else:
                        reader.take(from_json(last) if isinstance(last, str) else last)
                    if (count := count + 1) % EVENTS_AT_A_TIME == 0:
                        await asyncio.sleep(0)
            last = ""
            return reader.whole(done)
        except httpx2.HTTPError:
            raise cut_short() from None
        except MISSHAPEN as error:
            raise unreadable(str(last or error)) from None

    @abstractmethod
    def _request(self, prompt: Prompt, dialect: Dialect) -> Json: ...

    @abstractmethod
    async def _events(self, request: Json, draft: Draft) -> AsyncGenerator[str | Json]:
        """Sends the request, and gives each event, parsed or not. Turns the SDK's errors into ours."""

    @abstractmethod
    def _reader(self, draft: Draft) -> Reader: ...


async def reconnecting(post: Callable[[], Awaitable[T]]) -> T:
    """Posts once more if the connection was dead. llama-server hangs up after each stream."""
    try:
        return await post()
    except Exception as error:
        if not isinstance(error.__cause__, HUNG_UP):
            raise
    return await post()
