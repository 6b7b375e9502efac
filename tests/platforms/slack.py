"""Slack as people use it, on the stand-in."""

import html
import re
import time
from contextlib import asynccontextmanager, contextmanager

from adapters.posts import BUTTON_LABELS, SHORTCODES
from tests.ops import free_port
from tests.platforms import AGENTS, GUEST, MEMBERS, OTHER_BOT, Seen
from tests.stand_ins.slack.blocks import cells, from_mrkdwn, of_type, visible
from tests.stand_ins.slack.server import serve_slack
from tests.stand_ins.slack.workspace import TEAM
from tests.waiting import until

OUTSIDER = "zed"
"""A full member of another organisation, here through Slack Connect."""
EMOJI = {name: emoji for emoji, name in SHORTCODES.items()}
CONTROLS = set(BUTTON_LABELS.values())
FORMS = {"Edit", "Pick"}


@asynccontextmanager
async def open_chat(*, rate_limits=False, http=False, agent_app=False):
    async with serve_slack(rate_limits=rate_limits) as slack:
        yield SlackChat(slack, http, agent_app)


class SlackChat:
    platform = "slack"

    def __init__(self, slack, http, agent_app):
        self.slack, self.workspace, self.agent_app = slack, slack.workspace, agent_app
        self.on_write = slack.on_write
        self.extra_config = {}
        if http:
            listen = f"127.0.0.1:{free_port()}"
            self.extra_config = {"server": {"listen": listen, "public_url": f"http://{listen}"}}
        for agent in AGENTS:
            url = f"http://{listen}/slack/{agent}/events" if http else None
            slack.install(agent, request_url=url, agent_app=agent_app)
        for person in MEMBERS:
            self.workspace.add_user(person)
        self.workspace.add_user(GUEST, is_restricted=True)
        self.workspace.add_user(OUTSIDER, team_id="T0AWAY")
        self.workspace.add_user(OTHER_BOT, is_bot=True)
        self.workspace.add_system_users()
        self._ids = {user["name"]: user["id"] for user in self.workspace.users.values()}

    def account(self, agent):
        app = self.workspace.apps[agent]
        events = {"signing_secret": app.signing_secret} if app.request_url else {"app_token": app.app_token}
        native = {"agent_app": True} if self.agent_app else {}
        return {"bot_token": app.bot_token, "api_url": f"{self.slack.url}/api/"} | events | native

    def reference(self, person):
        return self._ids[person]

    async def room(self, *people, agents=("helper",), kind="channel", name=None):
        return self.workspace.add_room([self._ids[who] for who in (*people, *agents)], kind, name).id

    async def dm(self, person, agent="helper"):
        return self.workspace.dm(self._ids[person], self._ids[agent]).id

    async def dms(self, person, agent="helper"):
        room = self.workspace.dms.get(frozenset((self._ids[person], self._ids[agent])))
        return await self.messages(room.id) if room else []

    async def say(self, person, room, text, thread=None, files=None, **fields):
        """`fields` replace those that a client would send."""
        user = self.workspace.users[self._ids[person]]
        message = {"user": user["id"], "team": user["team_id"], **self._typed(text)}
        if user["team_id"] != TEAM:
            message["user_team"] = user["team_id"]
        if user.get("is_bot"):
            message |= {"bot_id": f"B{user['id'][1:]}", "bot_profile": {"name": person.capitalize()}}
        if thread:
            message["thread_ts"] = thread
        if files:
            shared = [self.slack.methods.add_file(name, content) for name, content in files.items()]
            message |= {"subtype": "file_share", "files": shared}
        return self.workspace.post(self.workspace.rooms[room], message | fields)["ts"]

    async def edit(self, person, room, message, text):
        edited = {"user": self._ids[person], "ts": self.workspace.new_ts()[:-6] + "000000"}
        self.workspace.traces[message].edits += 1
        self.workspace.change(self.workspace.rooms[room], message, self._typed(text) | {"edited": edited})

    async def delete(self, person, room, message):
        self.workspace.delete(self.workspace.rooms[room], message)

    async def click(self, person, room, message, label, reason="", remember=False):
        if modal := await self.press(person, room, message, label):
            await self.submit(person, message, modal, reason, remember)

    async def press(self, person, room, message, label, trigger_seconds=3, option=None):
        """Press a button or choose from a menu, and return the modal that it opened, if any."""
        buttons = self.workspace.traces[message].buttons
        drawn = buttons.get(f"{label} all") or buttons[label]
        link = self._link(message)
        await until(lambda: link.connected, "the agent to connect")
        trigger = self.workspace.new_id("trigger")
        self.workspace.triggers[trigger] = {"expires": time.monotonic() + trigger_seconds}
        container = {"type": "message", "message_ts": message, "channel_id": room}
        if thread := drawn["message"].get("thread_ts"):
            container["thread_ts"] = thread
        action = drawn["action"] | {"block_id": "generated", "action_ts": self.workspace.new_ts()}
        if options := action.pop("options", None):
            [action["selected_option"]] = [
                it for it in options if it["text"]["text"].startswith(f"{option}. ")
            ]
        where = {"channel": {"id": room}, "container": container, "message": drawn["message"]}
        await link.interact(self._by(person, "block_actions", trigger) | where | {"actions": [action]})
        return self.workspace.modals.pop(trigger, None)

    async def submit(self, person, message, modal, text, tick=False):
        values = {}
        for field in of_type(modal["blocks"], "input"):
            element = field["element"]
            if element["type"] == "checkboxes":
                entry = {"selected_options": element["options"] if tick else []}
            else:
                entry = {"value": text or None}
            assert any(entry.values()) or field.get("optional"), "Slack wants every required field filled"
            values[field["block_id"]] = {element["action_id"]: {"type": element["type"], **entry}}
        await self._send(person, message, modal, values)

    async def edit_call(self, person, room, message, number, **texts):
        modal, values = await self.press(person, room, message, "Edit", option=number), {}
        for field in of_type(modal["blocks"], "input"):
            element, text = field["element"], texts.pop(field["label"]["text"], None)
            entry = {"value": (element.get("initial_value") if text is None else text) or None}
            if "options" in element:
                chosen = [it for it in element["options"] if it["value"] == text]
                entry = {"selected_option": chosen[0] if text else element.get("initial_option")}
            values[field["block_id"]] = {element["action_id"]: {"type": element["type"], **entry}}
        assert not texts, "the form has no such field"
        await self._send(person, message, modal, values)

    async def pick(self, person, room, message, numbers):
        modal, values = await self.press(person, room, message, "Pick"), {}
        for field in of_type(modal["blocks"], "input"):
            element = field["element"]
            ticked = [it for it in element["options"] if int(it["text"]["text"].partition(".")[0]) in numbers]
            values[field["block_id"]] = {element["action_id"]: {"selected_options": ticked}}
        await self._send(person, message, modal, values)

    def group(self, name, *people):
        self.workspace.groups[name] = {self._ids[person] for person in people}

    async def _send(self, person, message, modal, values):
        view = modal | {"state": {"values": values}}
        payload = self._by(person, "view_submission", self.workspace.new_id("trigger"))
        await self._link(message).interact(payload | {"view": view})

    async def messages(self, room):
        messages = self.workspace.rooms[room].messages.values()
        return [self._seen(m) for m in messages if m.get("subtype") not in {"channel_join", "tombstone"}]

    async def unfold(self, person, room, message):
        blocks = self.workspace.rooms[room].messages[message]["blocks"]
        folds = [label for label in _labels(blocks) if label not in CONTROLS]
        return "\n".join([visible((await self.press(person, room, message, f))["blocks"]) for f in folds])

    async def home(self, person, agent="helper"):
        """Open the agent's Home tab, and return its view."""
        user = self._ids[person]
        self.workspace.homes.pop((agent, user), None)
        self.slack.links[agent].event({"type": "app_home_opened", "user": user, "tab": "home"})
        return await until(lambda: self.workspace.homes.get((agent, user)), "the Home tab")

    async def stop_natively(self, person, room, thread, agent="helper"):
        assert self.workspace.statuses.get((room, thread)) == "processing", "Slack shows no stop button"
        event = {"type": "agent_session_stopped", "channel": room, "thread_ts": thread}
        self.slack.links[agent].event(
            event | {"user": self._ids[person], "event_ts": self.workspace.new_ts()}
        )

    async def remove(self, room, agent="helper"):
        self.workspace.rooms[room].members.remove(self._ids[agent])

    @contextmanager
    def refusing_posts(self):
        self.slack.refusing_writes = True
        try:
            yield
        finally:
            self.slack.refusing_writes = False

    def lose_next_receipt(self):
        self.slack.losing_receipt = True

    @asynccontextmanager
    async def cut_off(self):
        self.slack.cut_off = True
        for link in self.slack.links.values():
            link.reachable = False
            await link.hang_up()
        try:
            yield
        finally:
            self.slack.cut_off = False
            for link in self.slack.links.values():
                link.reachable = True

    async def garble(self, room):
        ann = self._ids["ann"]
        for event in (
            {"type": "message"},
            {"type": "message", "ts": "soon", "user": ann, "text": "hello"},
            {"type": "message", "ts": self.workspace.new_ts(), "user": ann, "text": 7, "blocks": "none"},
            {"type": "message", "ts": self.workspace.new_ts(), "subtype": "message_changed", "message": []},
            {"type": "message", "ts": self.workspace.new_ts(), "channel": None},
            {"type": "never_heard_of_it"},
        ):
            self.workspace.announce(self.workspace.rooms[room], event)
        for link in self.slack.links.values():
            for connection in link.sockets:
                for frame in ("{not json", "[]", '{"type": "events_api", "envelope_id": "x", "payload": 7}'):
                    await connection.send_str(frame)

    def _typed(self, text):
        """As the composer sends it: `text`, and the same again in blocks."""
        marked_up, elements = "", []
        for part in filter(None, re.split(r"(```.*?```|`[^`]*`|https?://\S+|@\w+)", text, flags=re.DOTALL)):
            escaped = html.escape(part, quote=False)
            if user := part.startswith("@") and self._ids.get(part[1:].lower()):
                escaped, element = f"<@{user}>", {"type": "user", "user_id": user}
            elif re.match("https?://", part):
                escaped, element = f"<{escaped}>", {"type": "link", "url": part}
            else:
                element = {"type": "text", "text": part}
            marked_up += escaped
            elements.append(element)
        block = {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}
        return {"text": marked_up, "blocks": [block] if elements else []}

    def _by(self, person, kind, trigger):
        user = self.workspace.users[self._ids[person]]
        who = {"id": user["id"], "team_id": user["team_id"]}
        return {"type": kind, "team": {"id": TEAM}, "user": who, "trigger_id": trigger}

    def _link(self, message):
        drawn, *_ = self.workspace.traces[message].buttons.values()
        return self.slack.links[self._name(drawn["message"]["user"])]

    def _name(self, user):
        return self.workspace.users.get(user, {}).get("name", user)

    def _seen(self, message):
        def shown(user):
            return self._name(user).capitalize()

        blocks, trace = message.get("blocks") or [], self.workspace.traces[message["ts"]]
        text = visible(blocks, shown) if blocks else from_mrkdwn(message["text"], shown)
        labels = _labels(blocks)
        files = [self.workspace.files[file["id"]] for file in message.get("files", [])]
        return Seen(
            id=message["ts"],
            author=self._name(message.get("user")),
            thread=message.get("thread_ts") if message.get("thread_ts") != message["ts"] else None,
            # A fold's button is its title, as on the platforms where a fold is not a button.
            text="\n".join([text, *(label for label in labels if label not in CONTROLS)]).strip(),
            buttons=CONTROLS.intersection(labels),
            notified={self._name(user) for user in trace.notified},
            reactions={EMOJI[reaction["name"]] for reaction in message.get("reactions", [])},
            files={file["info"]["name"]: file["content"] for file in files},
            tables=[cells(table) for table in of_type(blocks, "table")],
            edits=trace.edits,
        )


def _labels(blocks):
    """Those of controls and folds. On a batch, "Approve all" counts as Approve."""
    labels = (button["text"]["text"].removesuffix(" all") for button in of_type(blocks, "button"))
    return [label for label in labels if label not in FORMS]
