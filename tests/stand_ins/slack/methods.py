"""The Web API's methods. Each takes the calling app and its arguments, and returns the answer's fields."""

import json
import re
import time
import unicodedata
from itertools import islice

from tests.stand_ins.slack.blocks import Refusal, check_blocks, check_view
from tests.stand_ins.slack.workspace import EVENT_NAMES, TEAM, without_metadata

# The scope that each needs, and how many calls a minute it allows.
METHODS = {
    "agents.sessions.setStatus": ("chat:write", 50),
    "apps.connections.open": (None, 50),
    "auth.test": (None, 600),
    "chat.delete": ("chat:write", 50),
    "chat.getPermalink": (None, 600),
    "chat.postMessage": ("chat:write", 300),
    "chat.update": ("chat:write", 50),
    "conversations.history": (None, 50),
    "conversations.info": (None, 50),
    "conversations.members": (None, 100),
    "conversations.open": ("im:write", 50),
    "conversations.replies": (None, 50),
    "files.completeUploadExternal": ("files:write", 100),
    "files.getUploadURLExternal": ("files:write", 100),
    "files.info": ("files:read", 100),
    "reactions.add": ("reactions:write", 50),
    "reactions.remove": ("reactions:write", 20),
    "usergroups.list": ("usergroups:read", 20),
    "users.conversations": (None, 20),
    "users.info": ("users:read", 100),
    "users.list": ("users:read", 20),
    "views.open": (None, 100),
    "views.publish": (None, 100),
}
WRITES = {
    "agents.sessions.setStatus",
    "chat.delete",
    "chat.postMessage",
    "chat.update",
    "files.completeUploadExternal",
    "files.getUploadURLExternal",
    "reactions.add",
    "reactions.remove",
}
TAKES_JSON = (WRITES - {"files.getUploadURLExternal"}) | {
    "apps.connections.open",
    "auth.test",
    "conversations.history",
    "conversations.open",
    "views.open",
    "views.publish",
}
ROOM_TYPES = {"public_channel": "channel", "private_channel": "group", "im": "im", "mpim": "mpim"}


def need(condition, code, **details):
    if not condition:
        raise Refusal(code, **details)
    return condition


def need_scope(app, scope):
    need(scope in app.scopes, "missing_scope", needed=scope, provided=",".join(sorted(app.scopes)))


def structured(value):
    return json.loads(value) if isinstance(value, str) else value


def stored(text):
    """Slack keeps an emoji as a shortcode, which is about as long as its name in Unicode."""
    spelt = re.sub("[\u2600-\u27bf\U0001f300-\U0001f64f]", lambda one: f":{unicodedata.name(one[0])}:", text)
    return spelt.encode(errors="replace")


class Methods:
    def __init__(self, workspace):
        self.workspace = workspace
        self.url = ""
        self.tickets = {}
        self.page_size = 999
        """Slack may return fewer items than were asked for."""

    def call(self, method, app, args):
        if scope := METHODS[method][0]:
            need_scope(app, scope)
        name = re.sub(r"\.|(?<=[a-z])(?=[A-Z])|(?<=URL)", "_", method).lower()
        return getattr(self, name)(app, args)

    def auth_test(self, app, args):
        names = {"url": "https://home.slack.com/", "team": "Home", "user": app.handle}
        return names | {"team_id": TEAM, "user_id": app.user, "bot_id": app.bot_id}

    def apps_connections_open(self, app, args):
        ticket = self.workspace.new_id("ticket")
        self.tickets[ticket] = app
        return {"url": f"{self.url.replace('http', 'ws', 1)}/link?ticket={ticket}"}

    def chat_post_message(self, app, args):
        room = self._room(app, args.get("channel"))
        content = self._content(args) | {"text": args.get("text", "")[:40_000]}
        message = self._post(app, room, args, content)
        return {"channel": room.id, "ts": message["ts"], "message": message}

    def chat_update(self, app, args):
        room, message = self._message(app, args.get("channel"), args.get("ts"))
        need(message.get("bot_id") == app.bot_id, "cant_update_message")
        need(len(stored(args.get("text", ""))) <= 4000, "msg_too_long")
        before, after = ({block["type"] for block in one.get("blocks", [])} for one in (message, args))
        need(before != {"rich_text"} or not after or "rich_text" in after, "block_mismatch")
        self.workspace.traces[message["ts"]].edits += 1
        self.workspace.change(room, message["ts"], {"blocks": None} | self._content(args))
        return {"channel": room.id, "ts": message["ts"]}

    def chat_delete(self, app, args):
        room, message = self._message(app, args.get("channel"), args.get("ts"))
        need(message.get("bot_id") == app.bot_id, "cant_delete_message")
        self.workspace.delete(room, message["ts"])
        return {}

    def chat_get_permalink(self, app, args):
        room, message = self._message(app, args.get("channel"), args.get("message_ts"))
        return {"permalink": f"https://home.slack.com/archives/{room.id}/p{message['ts'].replace('.', '')}"}

    def reactions_add(self, app, args):
        reactions, reaction = self._reaction(app, args)
        need(reaction not in reactions, "already_reacted")
        reactions.append(reaction)
        return {}

    def reactions_remove(self, app, args):
        reactions, reaction = self._reaction(app, args)
        need(reaction in reactions, "no_reaction")
        reactions.remove(reaction)
        return {}

    def conversations_history(self, app, args):
        room = self._room(app, args.get("channel"), "history")
        return self._messages(reversed(room.top_level.values()), args)

    def conversations_replies(self, app, args):
        room = self._room(app, args.get("channel"), "history")
        root = need(room.messages.get(args.get("ts")), "thread_not_found")
        page = self._messages(room.replies.get(root["ts"], {}).values(), args)
        # The root comes first on every page, whatever range was asked for.
        return page | {"messages": [self._shown(root, args), *page["messages"]]}

    def conversations_info(self, app, args):
        return {"channel": self._described(self._room(app, args.get("channel"), "read"))}

    def conversations_members(self, app, args):
        return self._page("members", sorted(self._room(app, args.get("channel"), "read").members), args)

    def conversations_open(self, app, args):
        user = need(self.workspace.users.get(args.get("users")), "user_not_found")
        need(not user.get("is_bot"), "cannot_dm_bot")
        return {"channel": {"id": self.workspace.dm(app.user, user["id"]).id}}

    def usergroups_list(self, app, args):
        with_users = str(args.get("include_users")).lower() in ("1", "true")
        groups = [
            {"id": f"S0{handle.upper()}", "handle": handle} | ({"users": sorted(users)} if with_users else {})
            for handle, users in self.workspace.groups.items()
        ]
        return {"usergroups": groups}

    def users_conversations(self, app, args):
        kinds = [ROOM_TYPES[name] for name in args.get("types", "public_channel").split(",")]
        for kind in kinds:
            need_scope(app, f"{EVENT_NAMES[kind]}:read")
        rooms = (room for room in self.workspace.rooms.values() if room.kind in kinds)
        return self._page("channels", (self._described(r) for r in rooms if app.user in r.members), args)

    def users_info(self, app, args):
        return {"user": need(self.workspace.users.get(args.get("user")), "user_not_found")}

    def users_list(self, app, args):
        return self._page("members", (u for u in self.workspace.users.values() if u["team_id"] == TEAM), args)

    def files_get_upload_url_external(self, app, args):
        need(args.get("filename") and int(args.get("length", 0)) > 0, "invalid_arguments")
        file = self.add_file(args["filename"], None)
        self.workspace.files[file["id"]]["length"] = int(args["length"])
        return {"file_id": file["id"], "upload_url": f"{self.url}/upload/{file['id']}"}

    def files_complete_upload_external(self, app, args):
        slots = [self.workspace.files.get(file["id"]) for file in structured(args["files"])]
        need(all(file and file["content"] and file.pop("length", None) for file in slots), "file_not_found")
        content = {"text": "", "subtype": "file_share", "files": [file["info"] for file in slots]}
        if "blocks" in args:
            content["blocks"] = structured(args["blocks"])
            check_blocks(content["blocks"])
        self._post(app, self._room(app, args.get("channel_id")), args, content)
        return {"files": content["files"]}

    def files_info(self, app, args):
        return {"file": need(self.workspace.files.get(args.get("file")), "file_not_found")["info"]}

    def views_open(self, app, args):
        trigger = need(self.workspace.triggers.get(args.get("trigger_id")), "invalid_trigger_id")
        need(not trigger.get("used"), "exchanged_trigger_id")
        need(time.monotonic() < trigger["expires"], "expired_trigger_id")
        check_view(view := structured(args["view"]), "modal")
        trigger["used"] = True
        self.workspace.modals[args["trigger_id"]] = view = view | {"id": self.workspace.new_id("V")}
        return {"view": view}

    def views_publish(self, app, args):
        need(args.get("user_id") in self.workspace.users, "invalid_arguments")
        check_view(view := structured(args["view"]), "home")
        self.workspace.homes[app.handle, args["user_id"]] = view
        return {"view": view}

    def agents_sessions_set_status(self, app, args):
        need("assistant:write" in app.scopes, "not_authorized")
        need(args.get("status") in {"active", "processing", "suspended", "closed"}, "invalid_status")
        room = self._room(app, args.get("channel_id"))
        self.workspace.statuses[room.id, need(args.get("thread_ts"), "thread_ts_required")] = args["status"]
        return {}

    def add_file(self, name, content):
        file = self.workspace.new_id("F")
        info = {"id": file, "name": name, "url_private_download": f"{self.url}/files/{file}"}
        info["mimetype"] = "text/html" if name.endswith(".html") else "application/octet-stream"
        self.workspace.files[file] = {"info": info, "content": content}
        return info

    def _room(self, app, room_id, right=None):
        room = need(self.workspace.rooms.get(room_id), "channel_not_found")
        need(app.user in room.members, "not_in_channel" if room.kind == "channel" else "channel_not_found")
        if right:
            need_scope(app, f"{EVENT_NAMES[room.kind]}:{right}")
        return room

    def _message(self, app, room_id, ts):
        room = self._room(app, room_id)
        return room, need(room.messages.get(ts), "message_not_found")

    def _reaction(self, app, args):
        _, message = self._message(app, args.get("channel"), args.get("timestamp"))
        need(re.fullmatch(r"[a-z0-9_+-]+", args.get("name", "")), "invalid_name")
        return message.setdefault("reactions", []), {"name": args["name"], "users": [app.user], "count": 1}

    def _post(self, app, room, args, content):
        # A reply to a reply joins its thread, and one to a message that is gone lands in the channel.
        if answered := room.messages.get(args.get("thread_ts")):
            content["thread_ts"] = answered.get("thread_ts", answered["ts"])
        author = {"user": app.user, "bot_id": app.bot_id, "bot_profile": {"name": app.handle.capitalize()}}
        return self.workspace.post(room, author | content)

    def _content(self, args):
        need(args.get("text") or args.get("blocks"), "no_text")
        content = {"text": args.get("text", "")}
        content |= {name: args[name] for name in ("parse", "link_names") if name in args}
        if "blocks" in args:
            content["blocks"] = structured(args["blocks"])
            check_blocks(content["blocks"])
        metadata = structured(args.get("metadata", {}))
        if re.fullmatch(r"[\w-]+", metadata.get("event_type", "")) and "event_payload" in metadata:
            content["metadata"] = metadata
        return content

    def _described(self, room):
        if room.kind == "im":
            return {"id": room.id, "is_im": True}
        kind = {"is_im": False, "is_mpim": room.kind == "mpim", "is_private": room.kind != "channel"}
        return {"id": room.id, "name": room.name} | kind

    def _shown(self, message, args):
        wanted = str(args.get("include_all_metadata")).lower() in {"1", "true"}
        return message if wanted else without_metadata(message)

    def _messages(self, messages, args):
        oldest, latest = args.get("oldest", ""), args.get("latest", "9")
        page = self._page("messages", (item for item in messages if oldest < item["ts"] < latest), args)
        return page | {"messages": [self._shown(message, args) for message in page["messages"]]}

    def _page(self, name, items, args):
        need(0 < int(args.get("limit", 100)) <= 1000, "invalid_limit")
        start, size = int(args.get("cursor") or 0), min(int(args.get("limit", 100)), self.page_size)
        page = list(islice(items, start, start + size + 1))
        cursor = str(start + size) if len(page) > size else ""
        return {name: page[:size], "has_more": bool(cursor), "response_metadata": {"next_cursor": cursor}}
