"""Whether a webhook is a new event, a second copy of one, or a replay of a captured request. Pure."""

from typing import Literal

from bot.surfaces.webhooks.senders import Proof
from storage.webhook_bodies import Seen

WINDOW = 2 * 60_000
"""Without a delivery id, the same body within this many milliseconds is the sender trying again."""
UNSIGNED_IDS_COUNT_FOR = 24 * 60 * 60_000
"""Whoever has captured a request can change or remove an id that its signature does not cover."""
REPLAYED = (
    "This body first came over a day ago, and its signature does not cover the delivery id."
    " Put a time or the id in the body.\n"
)


def judged(
    proof: Proof, has_id: bool, id_is_known: bool, body: Seen | None, now: int
) -> Literal["new", "copy", "replay"]:
    if id_is_known:
        return "copy"
    if not body:
        return "new"
    if proof == "body" and body.identified_at and now - body.identified_at > UNSIGNED_IDS_COUNT_FOR:
        return "replay"
    return "copy" if not has_id and abs(now - body.last_at) < WINDOW else "new"
