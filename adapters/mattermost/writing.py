"""Sending, finding again, changing and deleting the account's own posts."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from adapters.errors import Gone, Refused
from adapters.interface import Action, Found, Limit, Place
from adapters.mattermost import drawing, lists
from adapters.mattermost.buttons import Buttons
from adapters.mattermost.client import Client, Features, essential
from adapters.mattermost.lists import Row
from adapters.mattermost.people import People
from adapters.posts import SHORTCODES, Post
from storage.chat import Json

log = logging.getLogger(__name__)

MARK = "threadwork_mark"
SEARCH_DEPTH = 2000
"""How many of a room's latest posts are searched for a mark."""

_LIMIT = Limit("api", per_second=10, burst=100, certain=False)


class Writer:
    leaves_tombstones = True
    posts_quietly = False
    """A silent post also leaves no unread mark, so only passing progress is one."""

    def __init__(
        self, client: Client, people: People, me: Json, buttons: Buttons | None, features: Features
    ) -> None:
        self._client, self._people, self._me, self._buttons = client, people, me, buttons
        self._api, self._most = client.api, features.most_characters
        self.has_buttons = buttons is not None
        self._may_be_silent = features.silent_posts and bool(me.get("is_bot"))

    def render(self, key: str, post: Post) -> list[Json]:
        return drawing.render(key, post, buttons=self.has_buttons, most=self._most)

    def limit(self, action: Action, room: str) -> Limit:
        return _LIMIT

    async def post(self, place: Place, mark: str, page: Json) -> str:
        body = await self._body(place, mark, page)
        return str((await self._create(place, mark, body, silent="silent" in page))["id"])

    async def upload(self, place: Place, mark: str, name: str, content: bytes) -> None:
        stored = await self._api.files.upload_file(place.room, {"files": (name, content)})
        body = {"message": "", "file_ids": [stored["file_infos"][0]["id"]], "props": {MARK: mark}}
        if not (await self._create(place, mark, body)).get("file_ids"):
            raise Refused("Mattermost did not attach the file. Ask an admin whether bots may share files.")

    async def find(self, place: Place, mark: str) -> Found | None:
        try:
            with essential():
                async for rows in self._candidates(place):
                    for row in rows:
                        if row.user_id == self._me["id"] and row.prop(MARK) == mark:
                            return Found(row.id, row.create_at)
        except Refused as error:
            log.warning("Could not look for an earlier copy of a post: %s", error)
        return None

    async def edit(self, place: Place, message: str, mark: str, page: Json) -> None:
        body = await self._body(place, mark, page)
        async with self._changing(message):
            await self._api.posts.patch_post(message, body)

    async def delete(self, room: str, message: str) -> None:
        with suppress(Gone):
            async with self._changing(message):
                await self._api.posts.delete_post(message)

    async def react(self, room: str, message: str, emoji: str) -> str:
        reaction = {"user_id": self._me["id"], "post_id": message, "emoji_name": SHORTCODES[emoji]}
        async with self._changing(message):
            await self._api.reactions.create_reaction(reaction)
        return SHORTCODES[emoji]

    async def unreact(self, room: str, message: str, reaction: str) -> None:
        with suppress(Gone):
            async with self._changing(message):
                await self._api.reactions.delete_reaction(self._me["id"], message, reaction)

    async def _create(self, place: Place, mark: str, body: Json, *, silent: bool = False) -> Json:
        # For 30 s a repeated pending id gets the first post back, which covers a send still in flight.
        pending = f"{self._me['id']}:{place.room}:{mark}"
        body = body | {"channel_id": place.room, "root_id": place.thread or "", "pending_post_id": pending}
        with essential():
            if silent and self._may_be_silent:
                return dict(await self._client.post("/posts", body, params={"silent": "true"}))
            return dict(await self._api.posts.create_post(body))

    async def _body(self, place: Place, mark: str, page: Json) -> Json:
        """Make a post's body with all its props: a patch replaces them, and fetched ones lack seals."""
        users = [await self._people.by_id(user) for user in page["notify"]]
        # Ahead of the text, where no open code fence can swallow them.
        mentions = " ".join(f"@{user['username']}" for user in users if user)
        key = page["props"][drawing.KEY]
        attachments = [self._sealed(place, key, attachment) for attachment in page["props"]["attachments"]]
        return {
            "message": f"{mentions}\n\n{page['message']}".removeprefix("\n\n").removesuffix("\n\n"),
            "props": page["props"] | {MARK: mark, "attachments": attachments},
        }

    def _sealed(self, place: Place, key: str, attachment: Json) -> Json:
        if not (self._buttons and "actions" in attachment):
            return attachment
        seal = self._buttons.integration
        actions = [
            action | {"integration": seal(place, key, action["integration"]["context"]["action"])}
            for action in attachment["actions"]
        ]
        return attachment | {"actions": actions}

    async def _candidates(self, place: Place) -> AsyncIterator[list[Row]]:
        if place.thread:
            with suppress(Refused):
                yield await lists.thread(self._client, place.room, place.thread)
                return
        searched = 0
        roots_only = "false" if place.thread else "true"
        async for page in lists.backwards(self._client, place.room, collapsedThreads=roots_only):
            yield page
            if (searched := searched + len(page)) >= SEARCH_DEPTH:
                return

    @asynccontextmanager
    async def _changing(self, message: str) -> AsyncIterator[None]:
        try:
            with essential():
                yield
        except Gone:
            raise
        except Refused:
            # The server calls a change to a deleted post forbidden. Asking for the post raises `Gone`.
            await self._api.posts.get_post(message)
            raise
