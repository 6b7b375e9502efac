"""Matrix as the people in a test use it: real clients on a real Synapse."""

import asyncio
import re
from contextlib import asynccontextmanager
from uuid import uuid4

from bs4 import BeautifulSoup

from adapters.markdown import PARSER
from adapters.posts import BUTTON_EMOJI, BUTTON_LABELS
from tests.platforms import AGENTS, GUEST, MEMBERS, OTHER_BOT, Seen
from tests.platforms.matrix_proxy import open_proxy
from tests.platforms.matrix_user import User
from tests.platforms.synapse import SERVER_NAME
from tests.waiting import until

NAMES = (*MEMBERS, GUEST, OTHER_BOT, *AGENTS)
LABELS = {emoji: BUTTON_LABELS[control] for control, emoji in BUTTON_EMOJI.items()}
ENCRYPTION = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
UNDECRYPTABLE = {"msgtype": "m.text", "body": "Unable to decrypt message", "m.mentions": {}}


@asynccontextmanager
async def open_chat(synapse, *, encrypted=False):
    """Fresh accounts on a running Synapse. With `encrypted`, so is every room and DM."""
    async with open_proxy(synapse.url) as proxy:
        chat = MatrixChat(synapse, proxy, encrypted)
        try:
            await asyncio.gather(*(user.register() for user in chat.users.values()))
            await asyncio.gather(*(chat.user(name) for name in MEMBERS))
            yield chat
        finally:
            await asyncio.gather(*(user.client.close() for user in chat.users.values()))


class MatrixChat:
    platform = "matrix"

    def __init__(self, synapse, proxy, encrypted):
        self.proxy, self.encrypted, self.extra_config = proxy, encrypted, {}
        self.refusing_posts, self.cut_off = proxy.refusing_posts, proxy.cut_off
        self.team = uuid4().hex[:8]
        self.users = {
            name: User(synapse.url, f"{name}.{self.team}{'.visitor' * (name == GUEST)}", name.capitalize())
            for name in NAMES
        }
        self.names = {user.id: name for name, user in self.users.items()}
        self.owners, self.direct, self.clicks, self.downloads = {}, {}, {}, {}

    def account(self, agent):
        return {
            "homeserver": self.proxy.url,
            "user_id": self.users[agent].id,
            "access_token": self.users[agent].token,
            "members": [f"@*.{self.team}:{SERVER_NAME}"],
        }

    def reference(self, person):
        return self.users[person].id

    async def user(self, name):
        user = self.users[name]
        if self.encrypted and name not in AGENTS and not user.client.olm:
            await user.start_encrypting()
        return user

    async def create(self, owner, invited, **options):
        """A room with invitations sent and nobody waited for."""
        body = {
            "preset": "private_chat",
            "invite": [self.reference(name) for name in invited],
            "initial_state": [ENCRYPTION] if self.encrypted else [],
        }
        user = await self.user(owner)
        room = (await user.request("POST", "/createRoom", body | options))["room_id"]
        self.owners[room] = user
        return room

    async def joined(self, room):
        members = await self.owners[room].request("GET", f"/rooms/{room}/joined_members")
        return {self.names[member] for member in members["joined"]}

    async def room(self, *people, agents=("helper",), name=None):
        owner = next((person for person in people if person in MEMBERS), MEMBERS[0])
        others = [person for person in people if person != owner]
        room = await self.create(owner, [*others, *agents], name=name or f"room-{len(self.owners) + 1}")
        for person in others:
            await (await self.user(person)).request("POST", f"/join/{room}", {})

        async def agents_are_in():
            return set(agents) <= await self.joined(room)

        await until(agents_are_in, f"{agents} to join")
        return room

    async def dm(self, person, agent="helper"):
        if not await self._existing_dm(person, agent):
            room = await self.create(person, [agent], is_direct=True, preset="trusted_private_chat")
            self.direct[person, agent] = room
        return self.direct[person, agent]

    async def dms(self, person, agent="helper"):
        room = await self._existing_dm(person, agent)
        return await self.messages(room) if room else []

    async def _existing_dm(self, person, agent):
        if (person, agent) not in self.direct:
            user = await self.user(person)
            await user.sync()
            for room, invitation in list(user.client.invited_rooms.items()):
                if invitation.inviter == self.reference(agent):
                    await user.request("POST", f"/join/{room}", {})
                    self.owners[room], self.direct[person, agent] = user, room
        return self.direct.get((person, agent))

    def compose(self, person, text):
        """Message content as Element writes it: display names in `body`, and pills in the HTML."""
        mention = re.compile(rf"(```.*?```|`[^`]*`|^>[^\n]*)|(?<!\w)@({'|'.join(NAMES)})\b", re.S | re.M)
        named = [self.reference(name) for _, name in mention.findall(text) if name]

        def pill(match):
            return match[1] or f"[{match[2].capitalize()}](https://matrix.to/#/{self.reference(match[2])})"

        content = {
            "msgtype": "m.notice" if person == OTHER_BOT else "m.text",
            "body": mention.sub(lambda match: match[1] or match[2].capitalize(), text),
            "m.mentions": {"user_ids": list(dict.fromkeys(named))} if named else {},
        }
        if named:
            html = PARSER.render(mention.sub(pill, text))
            content |= {"format": "org.matrix.custom.html", "formatted_body": html}
        return content

    async def say(self, person, room, text, thread=None, files=None):
        """An event holds one file, so the text is the first one's caption and the rest follow it."""
        user = await self.user(person)
        contents = [
            {"msgtype": "m.file", "body": name, "filename": name, "info": {"size": len(data)}}
            | await user.upload(data)
            for name, data in (files or {}).items()
        ]
        first = self.compose(person, text)
        if contents:
            first = contents.pop(0) | (first if text else {}) | {"msgtype": "m.file"}
        message = await user.send(room, first | _in_thread(thread))
        for content in contents:
            await user.send(room, content | _in_thread(thread or message))
        return message

    async def edit(self, person, room, message, text):
        content = self.compose(person, text)
        relation = {"rel_type": "m.replace", "event_id": message}
        fallback = {"msgtype": content["msgtype"], "body": f"* {content['body']}"}
        user = await self.user(person)
        await user.send(room, fallback | {"m.new_content": content, "m.relates_to": relation})

    async def delete(self, person, room, message):
        await self.users[person].redact(room, message)

    async def click(self, person, room, message, label, reason=""):
        """A reaction carries no reason, so a person who has one types it."""
        user = await self.user(person)
        if reason:
            event = await user.request("GET", f"/rooms/{room}/event/{message}")
            await self.say(person, room, f"{label.lower()} {reason}", _related(event, "m.thread") or message)
            return
        if earlier := self.clicks.get((person, message, label)):
            await user.redact(room, earlier)
        emoji = next(emoji for emoji in LABELS if LABELS[emoji] == label)
        relation = {"rel_type": "m.annotation", "event_id": message, "key": emoji}
        self.clicks[person, message, label] = await user.send(room, {"m.relates_to": relation}, "m.reaction")

    async def messages(self, room):
        return [seen for seen, _ in (await self._timeline(room, self.owners[room])).values()]

    async def unfold(self, person, room, message):
        _, content = (await self._timeline(room, await self.user(person)))[message]
        return "\n".join(_text(fold) for fold in _html(content).find_all("details"))

    async def _timeline(self, room, reader):
        """Each message as it is seen, with its latest content."""
        timeline = {}
        for event in await reader.events(room):
            author = self.names[event["sender"]]
            if target := _related(event, "m.annotation"):
                if target in timeline and author in AGENTS:
                    seen, emoji = timeline[target][0], event["content"]["m.relates_to"]["key"]
                    seen.reactions.add(emoji)
                    if emoji in LABELS and seen.author == author:
                        seen.buttons.add(LABELS[emoji])
            elif event["type"] in ("m.room.message", "m.room.encrypted") and event["content"]:
                content = await reader.decrypted(event) or UNDECRYPTABLE
                seen = Seen(event["event_id"], author, _related(event, "m.thread"), "")
                pinged = self._pinged(content)
                if target := _related(event, "m.replace"):
                    seen, content = timeline.get(target, [None])[0], content.get("m.new_content")
                    if not (seen and seen.author == author and isinstance(content, dict)):
                        continue
                    seen.edits += 1
                seen.notified |= pinged
                timeline[seen.id] = seen, content
        for seen, content in timeline.values():
            _draw(seen, content)
            if content.get("msgtype") in ("m.file", "m.image") and "filename" in content:
                if seen.id not in self.downloads:
                    self.downloads[seen.id] = await reader.download(content)
                seen.files[content["filename"]] = self.downloads[seen.id]
        return timeline

    def _pinged(self, content):
        """Whom the default push rules would notify, counting the older ones that look at the body."""
        if content.get("msgtype") == "m.notice":
            return set()
        if (mentions := content.get("m.mentions")) is None:
            words = set(re.findall(r"@room|\w+", content["body"].lower()))
            return {word.lstrip("@") for word in words & {*NAMES, "@room"}}
        people = {self.names[user] for user in mentions.get("user_ids", [])}
        return people | ({"room"} if mentions.get("room") else set())

    async def remove(self, room, agent="helper"):
        await self.owners[room].request("POST", f"/rooms/{room}/kick", {"user_id": self.reference(agent)})

    async def limit_rate(self, agent, per_second, burst):
        """Give one account a limit of its own, as a server's admin would."""
        admin = User(self.proxy.upstream, f"admin.{uuid4().hex}", "Admin")
        try:
            await admin.register(admin=True)
            override = f"/_synapse/admin/v1/users/{self.reference(agent)}/override_ratelimit"
            await admin.request("POST", override, {"messages_per_second": per_second, "burst_count": burst})
        finally:
            await admin.client.close()

    def lose_next_receipt(self):
        self.proxy.losing_receipt = True

    async def garble(self, room):
        """Synapse checks little more than that a message has a `body` and a `msgtype`."""
        blank = {"msgtype": "m.text", "body": ""}
        for kind, content in [
            ("m.room.message", blank | {"m.relates_to": "nothing", "m.new_content": 7}),
            ("m.room.message", blank | {"format": "org.matrix.custom.html", "formatted_body": ["<p>"]}),
            ("m.room.message", blank | {"msgtype": "m.file", "file": "none", "url": 3}),
            ("m.room.encrypted", {"algorithm": "rot13", "ciphertext": {"a": None}}),
            ("m.reaction", {"m.relates_to": {"rel_type": "m.annotation", "event_id": 5, "key": []}}),
        ]:
            await self.owners[room].send_as_is(room, content, kind)


def _in_thread(root):
    relation = {"rel_type": "m.thread", "event_id": root, "is_falling_back": True}
    return {"m.relates_to": relation | {"m.in_reply_to": {"event_id": root}}} if root else {}


def _related(event, kind):
    relation = event["content"].get("m.relates_to")
    return relation["event_id"] if isinstance(relation, dict) and relation.get("rel_type") == kind else None


def _html(content):
    html = content.get("formatted_body")
    return BeautifulSoup(html if isinstance(html, str) else "", "html.parser")


def _text(element):
    for block in element.find_all(["p", "br", "li", "h4", "summary", "details"]):
        block.insert_after("\n")
    return re.sub(r"\n+", "\n", element.get_text()).strip()


def _draw(seen, content):
    page = _html(content)
    for fold in page.find_all("details"):
        fold.replace_with(fold.summary)
    seen.tables = [
        [[cell.get_text() for cell in row.find_all(["th", "td"])] for row in table.find_all("tr")]
        for table in page.find_all("table")
    ]
    seen.text = _text(page) or content["body"]
