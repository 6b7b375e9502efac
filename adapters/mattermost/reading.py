"""What a stored delivery means."""

import asyncio
import logging

from adapters.errors import Refused
from adapters.events import Click, Deleted, Edited, Event, seen_late
from adapters.mattermost import parsing
from adapters.mattermost.client import Client, essential
from adapters.mattermost.drawing import CODE, CONTROLS, KEY
from adapters.mattermost.lists import Row
from adapters.mattermost.people import People, as_person
from storage.chat import Attachment, Control, Json, Message, Person

log = logging.getLogger(__name__)

MOST_LOOK_UPS = 30
"""For one message, because a pasted log can hold thousands of @ signs."""


class Reader:
    def __init__(self, client: Client, people: People, me: Json, handle: str) -> None:
        self._client, self._people, self._me, self._handle = client, people, me, handle
        self._direct: dict[str, bool] = {}

    async def read(self, payload: Json) -> Event | None:
        match payload["kind"]:
            case "posted":
                row = Row.model_validate(payload["post"])
                direct = await self.is_direct(row.channel_id, payload["channel_type"])
                message = await self.message(row, direct)
                return seen_late(message) if row.edit_at else message
            case "edited":
                row = Row.model_validate(payload["post"])
                message = await self.message(row, await self.is_direct(row.channel_id))
                # Only its author may see how a post read before.
                return Edited(message, added=message.mentions)
            case "deleted":
                return Deleted(payload["room"], payload["id"])
            case "reacted":
                return await self._reaction(payload["post"], payload["user"], payload["control"])
            case "pressed":
                person = await self._people.person(payload["user"], afresh=True)
                where = payload["room"], payload["thread"], payload["key"]
                form = {
                    key: payload[key] for key in ("reason", "remember", "calls", "texts") if key in payload
                }
                return Click(*where, person, payload["action"], **form)
        return None

    async def is_direct(self, room: str, channel_type: str | None = None) -> bool:
        if room not in self._direct:
            try:
                channel_type = channel_type or (await self._client.api.channels.get_channel(room))["type"]
            except Refused as error:
                log.warning("Could not look up channel %s, so it counts as no DM: %s", room, error)
                return False
            self._direct[room] = channel_type == "D"
        return self._direct[room]

    async def message(self, row: Row, direct: bool) -> Message:
        text = parsing.content(row)
        users = await self._mentioned(text)
        names = {name: as_person(user).name for name, user in users.items()}
        return Message(
            room=row.channel_id,
            id=row.id,
            author=await self._author(row),
            text=parsing.readable(text, names | {self._me["username"]: self._handle}),
            at=row.create_at,
            thread=row.root_id or None,
            direct=direct,
            mentions=tuple(user["id"] for user in users.values()),
            attachments=tuple([await self._attachment(row, file) for file in row.file_ids or []]),
            code=str(row.prop(CODE) or ""),
            links_to=parsing.links_to(row.message),
        )

    async def _author(self, row: Row) -> Person:
        if row.prop("from_webhook") in ("true", True):
            # The post bears the id of the webhook's owner, who did not write it.
            name = str(row.prop("override_username") or "Webhook")
            return Person("mattermost", f"webhook-{row.user_id}", name, "bot")
        person = await self._people.person(row.user_id)
        automatic = row.prop("from_bot") in ("true", True)
        return Person("mattermost", person.id, person.name, "bot") if automatic else person

    async def _mentioned(self, text: str) -> dict[str, Json]:
        """The users it names, in order, by username."""
        words = [parsing.usernames(word) for word in parsing.named(text)]
        known: dict[str, Json | None] = {self._me["username"]: self._me}
        others = [name for word in words for name in word if name not in known][:MOST_LOOK_UPS]
        known |= zip(others, await asyncio.gather(*map(self._people.by_username, others)), strict=True)
        users = (next(filter(None, map(known.get, word)), None) for word in words)
        return {user["username"]: user for user in users if user}

    async def _attachment(self, row: Row, file: str) -> Attachment:
        info = next((info for info in row.extras("files") if info["id"] == file), {})
        try:
            info = info or await self._client.api.files.get_file_metadata(file)
        except Refused as error:
            log.warning("Could not look up the name of file %s: %s", file, error)
        # Mattermost has no voice notes of its own, so a recording that is sent without words counts as one.
        voice = str(info.get("mime_type")).startswith("audio/") and parsing.says_nothing(row.message)
        return Attachment(info.get("name") or file, {"id": file}, voice)

    async def _reaction(self, post: str, user: str, control: Control) -> Click | None:
        try:
            with essential():
                row = Row.model_validate(await self._client.api.posts.get_post(post))
        except Refused:
            return None
        # Anyone can copy the props, and a thumbs-up on an answer is only a thumbs-up.
        if row.user_id != self._me["id"] or control not in (row.prop(CONTROLS) or []):
            return None
        person = await self._people.person(user, afresh=True)
        return Click(row.channel_id, row.root_id or row.id, row.prop(KEY), person, control, route="reaction")
