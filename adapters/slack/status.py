"""Slack's own status of a thread, which an agent app shows with a stop button."""

import logging
from typing import NamedTuple

from adapters.errors import PlatformError, Refused
from adapters.interface import Place
from adapters.slack.api import Api
from storage.chat import State

log = logging.getLogger(__name__)

IDLE = "active"
STATUSES: dict[State, str] = {
    "working": "processing",
    "approval": "suspended",
    "question": "suspended",
    "unconfirmed": "suspended",
}
_MOST_THREADS = 2000


class _Shown(NamedTuple):
    status: str
    message: str
    """The one that speaks for the task."""


class NativeStatus:
    """Shows Slack's own status. It never raises, or a message that arrived would be sent again."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._shown: dict[Place, _Shown] = {}

    async def show(self, place: Place, message: str, status: str) -> None:
        thread = Place(place.room, place.thread or message)
        before = self._shown.pop(thread, None)
        if not before or before.status != status:
            where = {"channel_id": thread.room, "thread_ts": thread.thread}
            try:
                await self._api.call("agents.sessions.setStatus", status=status, **where)
            except PlatformError as error:
                log.warning("Could not set Slack's own status. Is this an agent app? %s", error)
                if not isinstance(error, Refused):
                    return  # The next edit tries again.
        self._shown[thread] = _Shown(status, message)
        if len(self._shown) > _MOST_THREADS:
            del self._shown[next(iter(self._shown))]

    async def withdraw(self, room: str, message: str) -> None:
        """Clear the status of a deleted reply, as when a run ends with nothing to say."""
        for thread, shown in list(self._shown.items()):
            if (thread.room, shown.message) == (room, message):
                await self.show(thread, message, IDLE)
