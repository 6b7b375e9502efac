"""Which events are worth storing, under a key that is the same for every copy, live or caught up."""

import hashlib
import json
import re
from dataclasses import dataclass

from adapters.interface import Delivery
from adapters.slack.content import body
from storage.chat import Json

_SAID = {None, "bot_message", "file_share", "me_message", "thread_broadcast"}


@dataclass(frozen=True, slots=True)
class Identity:
    """The signed-in account."""

    user: str
    bot: str
    team: str
    enterprise: str | None
    url: str

    def wrote(self, message: Json) -> bool:
        return message.get("user") == self.user or message.get("bot_id") == self.bot


def micros(ts: str) -> int:
    """A Slack timestamp as a number. A float would lose its last digits."""
    if not (match := re.fullmatch(r"(\d+)(?:\.(\d{1,6}))?", ts)):
        raise ValueError(f"{ts!r} is not a timestamp")
    return int(match[1] + (match[2] or "").ljust(6, "0"))


def hidden(message: Json) -> Json:
    """What an agent hid in its post. Slack gives it only to a call with `include_all_metadata`."""
    return (message.get("metadata") or {}).get("event_payload") or {}


def is_said(message: Json) -> bool:
    """Whether someone wrote it, unlike what Slack writes by itself, such as "Ann joined"."""
    return message.get("subtype") in _SAID


def from_event(event: Json, me: Identity) -> Delivery | None:
    room = event["channel"]
    if not isinstance(room, str):
        raise ValueError("the event names no channel")
    match event:
        case {"subtype": "message_deleted"}:
            mine = me.wrote(event.get("previous_message") or {})
            return None if mine else deleted(room, event["deleted_ts"])
        case {"subtype": "message_changed", "message": {"subtype": "tombstone", "ts": ts}}:
            return deleted(room, ts)
        case {"subtype": "message_changed", "message": message}:
            previous = event.get("previous_message") or {}
            # A link's preview and a new reply also "change" a message.
            return None if body(message) == body(previous) else edited(room, message, previous, me)
        case {"type": "app_mention", "edited": _}:
            return None  # `message_changed` tells the same, with what it said before.
    return said(room, event, me)


def said(room: str, message: Json, me: Identity) -> Delivery | None:
    if me.wrote(message) or not is_said(message):
        return None
    return Delivery(f"said:{room}:{message['ts']}", room, {"kind": "said", "room": room, "message": message})


def edited(room: str, message: Json, previous: Json, me: Identity) -> Delivery | None:
    if me.wrote(message) or not is_said(message):
        return None
    # An edit's time is only good to the second.
    version = json.dumps([message.get("edited", {}).get("ts"), body(message)])
    key = f"edited:{room}:{message['ts']}:{hashlib.sha256(version.encode()).hexdigest()[:16]}"
    return Delivery(key, room, {"kind": "edited", "room": room, "message": message, "previous": previous})


def deleted(room: str, ts: str) -> Delivery:
    return Delivery(f"deleted:{room}:{ts}", room, {"kind": "deleted", "room": room, "ts": ts})


def clicked(unique: str, click: Json) -> Delivery:
    return Delivery(f"clicked:{click['room']}:{unique}", click["room"], {"kind": "clicked", **click})
