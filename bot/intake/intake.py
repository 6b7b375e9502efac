"""Reads an account's inbox, each room in order. An event's effects and its receipt commit together."""

import asyncio
import logging

from adapters.errors import Unavailable
from adapters.events import Click, Deleted, Edited, Event, Unreadable
from adapters.interface import Account, Place
from adapters.markdown import literal
from bot.gateway.host import AccountHost
from bot.gateway.sender import Sender
from bot.intake import changes, controls, messages
from bot.intake.desk import Desk
from bot.lanes import Lanes
from bot.refusals import Refusal
from bot.workspace import Workspace
from storage import inbox
from storage.chat import Json, Message
from storage.database import StorageError

log = logging.getLogger(__name__)

BATCH = 100


class Intake:
    def __init__(self, workspace: Workspace, host: AccountHost, account: Account, sender: Sender) -> None:
        self._workspace, self._host, self._account, self._sender = workspace, host, account, sender
        self._lanes = Lanes(f"Reading as {host.name}", self._work)
        self._rescans = Lanes(f"Reading as {host.name}", lambda key, poked: host.retry_unreadable())

    async def start(self) -> None:
        self._workspace.store.listeners[f"inbox {self._host.name}"] = self._lanes.poke
        self._workspace.store.listeners[f"missed inbox {self._host.name}"] = self._rescans.poke
        await self._host.retry_unreadable()

    async def close(self) -> None:
        await self._rescans.close()
        await self._lanes.close()

    async def _work(self, room: str, poked: asyncio.Event) -> None:
        async with self._workspace.store.reading() as tx:
            rows = await inbox.unread(tx, self._host.name, room, BATCH)
        for key, payload in rows:
            await self._take(key, payload)
        if len(rows) == BATCH:
            poked.set()

    async def _take(self, key: str, payload: Json) -> None:
        desk = Desk(self._workspace, self._host.handle, self._account, self._sender, key)
        retries = self._host.retries
        try:
            await _handle(desk, await self._account.listener.read(payload))
        except (Unavailable, StorageError):
            raise
        except Exception:
            log.exception("%s skipped an event that it could not read", self._host.name)
        if not desk.settled:
            async with desk.settling():
                pass
        if self._host.retries != retries:  # A key came while this row was being set aside.
            async with self._workspace.store.transaction() as tx:
                await inbox.resume(tx, self._host.name)


async def _handle(desk: Desk, event: Event | None) -> None:
    match event:
        case Message():
            try:
                await messages.take(desk, event)
            except Refusal as refusal:
                async with desk.settling() as tx:
                    await desk.tell(tx, Place(event.room, event.root), literal(str(refusal)))
        case Edited():
            await changes.edited(desk, event)
        case Deleted():
            await changes.deleted(desk, event)
        case Click():
            await controls.clicked(desk, event)
        case Unreadable():
            async with desk.settling(for_now=True) as tx:
                if event.author.standing == "member":
                    text = "I cannot decrypt this. If it was for me and no answer comes, send it again."
                    once = f"unreadable {event.room} {event.author.id} {tx.now // 3_600_000}"
                    await desk.tell(tx, Place(event.room, event.thread or event.id), text, once=once)
