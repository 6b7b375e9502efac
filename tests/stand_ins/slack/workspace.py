"""What a Slack workspace remembers, and the events that its changes cause."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from adapters.slack.manifest import manifest
from tests.stand_ins.slack.blocks import of_type, pings

TEAM = "T0HOME"
EVENT_NAMES = {"channel": "channels", "group": "groups", "im": "im", "mpim": "mpim"}


@dataclass
class App:
    """An installed app, with just the scopes and events in its manifest."""

    handle: str
    user: str
    scopes: set[str]
    events: set[str]
    request_url: str | None

    def __post_init__(self):
        self.bot_id = f"B{self.user[1:]}"
        self.bot_token, self.app_token = f"xoxb-1-{self.handle}", f"xapp-1-{self.handle}"
        self.signing_secret = f"signing-{self.handle}"


@dataclass
class Room:
    id: str
    kind: str
    name: str
    members: set[str] = field(default_factory=set)
    messages: dict[str, dict] = field(default_factory=dict)
    top_level: dict[str, dict] = field(default_factory=dict)
    replies: dict[str, dict[str, dict]] = field(default_factory=lambda: defaultdict(dict))


@dataclass
class Trace:
    """What people have seen of a message over its life, which the API does not tell."""

    notified: set[str]
    edits: int = 0
    buttons: dict[str, dict] = field(default_factory=dict)


class Workspace:
    def __init__(self, deliver):
        self.deliver = deliver
        self.users, self.apps, self.rooms, self.dms, self.files, self.traces = {}, {}, {}, {}, {}, {}
        self.groups = {}
        """The members of each user group, by its handle."""
        self.triggers, self.modals, self.homes, self.statuses = {}, {}, {}, {}
        self.clock_offset = 0
        self._ids, self._last_ts = count(1), 0

    def new_id(self, prefix):
        return f"{prefix}{next(self._ids):08}"

    def new_ts(self):
        self._last_ts = max(self._last_ts + 1000, int((time.time() + self.clock_offset) * 1e6))
        return "{}.{:06}".format(*divmod(self._last_ts, 10**6))

    def add_user(self, name, **flags):
        user = f"U0{name.upper()}"
        profile = {"display_name": name.capitalize(), "real_name": name.capitalize()}
        self.users[user] = {"id": user, "team_id": TEAM, "name": name, "profile": profile, **flags}
        return user

    def add_system_users(self):
        """Slack's own, which `users.info` does not call bots."""
        for name in ("slack", "slackbot"):
            user = f"U{name.upper()}"
            self.users[user] = {"id": user, "team_id": TEAM, "name": name, "profile": {}, "is_bot": False}

    def install(self, handle, request_url=None, agent_app=False):
        wanted = manifest(handle, "An agent", request_url=request_url, agent_app=agent_app)
        scopes = set(wanted["oauth_config"]["scopes"]["bot"])
        events = set(wanted["settings"]["event_subscriptions"]["bot_events"])
        self.apps[handle] = App(handle, self.add_user(handle, is_bot=True), scopes, events, request_url)

    def add_room(self, members, kind="channel", name=None):
        room_id = self.new_id("D" if kind == "im" else "C")
        room = self.rooms[room_id] = Room(room_id, kind, name or f"room-{len(self.rooms)}")
        for user in members:
            self.join(room, user)
        return room

    def join(self, room, user):
        room.members.add(user)
        if room.kind in {"channel", "group"}:
            self.post(room, {"subtype": "channel_join", "user": user, "text": f"<@{user}> has joined"})

    def dm(self, *pair):
        if frozenset(pair) not in self.dms:
            self.dms[frozenset(pair)] = self.add_room(pair, "im")
        return self.dms[frozenset(pair)]

    def post(self, room, fields):
        message = {"type": "message", "ts": self.new_ts(), **fields}
        ts, thread = message["ts"], message.get("thread_ts")
        room.messages[ts] = message
        self.traces[ts] = Trace(pings(message))
        self._remember_buttons(message)
        if thread:
            room.replies[thread][ts] = message
            room.messages[thread].update(
                thread_ts=thread, reply_count=len(room.replies[thread]), latest_reply=ts
            )
        if not thread or message.get("subtype") == "thread_broadcast":
            room.top_level[ts] = message
        self._mention(room, message, self.traces[ts].notified)
        self.announce(room, without_metadata(message))
        return message

    def change(self, room, ts, fields):
        """A field set to None is dropped."""
        message = room.messages[ts]
        previous = without_metadata(message)
        for name, value in fields.items():
            message.pop(name, None)
            message.update({} if value is None else {name: value})
        self._remember_buttons(message)
        self._hidden(room, "message_changed", message=without_metadata(message), previous_message=previous)
        self._mention(room, message, pings(message) - pings(previous))

    def delete(self, room, ts):
        if room.replies.get(ts):
            gone = dict.fromkeys(("blocks", "files", "bot_id", "metadata", "edited", "attachments"))
            stone = {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted."}
            return self.change(room, ts, gone | stone)
        message = room.messages.pop(ts)
        room.top_level.pop(ts, None)
        room.replies.get(message.get("thread_ts"), {}).pop(ts, None)
        return self._hidden(room, "message_deleted", deleted_ts=ts, previous_message=message)

    def announce(self, room, event):
        event = {"event_ts": event.get("ts"), "channel": room.id, "channel_type": room.kind, **event}
        for app in self.apps.values():
            if app.user in room.members and f"message.{EVENT_NAMES[room.kind]}" in app.events:
                self.deliver(app, event)

    def _hidden(self, room, subtype, **fields):
        event = {"type": "message", "subtype": subtype, "hidden": True, "ts": self.new_ts()}
        self.announce(room, event | fields)

    def _mention(self, room, message, named):
        if room.kind == "im" or message.get("subtype") == "channel_join":
            return
        event = without_metadata(message) | {"type": "app_mention", "channel": room.id}
        for app in self.apps.values():
            if app.user in named and app.user in room.members and "app_mention" in app.events:
                self.deliver(app, event | {"event_ts": message["ts"]})

    def _remember_buttons(self, message):
        blocks = message.get("blocks", [])
        for button in (*of_type(blocks, "button"), *of_type(blocks, "static_select")):
            self.traces[message["ts"]].buttons[(button.get("text") or button["placeholder"])["text"]] = {
                "action": button,
                "message": without_metadata(message),
            }


def without_metadata(message):
    return {name: value for name, value in message.items() if name != "metadata"}
