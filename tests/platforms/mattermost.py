"""People on the Mattermost stand-in."""

import json
import ssl
import tempfile
from contextlib import ExitStack, asynccontextmanager, contextmanager

import trustme

from adapters.posts import BUTTON_EMOJI, BUTTON_LABELS, SHORTCODES
from tests.ops import free_port
from tests.platforms import AGENTS, GUEST, MEMBERS, OTHER_BOT, Seen
from tests.stand_ins.mattermost import text as drawn
from tests.stand_ins.mattermost.server import Server

EMOJI = {name: emoji for emoji, name in SHORTCODES.items()}
REACTIONS = {BUTTON_LABELS[control]: SHORTCODES[emoji] for control, emoji in BUTTON_EMOJI.items()}
CONTROLS = set(BUTTON_LABELS.values())


@asynccontextmanager
async def open_chat(*, buttons=True, tls=False, sub_path=""):
    with ExitStack() as stack:
        context, settings = None, {} if buttons else {"buttons": False}
        if tls:
            authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            settings["ca_file"] = f"{stack.enter_context(tempfile.TemporaryDirectory())}/ca.pem"
            authority.cert_pem.write_to_path(settings["ca_file"])
        async with Server().running(context, sub_path and f"/{sub_path.strip('/')}") as server:
            yield MattermostChat(server, buttons, settings)


def free_address():
    return f"127.0.0.1:{free_port()}"


class MattermostChat:
    platform = "mattermost"

    def __init__(self, server, buttons, settings):
        self.server, self.site, self.integrations = server, server.site, server.integrations
        self.buttons, self._settings, self.extra_config = buttons, settings, {}
        self.on_write = server.on_write
        self.ids = {name: self.site.add_user(name) for name in MEMBERS}
        self.ids[GUEST] = self.site.add_user(GUEST, roles="system_guest")
        self.ids |= {name: self.site.add_user(name, is_bot=True) for name in (OTHER_BOT, *AGENTS)}
        self._tokens = {name: self.site.add_token(self.ids[name]) for name in AGENTS}
        self._agents = {self.ids[name] for name in AGENTS}
        self._drawn = {}
        if buttons:
            address = free_address()
            self.extra_config = {"server": {"listen": address, "public_url": f"http://{address}"}}
            self.integrations.allowed_hosts.add("127.0.0.1")

    def account(self, agent):
        return {"url": self.server.url, "token": self._tokens[agent], **self._settings}

    def reference(self, person):
        return person

    async def room(self, *people, agents=("helper",), name=None):
        name = name or f"room-{len(self.site.channels)}"
        room = self.site.add_channel(name, [self.ids[person] for person in people])
        for agent in agents:
            self.site.join(room, self.ids[agent], added_by=self.ids[people[0] if people else agent])
        return room

    async def dm(self, person, agent="helper"):
        return self.site.direct(self.ids[person], self.ids[agent])

    async def dms(self, person, agent="helper"):
        room = self.site.directs.get("__".join(sorted([self.ids[person], self.ids[agent]])))
        return await self.messages(room) if room else []

    async def say(self, person, room, text, thread=None, files=None):
        user = self.ids[person]
        uploads = [self.site.upload(user, room, *file)["id"] for file in (files or {}).items()]
        body = {"channel_id": room, "message": text, "root_id": thread and self._root(thread)}
        return self.site.create_post(user, body | {"file_ids": uploads})["id"]

    async def edit(self, person, room, message, text):
        self.site.patch_post(self.ids[person], message, {"message": text})

    async def delete(self, person, room, message):
        self.site.delete_post(self.ids[person], message)

    async def click(self, person, room, message, label, reason="", remember=False):
        user = self.ids[person]
        if self.buttons:
            self.integrations.dialogs.pop(user, None)
            label += " all" * (
                f"{label} all"
                in self.site.former_actions[message] | self.site.actions(self.site.posts[message])
            )
            await self.integrations.press(user, message, label, racing=True)
            if opened := self.integrations.dialogs.get(user):
                typed = {"textarea": reason or None, "bool": remember}
                form = {field["name"]: typed[field["type"]] for field in opened["dialog"]["elements"]}
                await self.integrations.submit(user, room, form)
        elif reason:
            await self.say(person, room, f"{label.lower()} {reason}", thread=message)
        else:
            self.site.unreact(user, message, REACTIONS[label])
            self.site.react(user, message, REACTIONS[label])

    async def edit_call(self, person, room, message, number, **texts):
        await self.integrations.press(user := self.ids[person], message, "Edit", option=str(number))
        fields = self.integrations.dialogs[user]["dialog"]["elements"]
        form = {it["name"]: texts.pop(it["display_name"], it["default"]) or None for it in fields}
        assert not texts, "the form has no such field"
        await self.integrations.submit(user, room, form)

    async def pick(self, person, room, message, numbers):
        await self.integrations.press(user := self.ids[person], message, "Pick")
        fields = self.integrations.dialogs[user]["dialog"]["elements"]
        form = {it["name"]: int(it["display_name"].removeprefix("Call ")) in numbers for it in fields}
        await self.integrations.submit(user, room, form)

    def group(self, name, *people):
        self.site.groups[name] = {self.ids[person] for person in people}

    async def messages(self, room):
        posts = [row for row in self.site.rows[room] if not row["delete_at"]]
        return [self.seen(post["id"]) for post in posts if not post["type"].startswith("system_")]

    def seen(self, message):
        post, edits = self.site.posts[message], self.site.edits[message]
        if (message, edits) not in self._drawn:
            self._drawn[message, edits] = drawn.visible(post), drawn.tables(post)
        text, tables = self._drawn[message, edits]
        reactions = {emoji for user, emoji in self.site.reactions[message] if user in self._agents}
        offered = {label for label, emoji in REACTIONS.items() if emoji in reactions}
        return Seen(
            id=message,
            author=self.site.users[post["user_id"]]["username"],
            thread=post["root_id"] or None,
            text=text,
            buttons=offered | {label.removesuffix(" all") for label in self.site.actions(post)} & CONTROLS,
            notified=set(self.site.notified[message]),
            reactions={EMOJI[emoji] for emoji in reactions},
            files={info["name"]: content for info, content in map(self.site.files.get, post["file_ids"])},
            tables=tables,
            edits=edits,
        )

    async def unfold(self, person, room, message):
        post = self.site.posts[message]
        if not self.buttons:
            # Behind the post's info icon, or else in the post itself.
            return drawn.plain(post["props"].get("card", "")) or drawn.visible(post)
        user = self.ids[person]
        self.integrations.ephemeral[user].clear()
        for label in self.site.actions(post):
            if label.removesuffix(" all") not in {*CONTROLS, "Edit", "Pick"}:
                await self.integrations.press(user, message, label)
        return "\n".join(map(drawn.plain, self.integrations.ephemeral[user]))

    async def remove(self, room, agent="helper"):
        self.site.members[room].remove(self.ids[agent])
        self.site.sockets.publish({self.ids[agent]}, "user_removed", {"channel_id": room})

    @contextmanager
    def refusing_posts(self):
        self.server.refusing_writes = True
        try:
            yield
        finally:
            self.server.refusing_writes = False

    def lose_next_receipt(self):
        self.server.receipts_to_lose += 1

    @asynccontextmanager
    async def cut_off(self):
        self.server.away = True
        self.site.sockets.drop(forget=True)
        try:
            yield
        finally:
            self.server.away = False

    async def garble(self, room):
        post = {"id": "x" * 26, "channel_id": room, "user_id": self.ids["ann"], "create_at": self.site.now()}
        posts = ["{", "[]", "{}", json.dumps(post | {"create_at": "now"}), json.dumps(post | {"message": 7})]
        for data in [None, {}, *({"post": post, "reaction": post} for post in posts)]:
            for event in ("posted", "post_edited", "reaction_added"):
                self.site.sockets.publish(self.site.members[room], event, data, room)
        for stream in self.site.sockets.streams.values():
            for frame in ("not json", "[]", '{"event": "hello", "seq": "one"}'):
                stream.send(frame)

    def _root(self, message):
        return self.site.posts[message]["root_id"] or message
