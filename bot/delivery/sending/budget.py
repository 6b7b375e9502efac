"""An account's send budget. What matters less leaves tokens in the bucket for what matters more."""

from dataclasses import dataclass
from enum import IntEnum

from adapters.interface import Limit

HEEDED_FOR = 600
"""Seconds after its last 429 for which an uncertain limit is believed."""


class Urgency(IntEnum):
    NEEDED = 0
    """Cards, answers and notices."""
    USEFUL = 1
    """A first sign of life, reactions that are buttons, and tidying up."""
    NICE = 2
    """Progress edits, and the reaction on the root."""


@dataclass
class _Bucket:
    tokens: float
    at: float
    per_second: float
    heeded_until: float = 0


class Budget:
    def __init__(self) -> None:
        self._buckets: dict[str, _Bucket] = {}

    def take(self, limit: Limit, urgency: Urgency, now: float, *, busy: bool = False) -> float:
        """Take a token and return 0, or return the seconds after which it is worth asking again.

        A request for someone who is `busy` leaves one more token for everyone else.
        """
        bucket = self._filled(limit, now)
        if not limit.certain and now >= bucket.heeded_until:
            return 0
        needed = min(limit.burst, (1, 2, max(2, limit.burst / 2))[urgency] + busy)
        if bucket.tokens < needed:
            return (needed - bucket.tokens) / bucket.per_second + 0.001
        bucket.tokens -= 1
        return 0

    def refused(self, limit: Limit, retry_after: float, now: float) -> None:
        bucket = self._filled(limit, now)
        if not limit.certain:
            # A server never asks for a longer wait than one token takes, so the longest tells its rate.
            guess = max(limit.per_second, 1 / max(retry_after, 0.001))
            bucket.per_second = min(guess, bucket.per_second) if now < bucket.heeded_until else guess
        bucket.tokens = 1 - retry_after * bucket.per_second
        bucket.heeded_until = now + HEEDED_FOR

    def _filled(self, limit: Limit, now: float) -> _Bucket:
        bucket = self._buckets.setdefault(limit.name, _Bucket(limit.burst, now, limit.per_second))
        bucket.tokens = min(limit.burst, bucket.tokens + (now - bucket.at) * bucket.per_second)
        bucket.at = now
        return bucket
