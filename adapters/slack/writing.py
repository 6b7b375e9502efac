"""Everything the agent sends."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from adapters.errors import Gone, PlatformError, Unavailable
from adapters.interface import Action, Found, Limit, Place
from adapters.posts import SHORTCODES, Post
from adapters.slack import drawing
from adapters.slack.api import TRANSFER_TIMEOUT, Api, Denied, pages, reaching_slack
from adapters.slack.deliveries import Identity, hidden, micros
from adapters.slack.rich_text import rich_text, section, span
from adapters.slack.status import IDLE, STATUSES, NativeStatus
from storage.chat import Json

log = logging.getLogger(__name__)

_PER_MINUTE: dict[Action, int] = {"edit": 50, "delete": 50, "react": 50, "unreact": 20, "upload": 100}
_GONE = {"cant_update_message", "edit_window_closed", "message_not_found"}
_PAGES_SEARCHED = 5


class SlackWriter:
    has_buttons = True
    leaves_tombstones = False
    posts_quietly = False

    def __init__(self, api: Api, me: Identity, agent_app: bool) -> None:
        self._api, self._me, self._agent_app = api, me, agent_app
        self._status = NativeStatus(api)

    def render(self, key: str, post: Post) -> list[Json]:
        drawn = drawing.render(key, post)
        for page in drawn:
            page["code"] = post.code(last=page is drawn[-1])
        if self._agent_app and post.state:
            drawn[-1]["status"] = STATUSES.get(post.state, IDLE)
        return drawn

    def limit(self, action: Action, room: str) -> Limit:
        """An action's bucket. A full burst and a minute's refill stay within Slack's limit a minute."""
        if action == "post":
            return Limit(f"post:{room}", per_second=0.95, burst=3)
        burst = _PER_MINUTE[action] // 5
        return Limit(action, per_second=(_PER_MINUTE[action] - burst - 1) / 60, burst=burst)

    async def post(self, place: Place, mark: str, page: Json) -> str:
        where = {"channel": place.room, "thread_ts": place.thread}
        no_previews = {"unfurl_links": False, "unfurl_media": False}
        answer = await self._api.call("chat.postMessage", **where, **no_previews, **_message(mark, page))
        if place.thread and "message" in answer and "thread_ts" not in answer["message"]:
            # Slack puts a reply to a deleted message in the channel, and calls that a success.
            with suppress(PlatformError):
                await self.delete(place.room, answer["ts"])
            raise Gone("The thread's first message was deleted.")
        if "status" in page:
            await self._status.show(place, answer["ts"], page["status"])
        return str(answer["ts"])

    async def edit(self, place: Place, message: str, mark: str, page: Json) -> None:
        update = partial(self._api.call, "chat.update", channel=place.room, ts=message)
        with _on_a_message():
            try:
                await update(**_message(mark, page))
            except Denied as error:
                if error.code != "block_mismatch":
                    raise
                # A message of nothing but rich text has to keep some, even as it turns into a table.
                await update(**_message(mark, page | {"blocks": [*page["blocks"], rich_text(section([]))]}))
        if "status" in page:
            await self._status.show(place, message, page["status"])

    async def delete(self, room: str, message: str) -> None:
        with _on_a_message(done_if="message_not_found"):
            await self._api.call("chat.delete", channel=room, ts=message)
        await self._status.withdraw(room, message)

    async def react(self, room: str, message: str, emoji: str) -> str:
        with _on_a_message(done_if="already_reacted"):
            await self._api.call("reactions.add", channel=room, timestamp=message, name=SHORTCODES[emoji])
        return SHORTCODES[emoji]

    async def unreact(self, room: str, message: str, reaction: str) -> None:
        with _on_a_message(done_if="no_reaction"):
            await self._api.call("reactions.remove", channel=room, timestamp=message, name=reaction)

    async def upload(self, place: Place, mark: str, name: str, content: bytes) -> None:
        content = content or b"\n"  # Slack takes no empty file.
        slot = await self._api.call("files.getUploadURLExternal", filename=name, length=len(content))
        with reaching_slack():
            sending = self._api.session.post(slot["upload_url"], data=content, timeout=TRANSFER_TIMEOUT)
            async with sending as response:
                if not response.ok:
                    raise Unavailable(f"Slack did not take the file (HTTP {response.status}).")
        # An upload has no metadata, so the mark is the id of its caption's block.
        await self._api.call(
            "files.completeUploadExternal",
            files=[{"id": slot["file_id"], "title": name}],
            channel_id=place.room,
            thread_ts=place.thread,
            blocks=[rich_text(section([span(name)])) | {"block_id": mark}],
        )

    async def find(self, place: Place, mark: str) -> Found | None:
        method = "conversations.replies" if place.thread else "conversations.history"
        search = {"channel": place.room, "ts": place.thread, "include_all_metadata": True, "limit": 200}
        searched = 0
        try:
            async for page in pages(self._api.call, method, **search):
                for message in page["messages"]:
                    if self._me.wrote(message) and mark in _marks(message):
                        return Found(message["ts"], micros(message["ts"]) // 1000)
                # A room comes newest first, but a thread oldest first.
                if (searched := searched + 1) == _PAGES_SEARCHED and not place.thread:
                    break
        except Denied as error:
            log.warning("Could not check %s for an earlier copy of a message: %s", place.room, error)
        return None


def _message(mark: str, page: Json) -> Json:
    metadata = {"event_type": "threadwork_post", "event_payload": {"mark": mark, "code": page["code"]}}
    return {"text": page["text"], "blocks": page["blocks"], "parse": "none", "metadata": metadata}


def _marks(message: Json) -> list[str | None]:
    if message.get("files"):
        return [block.get("block_id") for block in message.get("blocks") or []]
    return [hidden(message).get("mark")]


@contextmanager
def _on_a_message(done_if: str = "") -> Iterator[None]:
    try:
        yield
    except Denied as error:
        if error.code == done_if:
            return
        if error.code in _GONE:
            raise Gone("That message was deleted, or is too old to change.") from None
        raise
