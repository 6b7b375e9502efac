"""Keeps one account's indexes true to its rooms. A room that was never searched has none."""

import asyncio
import logging
from typing import TYPE_CHECKING

from adapters.errors import Refused
from adapters.events import Deleted, Edited, Event
from adapters.interface import Directory
from bot.core.lanes import Lanes
from bot.core.workspace import Workspace
from bot.delivery.sending.budget import Budget
from storage import signals
from storage.chat import Message
from storage.database import Transaction
from storage.fulltext import indexes, messages

if TYPE_CHECKING:
    from bot.engine.search.filling import Room

log = logging.getLogger(__name__)

ROUND_SECONDS = 300
"""How often every index is brought up to date, and its room checked for whether the agent is still in it."""


class Indexer:
    def __init__(self, workspace: Workspace, account: str, directory: Directory) -> None:
        self._workspace, self._store = workspace, workspace.store
        self._account, self._directory, self._budget = account, directory, Budget()
        self._indexes: dict[str, int] = {}
        """By room."""
        name = f"Indexing as {account}"
        self._rooms, self._rounds = Lanes(name, self._tend), Lanes(name, self._go_round)
        self._threads = Lanes(name, self._read_thread)

    async def start(self) -> None:
        self._store.listen(signals.INDEXING.of(self._account), self._rooms.poke)
        async with self._store.reading() as tx:
            found = await indexes.owned_by(tx, self._account)
        self._indexes = {index.name: index.id for index in found}
        if found:
            async with self._store.transaction() as tx:
                await indexes.watch(tx, self._account)
            self._rounds.poke("")

    async def close(self) -> None:
        for lanes in (self._rounds, self._rooms, self._threads):
            await lanes.close()

    async def may_keep(self, event: Event | None) -> bool:
        """Says whether an event may go into an index. It may not once its room has become encrypted."""
        message = event.message if isinstance(event, Edited) else event
        if not (isinstance(message, Message) and message.room in self._indexes):
            return True
        if sealed := await self._room(message.room).is_sealed():
            self._rooms.poke(message.room)
        return not sealed

    async def note(self, event: Event | None, tx: Transaction) -> None:
        """Applies an event to its room's index, in the transaction that holds its receipt."""
        match event.message if isinstance(event, Edited) else event:
            case Message() as message if index := self._indexes.get(message.room):
                agents = self._workspace.identities.agent_ids(message.author.platform)
                await messages.put(tx, index, [message], tx.now, agents)
            case Deleted(room, id) if index := self._indexes.get(room):
                await messages.forget(tx, index, id)
                if await messages.doubt(tx, index, id):  # A platform may delete the replies with no word.
                    self._threads.poke(f"{room} {id}")

    def _room(self, id: str) -> "Room":
        from bot.engine.search.filling import Room

        return Room(self._workspace, self._directory, self._account, id)

    async def _go_round(self, key: str, poked: asyncio.Event) -> None:
        while self._indexes:
            for room in list(self._indexes):
                self._rooms.poke(room)
                await asyncio.sleep(1)
            await asyncio.sleep(ROUND_SECONDS)

    async def _tend(self, id: str, poked: asyncio.Event) -> None:
        async with self._store.reading() as tx:
            if not (index := await indexes.find(tx, self._account, id)):
                return
        from bot.engine.search.filling import fill
        from storage.fulltext.threads import refresh

        self._indexes[id] = index.id  # Before any history is read, so that nothing falls between the two.
        self._rounds.poke("")
        if await self._room(id).why_not_indexed():
            del self._indexes[id]
            return await indexes.drop(self._store, index.id)
        try:
            await fill(self._room(id), index, self._budget)
        except Refused as error:  # The next round tries again.
            log.warning("%s cannot read the history of %s: %s", self._account, id, error)
        await refresh(self._store, index.id)

    async def _read_thread(self, key: str, poked: asyncio.Event) -> None:
        from bot.engine.search.filling import read_again

        room, _, thread = key.partition(" ")
        if index := self._indexes.get(room):
            await read_again(self._room(room), index, thread)
