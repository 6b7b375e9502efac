"""Looking up rooms, people, history and files."""

import asyncio
import logging
from functools import partial

from adapters.errors import Gone, Refused
from adapters.interface import Page, Place
from adapters.mattermost import lists
from adapters.mattermost.client import Client
from adapters.mattermost.lists import Row
from adapters.mattermost.people import People, as_person
from adapters.mattermost.reading import Reader
from storage.chat import Attachment, Json, Message, Person

log = logging.getLogger(__name__)


class Directory:
    def __init__(self, client: Client, people: People, reader: Reader, me: str) -> None:
        self._client, self._people, self._reader, self._me = client, people, reader, me
        self._api = client.api

    async def history(self, place: Place, before: str | None, limit: int) -> list[Message]:
        if place.thread:
            rows = await self._in_thread(place.room, place.thread, before, limit)
        else:
            rows = await self._in_room(place.room, before, limit)
        await asyncio.gather(*map(self._people.by_id, {row.user_id for row in rows}))
        direct = bool(rows) and await self._reader.is_direct(place.room)
        return [await self._reader.message(row, direct) for row in rows]

    async def message_in(self, room: str, message: str) -> Message | None:
        try:
            row = Row.model_validate(await self._api.posts.get_post(message))
        except Refused:
            return None
        if row.channel_id != room:
            return None
        return await self._reader.message(row, await self._reader.is_direct(room))

    async def archive(self, room: str, cursor: str) -> Page:
        rows = await lists.posts(
            self._client, room, per_page=lists.PAGE, **({"before": cursor} if cursor else {})
        )
        said = [row for row in rows if not (row.is_system or row.delete_at)]
        messages = [await self._reader.message(row, direct=False) for row in said]
        return Page(messages, lists.anchor(rows) if len(rows) == lists.PAGE else "")

    async def is_encrypted(self, room: str) -> bool:
        return False

    async def members(self, room: str) -> set[str]:
        return set(await lists.every(partial(self._api.channels.get_channel_members, room), "user_id"))

    async def group(self, reference: str) -> set[str]:
        name = reference.removeprefix("@").lower()
        similar = await lists.every(lambda page: self._client.get("/groups", page | {"q": name}), "id")
        if not (id := next((id for id, group in similar.items() if group.get("name") == name), None)):
            raise Refused(f"Mattermost has no group {reference}.")

        async def members(page: Json) -> list[Json]:
            return (await self._client.get(f"/groups/{id}/members", page))["members"] or []

        return set(await lists.every(members, "id"))

    async def is_public(self, room: str) -> bool:
        return bool((await self._api.channels.get_channel(room))["type"] == "O")

    async def room_name(self, room: str) -> str:
        return str((await self._api.channels.get_channel(room)).get("display_name", ""))

    async def named(self, room: str, name: str) -> list[Person]:
        users = await lists.every(lambda page: self._api.users.get_users(page | {"in_channel": room}), "id")
        wanted = name.strip().removeprefix("@").casefold()
        people = [(user["username"], as_person(user)) for user in users.values()]
        return [one for username, one in people if wanted in (one.id, username, one.name.casefold())]

    async def person(self, reference: str) -> Person | None:
        return await self._people.resolve(reference)

    async def time_zone(self, person: str) -> str:
        zones = (await self._people.by_id(person) or {}).get("timezone") or {}
        automatic = zones.get("useAutomaticTimezone") == "true"
        return str(zones.get("automaticTimezone" if automatic else "manualTimezone", ""))

    async def room(self, reference: str) -> str | None:
        """Find a room by id, name or display name, or by `team/name` where two teams share a name."""
        channels = await lists.channels(self._client, self._me)
        if any(channel["id"] == reference for channel in channels):
            return reference
        name = reference.lstrip("~#").casefold()
        teams = await self._api.teams.get_user_teams(self._me) if "/" in name else []
        prefixes = {team["id"]: f"{team['name']}/" for team in teams}
        by_name = [c["id"] for c in channels if prefixes.get(c.get("team_id"), "") + c["name"] == name]
        found = by_name or [c["id"] for c in channels if c.get("display_name", "").casefold() == name != ""]
        if len(found) > 1:
            log.warning("Several channels are called %s; write team/name, or the channel's id", reference)
        return found[0] if len(found) == 1 else None

    async def dm(self, person: str) -> str:
        return str((await self._api.channels.create_direct_message_channel([self._me, person]))["id"])

    async def link(self, room: str, message: str) -> str:
        # The client fills in the team, which a DM does not have.
        return f"{self._client.url}/_redirect/pl/{message}"

    async def download(self, attachment: Attachment, most: int) -> bytes:
        return await self._client.download(f"/files/{attachment.source['id']}", most)

    async def _in_thread(self, room: str, root: str, before: str | None, limit: int) -> list[Row]:
        try:
            rows = await lists.thread(self._client, room, root)
        except Gone:
            return []
        except Refused as error:
            log.warning("Could not read thread %s: %s", root, error)
            return []
        end = next((number for number, row in enumerate(rows) if row.id == before), len(rows))
        replies = [row for row in rows[:end] if row.root_id and not row.is_system]
        return [row for row in rows if row.id == root] + _last(replies, limit)

    async def _in_room(self, room: str, before: str | None, limit: int) -> list[Row]:
        rows: list[Row] = []
        params = {"collapsedThreads": "true"} | ({"before": before} if before else {})
        try:
            async for page in lists.backwards(self._client, room, min(limit + 10, lists.PAGE), **params):
                rows = [row for row in page if not (row.root_id or row.is_system or row.id == before)] + rows
                if len(rows) >= limit:
                    break
        except Refused as error:
            log.warning("Could not read channel %s: %s", room, error)
        return _last(rows, limit)


def _last(rows: list[Row], count: int) -> list[Row]:
    return rows[max(0, len(rows) - count) :]
