"""Looking things up: people, rooms, messages and files."""

import asyncio
import logging
from urllib.parse import urlsplit

from adapters.errors import PlatformError, Refused, Unavailable
from adapters.files import read_at_most
from adapters.interface import Limit, Page, Place
from adapters.slack import content
from adapters.slack.api import TRANSFER_TIMEOUT, Api, Denied, lacks_scope, pages, reaching_slack
from adapters.slack.deliveries import Identity, hidden, is_said, micros
from adapters.slack.people import People
from storage.chat import Attachment, Json, Message, Person

log = logging.getLogger(__name__)

ALL_ROOMS = {"types": "public_channel,private_channel,mpim,im", "exclude_archived": True, "limit": 200}
_PACE = Limit("archive", 0.4, 20)
"""Slack allows 50 readings of history a minute."""
_FILE_DOMAINS = (".slack.com", ".slack-gov.com")


class SlackDirectory:
    def __init__(self, api: Api, me: Identity, people: People) -> None:
        self._api, self._me, self._people = api, me, people

    async def message(self, room: str, raw: Json) -> Message:
        """One of Slack's messages in neutral terms."""
        body = content.body(raw)
        files = [await self._described(file) for file in raw.get("files") or []]
        external = (file for file in files if file.get("is_external"))
        elsewhere = [content.escape(f"{file.get('name')}: {file.get('url_private')}") for file in external]
        text = "\n".join(filter(None, [body, *content.enclosures(raw), *elsewhere]))
        names = {tag: await self._people.name(tag) for tag in content.unnamed(text)}
        thread = raw.get("thread_ts")
        return Message(
            room=room,
            id=raw["ts"],
            author=await self._people.author(raw),
            text=content.readable(text, names),
            at=micros(raw["ts"]) // 1000,
            thread=None if thread == raw["ts"] else thread,
            direct=room.startswith("D"),
            mentions=content.mentions(body),
            attachments=tuple(_attachment(file) for file in files if _is_stored(file)),
            code=str(hidden(raw).get("code", "")),
            links_to=content.links_to(room, raw),
        )

    async def history(self, place: Place, before: str | None, limit: int) -> list[Message]:
        method = "conversations.replies" if place.thread else "conversations.history"
        found: dict[str, Json] = {}
        size = 200 if place.thread else min(limit + 10, 200)
        span = {"channel": place.room, "ts": place.thread, "latest": before, "limit": size}
        async for page in pages(self._api.call, method, include_all_metadata=True, **span):
            for raw in filter(is_said, page["messages"]):
                if place.thread or raw.get("thread_ts", raw["ts"]) == raw["ts"]:
                    found[raw["ts"]] = raw
            if not place.thread and len(found) >= limit:
                break
        root = [found.pop(place.thread)] if place.thread in found else []
        earlier = [found[ts] for ts in sorted(found, key=micros) if not before or micros(ts) < micros(before)]
        wanted = root + earlier[max(0, len(earlier) - limit) :]
        return await asyncio.gather(*(self.message(place.room, raw) for raw in wanted))

    async def message_in(self, room: str, message: str) -> Message | None:
        span = {"oldest": message, "latest": message, "inclusive": True, "include_all_metadata": True}
        try:
            page = await self._api.call("conversations.replies", channel=room, ts=message, **span)
        except Refused:
            return None
        raw = next((raw for raw in filter(is_said, page["messages"]) if raw["ts"] == message), None)
        return await self.message(room, raw) if raw else None

    async def archive(self, room: str, cursor: str) -> Page:
        page = await self._api.call("conversations.history", channel=room, latest=cursor or None, limit=200)
        raws = page["messages"]
        messages = await asyncio.gather(*(self.message(room, raw) for raw in filter(is_said, raws)))
        oldest = min((raw["ts"] for raw in raws), key=micros, default="") if page.get("has_more") else ""
        return Page(messages, oldest, tuple(raw["ts"] for raw in raws if raw.get("reply_count")), _PACE)

    async def is_encrypted(self, room: str) -> bool:
        return False

    async def members(self, room: str) -> set[str]:
        listing = pages(self._api.call, "conversations.members", channel=room, limit=500)
        return {member async for page in listing for member in page["members"]}

    async def group(self, reference: str) -> set[str]:
        for group in (await self._api.call("usergroups.list", include_users=True))["usergroups"]:
            if reference == group["id"] or reference.removeprefix("@").lower() == group["handle"].lower():
                return set(group.get("users", ()))
        raise Refused(f"Slack has no user group {reference}.")

    async def is_public(self, room: str) -> bool:
        channel = (await self._api.call("conversations.info", channel=room))["channel"]
        return not any(map(channel.get, ("is_private", "is_im", "is_mpim")))

    async def room_name(self, room: str) -> str:
        return str((await self._api.call("conversations.info", channel=room))["channel"].get("name", ""))

    async def named(self, room: str, name: str) -> list[Person]:
        return await self._people.named(await self.members(room), name.strip().removeprefix("@"))

    async def person(self, reference: str) -> Person | None:
        return await self._people.look_up(reference)

    async def time_zone(self, person: str) -> str:
        return await self._people.time_zone(person)

    async def room(self, reference: str) -> str | None:
        name = reference.removeprefix("#").lower()
        async for page in pages(self._api.call, "users.conversations", **ALL_ROOMS):
            for room in page["channels"]:
                if reference == room["id"] or name == room.get("name"):
                    return str(room["id"])
        return None

    async def dm(self, person: str) -> str:
        return str((await self._api.call("conversations.open", users=person))["channel"]["id"])

    async def link(self, room: str, message: str) -> str:
        try:
            answer = await self._api.call("chat.getPermalink", channel=room, message_ts=message)
        except PlatformError as error:
            log.warning("Could not get a permalink, so a plain link is used: %s", error)
            return f"{self._me.url.rstrip('/')}/archives/{room}/p{message.replace('.', '')}"
        return str(answer["permalink"])

    async def download(self, attachment: Attachment, most: int) -> bytes:
        if clip := attachment.source.get("transcript_of"):
            return (await self._transcript(clip, most)).encode()
        host = urlsplit(url := attachment.source["url"]).hostname or ""
        # The request carries the bot's token.
        if host != self._api.host and not (url.startswith("https://") and host.endswith(_FILE_DOMAINS)):
            raise Refused("I cannot get that file from Slack. Upload it here directly.")
        token = {"Authorization": f"Bearer {self._api.client.token}"}
        with reaching_slack():
            async with self._api.session.get(url, headers=token, timeout=TRANSFER_TIMEOUT) as response:
                if response.status == 429 or response.status >= 500:
                    raise Unavailable(f"Slack is having trouble (HTTP {response.status}).")
                if response.status in {404, 410}:
                    raise Refused("That file was deleted. Upload it again.")
                # Slack answers a token that may not read files with its sign-in page.
                as_file = attachment.source["type"] == "text/html" and response.content_disposition
                if not response.ok or (response.content_type == "text/html" and not as_file):
                    raise Refused(lacks_scope("files:read"))
                return await read_at_most(response, most)

    async def _transcript(self, clip: str, most: int) -> str:
        file = (await self._api.call("files.info", file=clip))["file"]
        transcription = file.get("transcription") or {}
        if transcription.get("status") == "processing":
            raise Unavailable("Slack is still transcribing that clip.")
        preview = transcription.get("preview") or {}
        if preview.get("content") and not preview.get("has_more"):
            return str(preview["content"])
        if not file.get("vtt"):
            raise Refused("Slack has no transcript of that clip.")
        vtt = await self.download(Attachment("transcript", {"url": file["vtt"], "type": "text/vtt"}), most)
        return content.spoken(vtt.decode(errors="replace"))

    async def _described(self, file: Json) -> Json:
        """Complete a file's details. From Slack Connect it arrives as little more than its id."""
        if file.get("file_access") == "check_file_info":
            try:
                return dict((await self._api.call("files.info", file=file["id"]))["file"])
            except Denied as error:
                log.warning("Could not look up the file %s: %s", file["id"], error)
        return file


def _is_stored(file: Json) -> bool:
    return not file.get("is_external") and file.get("mode") != "tombstone"


def _attachment(file: Json) -> Attachment:
    url = file.get("url_private_download") or file.get("url_private") or ""
    source, voice = {"url": url, "type": file.get("mimetype")}, file.get("subtype") == "slack_audio"
    transcript = {"transcript_of": file["id"]} if voice else None
    return Attachment(file.get("name") or file["id"], source, voice, transcript)
