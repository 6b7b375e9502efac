"""Answering invitations and following room upgrades, apart from the sync loop: a join can take minutes."""

import asyncio
import json
import logging
from dataclasses import asdict, dataclass
from typing import NoReturn
from urllib.parse import urlencode

from adapters.errors import Refused
from adapters.interface import Host
from adapters.matrix.homeserver import Homeserver, path
from adapters.matrix.rooms import Rooms
from storage.chat import Json
from storage.retrying import Backoff, nap

log = logging.getLogger(__name__)

NOTE = "invitations"


@dataclass(frozen=True, slots=True)
class Invitation:
    sender: str
    welcome: bool
    """From a member. Any other is declined."""
    direct_with: str | None = None


def invite_event(user: str, news: Json) -> Json | None:
    """The event that invites `user`, among the state that comes with an invitation."""
    events = news.get("invite_state", {}).get("events", [])
    # The inviter's server writes the rest of that state, and ours adds the real event last.
    invites = (e for e in events[::-1] if (e.get("type"), e.get("state_key")) == ("m.room.member", user))
    return next(invites, None)


class Invitations:
    def __init__(self, server: Homeserver, rooms: Rooms, host: Host, notes: dict[str, str]) -> None:
        self._server, self._rooms, self._host = server, rooms, host
        noted = json.loads(notes.get(NOTE, "{}"))
        self._waiting = {room: Invitation(**fields) for room, fields in noted.items()}
        self._saving = asyncio.Lock()
        self._added = asyncio.Event()

    async def add(self, invitations: dict[str, Invitation]) -> None:
        """Store invitations until they are answered, since the homeserver mentions each only once."""
        if invitations:
            self._waiting |= invitations
            await self._save()
            self._added.set()

    async def _save(self) -> None:
        async with self._saving:
            note = json.dumps({room: asdict(invitation) for room, invitation in self._waiting.items()})
            await self._host.accept([], {NOTE: note})

    async def answer_forever(self) -> NoReturn:
        pauses = Backoff(most=300)
        while True:
            self._added.clear()
            failure = None
            for room, invitation in list(self._waiting.items()):
                try:
                    await self._settle(room, invitation)
                except Exception as error:  # The homeserver is away, or the database cannot be written.
                    log.warning("Could not answer the invitation to %s yet: %s", room, error)
                    failure = error
            if not self._waiting:
                pauses.reset()
            await nap(self._added, pauses.after(failure) if failure else None)

    async def _settle(self, room: str, invitation: Invitation) -> None:
        try:
            await self._answer(room, invitation)
        except Refused as error:
            log.warning("Could not enter %s; a member can invite the agent again: %s", room, error)
        if self._waiting[room] is invitation:
            del self._waiting[room]
            await self._save()

    async def _answer(self, room: str, invitation: Invitation) -> None:
        sender = invitation.sender
        if not invitation.welcome:
            log.warning("Declining an invitation from %s, who is not in members or [people].", sender)
            await self._server.request("POST", path("rooms", room, "leave"), {})
            return
        if invitation.direct_with:
            await self._rooms.mark_direct(room, invitation.direct_with)
        # From version 12 on, a room's id does not name a server to join it through.
        via = urlencode(dict.fromkeys(("via", "server_name"), sender.partition(":")[2]))
        await self._server.request("POST", f"{path('join', room)}?{via}", {})
