"""Mattermost's lists of posts, people and channels, with their paging undone."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from itertools import count
from typing import Any

from pydantic import BaseModel, ValidationError

from adapters.errors import Gone
from adapters.mattermost.client import Client, Unsupported
from storage.chat import Json

log = logging.getLogger(__name__)

PAGE = 200


class Row(BaseModel):
    """A post as the server sends it."""

    id: str
    channel_id: str
    user_id: str
    create_at: int
    update_at: int = 0
    edit_at: int = 0
    delete_at: int = 0
    root_id: str = ""
    original_id: str = ""
    """Set on a former version of that post, which the server keeps as a deleted row and sends blank."""
    type: str = ""
    message: str = ""
    props: Json | None = None
    file_ids: list[str] | None = None
    metadata: Json | None = None

    def prop(self, name: str) -> Any:
        return (self.props or {}).get(name)

    def extras(self, name: str) -> list[Json]:
        return (self.metadata or {}).get(name) or []

    @property
    def changed_at(self) -> int:
        return max(self.create_at, self.update_at, self.edit_at, self.delete_at)

    @property
    def is_system(self) -> bool:
        return self.type.startswith("system_")


def _rows(listing: Json) -> list[Row]:
    """The posts of a list, oldest first."""
    rows = []
    for post in listing.get("order") or []:
        try:
            rows.append(Row.model_validate(listing["posts"][post]))
        except (ValidationError, KeyError):
            log.warning("Skipped a malformed post, %s", post)
    return sorted(rows, key=lambda row: row.create_at)


async def posts(client: Client, room: str, **params: str | int) -> list[Row]:
    return _rows(await client.api.posts.get_posts_for_channel(room, params))


async def backwards(
    client: Client, room: str, size: int = PAGE, /, **params: str | int
) -> AsyncIterator[list[Row]]:
    """A room's posts a page at a time, from the newest page to the oldest."""
    seen: set[str] = set()
    while True:
        page = await posts(client, room, per_page=size, **params)
        if fresh := [row for row in page if row.id not in seen]:
            yield fresh
        if len(page) < size or not fresh:
            return
        seen = {row.id for row in page}
        params["before"] = anchor(page)


def anchor(page: list[Row]) -> str:
    """Picks the post to go on `before`. That goes by time, so the oldest would skip others of its instant."""
    return next((row for row in page if row.create_at > page[0].create_at), page[0]).id


async def thread(client: Client, room: str, root: str) -> list[Row]:
    """The root and every reply, oldest first."""
    rows: dict[str, Row] = {}
    params: Json = {"perPage": PAGE, "direction": "down"}
    while True:
        # The driver's `get_thread` cannot page.
        listing = await client.get(f"/posts/{root}/thread", params)
        fresh = [row for row in _rows(listing) if row.id not in rows]
        rows |= {row.id: row for row in fresh}
        if not (fresh and listing.get("has_next")):
            return [row for row in rows.values() if row.channel_id == room and not row.delete_at]
        params |= {"fromPost": fresh[-1].id, "fromCreateAt": fresh[-1].create_at}


async def every(fetch: Callable[[Json], Awaitable[list[Json]]], key: str) -> dict[str, Json]:
    """All the pages of a numbered list, by each item's `key`."""
    items: dict[str, Json] = {}
    for number in count():
        page, before = await fetch({"page": number, "per_page": PAGE}), len(items)
        items |= {item[key]: item for item in page}
        if len(page) < PAGE or len(items) == before:
            break
    return items


async def channels(client: Client, me: str) -> list[Json]:
    """Every channel and DM that the account is in."""
    try:
        return list(await client.get("/users/me/channels"))
    except Gone:
        return []
    except Unsupported:
        teams = await client.api.teams.get_user_teams(me)
        lists = [await client.api.channels.get_channels_for_user(me, team["id"]) for team in teams]
        return list({channel["id"]: channel for found in lists for channel in found}.values())
