"""Judges a webhook's request: whether its sender has the secret, and whether it has come before. Pure.

Header names are in lower case.
"""

import hashlib
import hmac
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Literal

from aiohttp import BasicAuth
from standardwebhooks import Webhook, WebhookVerificationError

from storage.webhook_bodies import Seen

Headers = Mapping[str, str]
Proof = Literal["secret", "body", "body and time"]
"""The secret itself, or what a signature covers."""
Verdict = Literal["new", "copy", "replay"]

SIGNED_TIME_SECONDS = 300
MOST_TIMESTAMPS = 3
"""Each one that is tried costs a pass over the body."""
WINDOW = 2 * 60_000
"""Without a delivery id, the same body within this many milliseconds is the sender trying again."""
UNSIGNED_IDS_COUNT_FOR = 24 * 60 * 60_000
"""Whoever has captured a request can change or remove an id that its signature does not cover."""
REPLAYED = (
    "This body first came over a day ago, and its signature does not cover the delivery id."
    " Put a time or the id in the body.\n"
)

_BODY_IS_THE_ID = ("x-gitea-delivery", "sentry-hook-resource", "x-pagerduty-signature", "x-event-key")
"""Gitea, Sentry, PagerDuty and Bitbucket put an event's id or time in its body. Some renumber each try."""
_IDS = (
    "webhook-id",
    "svix-id",
    "idempotency-key",
    "x-github-delivery",
    "linear-delivery",
    "x-atlassian-webhook-identifier",
)
_EVENT_NAMES = ("x-github-event", "x-gitlab-event", "x-event-key", "sentry-hook-resource")
_BASE64_SECRET = re.compile(r"(whsec_)?[A-Za-z0-9+/]+={0,2}")


class Unproven(Exception):
    """The text is for the sender."""


def proof(headers: Headers, body: bytes, secret: str, signature_header: str, now: int) -> Proof:
    """What shows that the sender has the secret. Raises `Unproven` if nothing does."""
    if not secret:
        raise Unproven("This address has no secret. Make the watch anew.")
    if any(_same(token, secret) for token in _tokens(headers)):
        return "secret"
    signatures = list(_signatures(headers, signature_header))
    if _is_signed(body, secret, signatures):
        return "body"
    for stamp in islice(_timestamps(headers), MOST_TIMESTAMPS):  # As Grafana signs.
        if _is_signed(f"{stamp}:".encode() + body, secret, signatures):
            if abs(int(stamp) - now // 1000) > SIGNED_TIME_SECONDS:
                raise Unproven("The signed time is over five minutes off. Check both clocks.")
            return "body and time"
    if "webhook-signature" in headers or "svix-signature" in headers:
        _check_standard_webhook(headers, body, secret)
        return "body and time"
    raise Unproven(
        "No header holds the secret or this body's HMAC-SHA256."
        " Check the secret, and send it as a bearer token or sign with it."
    )


def delivery_id(headers: Headers, digest: str) -> str:
    """What is the same in every try of one delivery, or nothing. `digest` is the body's."""
    if any(name in headers for name in _BODY_IS_THE_ID):
        return digest
    id = _first(headers, _IDS)
    return id and f"id {hashlib.sha256(_bytes(id)).hexdigest()}"


def judged(proof: Proof, has_id: bool, id_is_known: bool, body: Seen | None, now: int) -> Verdict:
    """Says whether a request is a new event, a second copy of one, or a replay of a captured one."""
    if id_is_known:
        return "copy"
    if not body:
        return "new"
    if proof == "body" and body.identified_at and now - body.identified_at > UNSIGNED_IDS_COUNT_FOR:
        return "replay"
    return "copy" if not has_id and abs(now - body.last_at) < WINDOW else "new"


def event_name(headers: Headers) -> str:
    return _first(headers, _EVENT_NAMES)


def success(headers: Headers) -> int:
    """The status for a delivery that is stored. Linear sends it again after any but 200."""
    return 200 if "linear-delivery" in headers else 202


def _tokens(headers: Headers) -> Iterator[str]:
    yield from headers.values()
    authorization = headers.get("authorization", "")
    yield authorization.partition(" ")[2].strip()
    with suppress(ValueError):
        yield BasicAuth.decode(authorization, "utf-8").password


def _signatures(headers: Headers, also: str) -> Iterator[str]:
    """A header may hold several while a secret is being changed."""
    for name, value in headers.items():
        if name == also or "signature" in name or "hmac" in name:
            yield from (re.sub(r"(?i)^(sha256|v1)=", "", part) for part in re.split(r"[,\s]+", value))


def _timestamps(headers: Headers) -> Iterator[str]:
    return (value for name, value in headers.items() if "time" in name and re.fullmatch("[0-9]{1,12}", value))


def _is_signed(content: bytes, secret: str, signatures: list[str]) -> bool:
    mac = hmac.digest(_bytes(secret), content, "sha256")
    return any(_same(each.lower(), mac.hex()) or _same(each, b64encode(mac).decode()) for each in signatures)


def _check_standard_webhook(headers: Headers, body: bytes, secret: str) -> None:
    # The library would decode any secret by skipping what is not base64, which can leave a very short key.
    key = secret if _BASE64_SECRET.fullmatch(secret) else _bytes(secret)
    named = {name.replace("svix-", "webhook-"): value for name, value in headers.items()}
    try:
        Webhook(key).verify(body, named, json_parse=False)
    except (WebhookVerificationError, ValueError) as error:
        raise Unproven(f"The signature was refused ({error}). Check the secret and both clocks.") from None


def _first(headers: Headers, names: tuple[str, ...]) -> str:
    return next(filter(None, map(headers.get, names)), "")


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(_bytes(given), _bytes(expected))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
