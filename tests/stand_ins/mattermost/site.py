"""What the server holds, and the rules for changing it. People in a test act on this directly."""

import json
import mimetypes
import re
import secrets
import time
from collections import Counter, defaultdict

from tests.stand_ins.mattermost import text
from tests.stand_ins.mattermost.sockets import Sockets


class ApiError(Exception):
    def __init__(self, status, id):
        super().__init__(f"{status} {id}")
        self.status, self.id = status, id


def require(condition, status=403, id="api.context.permissions.app_error"):
    if not condition:
        raise ApiError(status, id)
    return condition


def new_id():
    return secrets.token_hex(13)


class Site:
    """Users, channels and posts go by id."""

    def __init__(self):
        self.sockets = Sockets()
        self.team = {"id": new_id(), "name": "acme"}
        self.users, self.usernames, self.tokens = {}, {}, {}
        self.groups = {}
        """The members of each group, by its name."""
        self.channels, self.members, self.directs = {}, {}, {}
        self.posts, self.files, self.pending = {}, {}, {}
        self.rows, self.replies = defaultdict(list), defaultdict(list)
        self.reactions, self.former_actions = defaultdict(dict), defaultdict(dict)
        self.notified, self.edits = defaultdict(set), Counter()
        self.max_post_size, self.max_file_size, self.edit_time_limit = 16383, 100 * 2**20, -1
        self.version, self.silent = "11.10.0", set()
        self.skew = self._last = 0
        """Milliseconds by which the server's clock is ahead."""

    def now(self):
        self._last = max(self._last + 1, int(time.time() * 1000) + self.skew)
        return self._last

    def add_user(self, username, roles="system_user", is_bot=False):
        user = {"id": new_id(), "username": username, "first_name": username.capitalize(), "last_name": ""}
        user |= {"nickname": "", "roles": roles, "delete_at": 0} | ({"is_bot": True} if is_bot else {})
        self.users[user["id"]] = self.usernames[username] = user
        return user["id"]

    def rename(self, user, username):
        self.usernames[username] = self.usernames.pop(self.users[user]["username"])
        self.update_user(user, username=username)

    def update_user(self, user, **changes):
        self.users[user] |= changes
        self.sockets.publish(self.users, "user_updated", {"user": self.users[user]})

    def add_token(self, user):
        self.tokens[token := new_id()] = user
        return token

    def add_channel(self, name, members, type="O"):
        channel = {
            "id": new_id(),
            "name": name,
            "display_name": name.title(),
            "type": type,
            "last_post_at": 0,
        }
        self.channels[channel["id"]] = channel | {"team_id": "" if type in "DG" else self.team["id"]}
        self.members[channel["id"]] = set(members)
        return channel["id"]

    def direct(self, one, other):
        name = "__".join(sorted([one, other]))
        if name not in self.directs:
            self.directs[name] = self.add_channel(name, [one, other], "D")
        return self.directs[name]

    def join(self, channel, user, added_by):
        self.members[channel].add(user)
        name = self.users[user]["username"]
        notice = {"type": "system_add_to_channel", "message": f"@{name} added to the channel."}
        self._store(added_by, notice | {"channel_id": channel, "props": {"addedUserId": user}})

    def enter(self, user, channel):
        require(user in self.members.get(channel, ()))

    def live(self, user, id, status=404):
        """A post that has not been deleted. Some routes report a missing one as forbidden."""
        post = self.posts.get(id)
        why = "app.post.get.app_error" if status == 404 else "api.context.permissions.app_error"
        require(post and not post["delete_at"], status, why)
        self.enter(user, post["channel_id"])
        return post

    def create_post(self, user, body):
        self.enter(user, body.get("channel_id"))
        require(not body.get("type", "").startswith("system_"), 400, "api.context.invalid_param.app_error")
        first = self.posts.get(self.pending.get(body.get("pending_post_id")))
        if first and self.now() - first["create_at"] < 30_000:
            require(not first["delete_at"], 500, "api.post.deduplicate_create_post.failed_to_get")
            return first
        if body.get("root_id"):
            root = self.posts.get(body["root_id"])
            usable = root and not (root["root_id"] or root["delete_at"])
            here = usable and root["channel_id"] == body["channel_id"]
            require(here, 400, "api.post.create_post.root_id.app_error")
        self.check(body)
        post = self._store(user, body)
        if body.get("pending_post_id"):
            self.pending[body["pending_post_id"]] = post["id"]
        return post

    def check(self, body):
        message, props = body.get("message", ""), json.dumps(body.get("props", {}), ensure_ascii=False)
        require(len(message) <= self.max_post_size, 400, "model.post.is_valid.message_length.app_error")
        require(len(props) <= 800_000, 400, "model.post.is_valid.props.app_error")
        require(len(body.get("file_ids", [])) <= 10, 400, "model.post.is_valid.file_ids.app_error")
        # PostgreSQL stores no NUL.
        require(not re.search(r"(?<!\\)(\\\\)*\\u0000", json.dumps(body)), 500, "app.post.save.app_error")

    def _store(self, user, body):
        now, channel = self.now(), self.channels[body["channel_id"]]
        post = {"id": new_id(), "user_id": user, "channel_id": channel["id"], "original_id": ""}
        post |= {"create_at": now, "update_at": now, "edit_at": 0, "delete_at": 0}
        post |= {name: body.get(name) or "" for name in ("root_id", "message", "type")}
        post["props"] = body.get("props", {}) | (
            {"from_bot": "true"} if self.users[user].get("is_bot") else {}
        )
        free = {"user_id": user, "channel_id": channel["id"], "post_id": ""}.items()
        post["file_ids"] = [
            id for id in body.get("file_ids", []) if id in self.files and free <= self.files[id][0].items()
        ]
        for id in post["file_ids"]:
            self.files[id][0]["post_id"] = post["id"]
        self.posts[post["id"]] = post
        self.rows[channel["id"]].append(post)
        if post["root_id"]:
            self.replies[post["root_id"]].append(post)
            self.posts[post["root_id"]]["update_at"] = now
        channel["last_post_at"] = now
        names = text.named(post)
        self.notified[post["id"]] = {name for name in names if name in self.usernames}
        self.notified[post["id"]] |= {"room"} if names & {"channel", "all", "here"} else set()
        about = {
            "channel_type": channel["type"],
            "channel_name": channel["name"],
            "team_id": channel["team_id"],
        }
        self._announce("posted", post, sender_name=f"@{self.users[user]['username']}", **about)
        return post

    def patch_post(self, user, id, body):
        post = self.live(user, id, 403)
        require(post["user_id"] == user)
        in_time = self.edit_time_limit < 0 or self.now() <= post["create_at"] + self.edit_time_limit * 1000
        require(in_time, 400, "api.post.update_post.permissions_time_limit.app_error")
        self.check(body)
        now = self.now()
        history = post | {"id": new_id(), "original_id": id, "update_at": now, "delete_at": now}
        self.rows[post["channel_id"]].append(history)
        self.former_actions[id] |= self.actions(post)
        if body.get("message", post["message"]) != post["message"]:
            post["edit_at"] = now
        post |= {name: body[name] for name in ("message", "props", "is_pinned") if name in body}
        post["update_at"] = now
        self.edits[id] += 1
        self._announce("post_edited", post)
        return post

    def delete_post(self, user, id):
        post = self.live(user, id)
        require(post["user_id"] == user or "system_admin" in self.users[user]["roles"])
        # The event carries the post as it was before, and a root's replies go without one.
        self._announce("post_deleted", post)
        now = self.now()
        for row in [post, *self.replies[id]]:
            row["delete_at"] = row["update_at"] = row["delete_at"] or now

    def react(self, user, id, emoji):
        post = self.live(user, id, 403)
        require(
            re.fullmatch(r"[a-zA-Z0-9_+-]{1,64}", emoji), 400, "model.reaction.is_valid.emoji_name.app_error"
        )
        post["update_at"] = now = self.now()
        reaction = {"user_id": user, "post_id": id, "emoji_name": emoji, "create_at": now}
        reaction = self.reactions[id].setdefault((user, emoji), reaction)
        channel = post["channel_id"]
        self.sockets.publish(
            self.members[channel], "reaction_added", {"reaction": json.dumps(reaction)}, channel
        )
        return reaction

    def unreact(self, user, id, emoji):
        self.live(user, id, 403)["update_at"] = self.now()
        self.reactions[id].pop((user, emoji), None)

    def upload(self, user, channel, name, content):
        self.enter(user, channel)
        require(len(content) <= self.max_file_size, 413, "api.file.upload_file.too_large_detailed.app_error")
        info = {
            "id": new_id(),
            "name": name,
            "size": len(content),
            "mime_type": mimetypes.guess_type(name)[0] or "",
        }
        info |= {"user_id": user, "channel_id": channel, "post_id": ""}
        self.files[info["id"]] = info, content
        return info

    def actions(self, post):
        return {
            action["name"]: action for part in text.attachments(post) for action in part.get("actions", [])
        }

    def for_client(self, post):
        """No client sees where a button leads, not even the one that posted it."""
        props = dict(post["props"])
        if self.actions(post):
            props = json.loads(json.dumps(props))
            for action in self.actions({"props": props}).values():
                action.pop("integration", None)
        files = [self.files[id][0] for id in post["file_ids"]]
        metadata = {"files": files, "reactions": list(self.reactions[post["id"]].values())}
        shown = post | {
            "props": props,
            "metadata": {name: value for name, value in metadata.items() if value},
        }
        if post["delete_at"] or post["type"] == "burn_on_read":
            return shown | {"message": "", "metadata": {}}
        return shown

    def _announce(self, event, post, **data):
        data["post"] = json.dumps(self.for_client(post))
        self.sockets.publish(self.members[post["channel_id"]], event, data, post["channel_id"])
