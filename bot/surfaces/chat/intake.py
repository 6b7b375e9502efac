"""Reads an account's inbox, each room in order. An event's effects and its receipt commit together."""

import asyncio
import logging
from functools import partial

from adapters.errors import PlatformError, Unavailable
from adapters.events import Click, Deleted, Edited, Event, Unreadable
from adapters.interface import Account, Place
from adapters.markdown import literal
from bot.core import groups
from bot.core.lanes import Lanes
from bot.core.refusals import Refusal
from bot.core.words import BROKEN
from bot.core.workspace import Workspace
from bot.delivery.host import AccountHost
from bot.delivery.id_lookup import IdLookup
from bot.delivery.sending.sender import Sender
from bot.surfaces.chat import changes, controls, messages
from bot.surfaces.chat.incoming import Incoming
from bot.surfaces.chat.indexing import Indexer
from bot.surfaces.chat.replays import Replays
from storage import inbox, signals, tasks
from storage.chat import Json, Message
from storage.database import StorageError

log = logging.getLogger(__name__)

BATCH = 100


class Intake:
    def __init__(
        self, workspace: Workspace, host: AccountHost, account: Account, sender: Sender, names: IdLookup
    ) -> None:
        self._names = names
        self._workspace, self._host, self._account, self._sender = workspace, host, account, sender
        self._lanes = Lanes(f"Reading as {host.name}", self._work)
        self._rescans = Lanes(f"Reading as {host.name}", lambda key, poked: self._rescan())
        self._replays = Replays(workspace.store, host.name)
        self._indexer = Indexer(workspace, host.name, account.directory)

    @property
    def problem(self) -> str | None:
        restoring = "catching up after a restore" if self._replays.expected else None
        return self._account.listener.problem or restoring

    async def start(self) -> None:
        await self._replays.load()
        await self._indexer.start()
        if self._replays.expected:
            self._rescans.poke("")
        else:
            await self._rescan()

    async def _rescan(self) -> None:
        if self._replays.expected:
            while self._account.listener.problem:  # noqa: ASYNC110 - a listener announces nothing.
                await asyncio.sleep(0.02)
            await self._replays.mark()
        topic = signals.INBOX.of(self._host.name)
        self._workspace.store.listen(topic, self._lanes.poke, if_missed=self._rescans.poke)
        await self._host.retry_unreadable()

    async def close(self) -> None:
        await self._rescans.close()
        await self._lanes.close()
        await self._indexer.close()

    async def _work(self, room: str, poked: asyncio.Event) -> None:
        async with self._workspace.store.reading(on_disk=False) as tx:
            rows = await inbox.unread(tx, self._host.name, room, BATCH)
        for key, payload in rows:
            await self._take(key, payload)
        if len(rows) == BATCH:
            poked.set()

    async def _take(self, key: str, payload: Json) -> None:
        incoming = Incoming(self._workspace, self._host.handle, self._account, self._sender, key)
        retries = self._host.retries
        event = None
        try:
            event = await self._account.listener.read(payload)
            if isinstance(event, Message):
                await self._names.before_reading(event.room)
            if await self._indexer.may_keep(event):
                incoming.also = partial(self._indexer.note, event)
            if isinstance(event, Message | Edited):
                await groups.admit(self._workspace)
            if not await self._replays.absorbs(incoming, payload, event):
                await _handle(incoming, event)
        except (Unavailable, StorageError):
            raise
        except Refusal as refusal:
            if not incoming.settled:  # A refused decision has been answered along with its audit entry.
                await _answer(incoming, event, str(refusal))
        except Exception as error:
            log.exception("%s skipped an event that it could not read", self._host.name)
            if not incoming.settled and await _is_for_me(incoming, event):
                why = error if isinstance(error, PlatformError) else BROKEN
                await _answer(incoming, event, f"I could not take that in, so please try again. {why}")
        if not incoming.settled:
            async with incoming.settling():
                pass
        if self._host.retries != retries:  # A key came while this row was being set aside.
            async with self._workspace.store.transaction() as tx:
                await inbox.resume(tx, self._host.name)


async def _is_for_me(incoming: Incoming, event: Event | None) -> bool:
    match event:
        case Click():
            return True
        case Edited():
            return event.message.author.standing == "member" and incoming.account.me.id in event.added
        case Message() if event.author.standing == "member":
            async with incoming.workspace.store.reading() as tx:
                task = await tasks.in_thread(tx, incoming.platform, event.room, event.root)
            mine = task is not None and task.agent == incoming.handle
            return mine or event.direct or incoming.account.me.id in event.mentions
    return False


async def _answer(incoming: Incoming, event: Event | None, text: str) -> None:
    cause = event.message if isinstance(event, Edited) else event
    if isinstance(cause, Message | Click):
        async with incoming.settling() as tx:
            place = Place(cause.room, cause.root if isinstance(cause, Message) else cause.thread)
            await incoming.tell(tx, place, literal(text))


async def _handle(incoming: Incoming, event: Event | None) -> None:
    match event:
        case Message():
            await messages.take(incoming, event)
        case Edited():
            await changes.edited(incoming, event)
        case Deleted():
            await changes.deleted(incoming, event)
        case Click():
            await controls.clicked(incoming, event)
        case Unreadable():
            async with incoming.settling(for_now=True) as tx:
                if event.author.standing == "member":
                    text = "I cannot decrypt this. If it was for me and no answer comes, send it again."
                    once = f"unreadable {event.room} {event.author.id} {tx.now // 3_600_000}"
                    await incoming.tell(tx, Place(event.room, event.thread or event.id), text, once=once)
