"""Reads an account's inbox, each room in order. An event's effects and its receipt commit together."""

import asyncio
import logging

from adapters.errors import PlatformError, Unavailable
from adapters.events import Click, Deleted, Edited, Event, Unreadable
from adapters.interface import Account, Place
from adapters.markdown import literal
from bot.gateway.host import AccountHost
from bot.gateway.names import Names
from bot.gateway.sender import Sender
from bot.intake import changes, controls, messages
from bot.intake.desk import Desk
from bot.intake.replays import Replays
from bot.lanes import Lanes
from bot.refusals import Refusal
from bot.view.words import BROKEN
from bot.workspace import Workspace
from storage import inbox, tasks
from storage.chat import Json, Message
from storage.database import StorageError

log = logging.getLogger(__name__)

BATCH = 100


class Intake:
    def __init__(
        self, workspace: Workspace, host: AccountHost, account: Account, sender: Sender, names: Names
    ) -> None:
        self._names = names
        self._workspace, self._host, self._account, self._sender = workspace, host, account, sender
        self._lanes = Lanes(f"Reading as {host.name}", self._work)
        self._rescans = Lanes(f"Reading as {host.name}", lambda key, poked: self._rescan())
        self._replays = Replays(workspace.store, host.name)

    @property
    def problem(self) -> str | None:
        restoring = "catching up after a restore" if self._replays.expected else None
        return self._account.listener.problem or restoring

    async def start(self) -> None:
        await self._replays.load()
        self._workspace.store.listeners[f"missed inbox {self._host.name}"] = self._rescans.poke
        if self._replays.expected:
            self._rescans.poke("")
        else:
            await self._rescan()

    async def _rescan(self) -> None:
        if self._replays.expected:
            while self._account.listener.problem:  # noqa: ASYNC110 - a listener announces nothing.
                await asyncio.sleep(0.02)
            await self._replays.mark()
        self._workspace.store.listeners[f"inbox {self._host.name}"] = self._lanes.poke
        await self._host.retry_unreadable()

    async def close(self) -> None:
        await self._rescans.close()
        await self._lanes.close()

    async def _work(self, room: str, poked: asyncio.Event) -> None:
        async with self._workspace.store.reading(on_disk=False) as tx:
            rows = await inbox.unread(tx, self._host.name, room, BATCH)
        for key, payload in rows:
            await self._take(key, payload)
        if len(rows) == BATCH:
            poked.set()

    async def _take(self, key: str, payload: Json) -> None:
        desk = Desk(self._workspace, self._host.handle, self._account, self._sender, key)
        retries = self._host.retries
        event = None
        try:
            event = await self._account.listener.read(payload)
            if isinstance(event, Message):
                await self._names.before_reading(event.room)
            if not await self._replays.absorbs(desk, payload, event):
                await _handle(desk, event)
        except (Unavailable, StorageError):
            raise
        except Refusal as refusal:
            await _answer(desk, event, str(refusal))
        except Exception as error:
            log.exception("%s skipped an event that it could not read", self._host.name)
            if not desk.settled and await _is_for_me(desk, event):
                why = error if isinstance(error, PlatformError) else BROKEN
                await _answer(desk, event, f"I could not take that in, so please try again. {why}")
        if not desk.settled:
            async with desk.settling():
                pass
        if self._host.retries != retries:  # A key came while this row was being set aside.
            async with self._workspace.store.transaction() as tx:
                await inbox.resume(tx, self._host.name)


async def _is_for_me(desk: Desk, event: Event | None) -> bool:
    match event:
        case Click():
            return True
        case Edited():
            return event.message.author.standing == "member" and desk.account.me.id in event.added
        case Message() if event.author.standing == "member":
            async with desk.workspace.store.reading() as tx:
                task = await tasks.in_thread(tx, desk.platform, event.room, event.root)
            mine = task is not None and task.agent == desk.handle
            return mine or event.direct or desk.account.me.id in event.mentions
    return False


async def _answer(desk: Desk, event: Event | None, text: str) -> None:
    cause = event.message if isinstance(event, Edited) else event
    if isinstance(cause, Message | Click):
        async with desk.settling() as tx:
            place = Place(cause.room, cause.root if isinstance(cause, Message) else cause.thread)
            await desk.tell(tx, place, literal(text))


async def _handle(desk: Desk, event: Event | None) -> None:
    match event:
        case Message():
            await messages.take(desk, event)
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
