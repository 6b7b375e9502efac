"""Trying again after a failure. tenacity is imported at first use, so that start-up does not pay for it."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


class Throttled(Exception):
    """An error whose source may have said how many seconds to wait."""

    retry_after: float = 0


def backoff(failures: int, most: float = 30, first: float = 0.5) -> float:
    """Seconds to wait after this many failures in a row, varied so that many do not return at once."""
    from tenacity import RetryCallState, Retrying, wait_exponential

    state = RetryCallState(Retrying(), None, (), {})
    state.attempt_number = failures
    return wait_exponential(first, most)(state) * random.uniform(0.75, 1)


@dataclass(slots=True)
class Backoff:
    """The pauses of a loop that never gives up. They double from `first` to `most` seconds."""

    first: float = 0.5
    most: float = 30
    failures: int = 0

    def after(self, error: BaseException | None = None) -> float:
        """Count a failure, and return the seconds to wait: those that the error asks for, if it does."""
        self.failures += 1
        asked = error.retry_after if isinstance(error, Throttled) else 0
        return asked or backoff(self.failures, self.most, self.first)

    def reset(self) -> None:
        self.failures = 0


async def retried(
    request: Callable[[], Awaitable[T]],
    when: Callable[[BaseException], bool],
    attempts: int,
    first: float = 0.5,
) -> T:
    """Make a request that is safe to repeat, again `when` its error may pass. The last error is raised."""
    from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

    pauses = Backoff(first)
    async for attempt in AsyncRetrying(
        sleep=asyncio.sleep,
        stop=stop_after_attempt(attempts),
        wait=lambda state: pauses.after(state.outcome.exception() if state.outcome else None),
        retry=retry_if_exception(when),
        reraise=True,
    ):
        with attempt:
            answer = await request()
    return answer


async def nap(event: asyncio.Event, seconds: float | None) -> None:
    """Sleep, unless or until the event is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
