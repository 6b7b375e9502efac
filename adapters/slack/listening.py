"""Listening to Slack, whichever way its events arrive, and what a stored one means."""

import logging
from functools import partial
from typing import NoReturn

from adapters.events import Click, Deleted, Edited, Event, seen_late
from adapters.slack import content
from adapters.slack.api import Api
from adapters.slack.directory import SlackDirectory
from adapters.slack.http_events import HttpEvents
from adapters.slack.people import People
from adapters.slack.socket_mode import SocketMode
from storage.chat import Json

log = logging.getLogger(__name__)


class SlackListener:
    def __init__(
        self, api: Api, source: SocketMode | HttpEvents, people: People, directory: SlackDirectory
    ) -> None:
        self._source, self._people, self._directory = source, people, directory
        self.problem: str | None = "Connecting to Slack."
        self._problems: dict[str, str | None] = {"events": self.problem}
        api.report = partial(self._report, "token")

    async def listen(self) -> NoReturn:
        await self._source.run(partial(self._report, "events"))

    async def read(self, payload: Json) -> Event | None:
        try:
            return await self._meaning(payload)
        except content.MALFORMED as error:
            log.warning("Skipped a malformed Slack event: %r", error)
            return None

    def _report(self, part: str, problem: str | None) -> None:
        self._problems[part] = problem
        self.problem = next(filter(None, self._problems.values()), None)

    async def _meaning(self, payload: Json) -> Event:
        room = payload["room"]
        match payload["kind"]:
            case "said":
                message = await self._directory.message(room, payload["message"])
                return seen_late(message) if "edited" in payload["message"] else message
            case "edited":
                message = await self._directory.message(room, payload["message"])
                before = content.mentions(content.body(payload["previous"]))
                return Edited(message, tuple(user for user in message.mentions if user not in before))
            case "deleted":
                return Deleted(room, payload["ts"])
        person = await self._people.afresh(payload["user"])
        form = payload.get("form", {})
        return Click(room, payload["thread"], payload["key"], person, payload["control"], **form)
