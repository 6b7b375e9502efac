"""Fills a room's index from its history, and reads again what may have changed unseen."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from adapters.errors import Refused
from adapters.interface import Directory, Limit, Place
from bot.core.workspace import Workspace
from bot.delivery.sending.budget import Budget, Urgency
from storage.chat import Message
from storage.database import now
from storage.fulltext import indexes, messages, threads
from storage.fulltext.indexes import Index

A_DAY = 24 * 60 * 60 * 1000
AWAITED_FOR = 10_000
"""Milliseconds for which the search that began an index waits for it. After that, filling gives way."""
GIVING_WAY = 0.5
LONGEST_THREAD = 1500


@dataclass(frozen=True, slots=True)
class Room:
    """A room as one account sees it."""

    workspace: Workspace
    directory: Directory
    account: str
    id: str

    @property
    def platform(self) -> str:
        return self.account.partition("/")[0]

    async def why_not_indexed(self) -> str:
        """Says why this room may have no index, or gives "" if it may."""
        try:
            if self.workspace.identities.ids.get(self.account) not in await self.directory.members(self.id):
                return "I am not in it"
            return "it is encrypted, and not under this agent's `reads`" if await self.is_sealed() else ""
        except Refused as error:
            return f"I cannot read it ({error})"

    async def is_sealed(self) -> bool:
        """Says whether it is encrypted, and the config has not chosen to keep its words in the clear."""
        reads = self.workspace.config.agents[self.account.partition("/")[2]].reads
        named = self.id in map(self.workspace.roles.rooms.get, reads)
        return not named and await self.directory.is_encrypted(self.id)


def oldest_kept(workspace: Workspace) -> int:
    days = workspace.config.retention.task_days
    return now() - days * A_DAY if days else 0


async def fill(room: Room, index: Index, budget: Budget) -> None:
    """Reads on from where filling stopped, newest first, to the room's start or the limit of retention."""
    store, cursor, reaches, complete = room.workspace.store, index.cursor, index.reaches, bool(index.complete)
    while not complete:
        asked_at = now()
        page = await room.directory.archive(room.id, cursor)
        await _keep(room, index.id, page.messages, asked_at)
        for thread in page.threads:
            await _wait_for_turn(room, index, budget, page.pace)
            await read_again(room, index.id, thread)
        await threads.refresh(store, index.id)
        reaches = min((message.at for message in page.messages), default=reaches)
        cursor, complete = page.cursor, not page.cursor or (reaches or now()) < oldest_kept(room.workspace)
        async with store.transaction() as tx:
            if not await indexes.hold(tx, index.id):
                return
            await indexes.advance(tx, index.id, cursor, complete, reaches)
        if not complete:
            await _wait_for_turn(room, index, budget, page.pace)


async def read_again(room: Room, index: int, thread: str) -> None:
    """Makes a thread in the index what it is on the platform."""
    asked_at = now()
    try:
        found = await room.directory.history(Place(room.id, thread), None, LONGEST_THREAD)
    except Refused:
        found = []
    await _keep(room, index, found, asked_at)
    async with room.workspace.store.transaction() as tx:
        read_from = found[1].at if len(found) > LONGEST_THREAD else 0
        await messages.forget_unseen(tx, index, thread, asked_at, read_from)


async def _keep(room: Room, index: int, found: Sequence[Message], as_of: int) -> None:
    workspace, oldest = room.workspace, oldest_kept(room.workspace)
    async with workspace.store.transaction() as tx:
        kept = [message for message in found if message.at >= oldest]
        await messages.put(tx, index, kept, as_of, workspace.identities.agent_ids(room.platform))


async def _wait_for_turn(room: Room, index: Index, budget: Budget, pace: Limit) -> None:
    if room.workspace.store.working and now() > index.created_at + AWAITED_FOR:
        await asyncio.sleep(GIVING_WAY)
    while pause := budget.take(pace, Urgency.NEEDED, time.monotonic()):  # noqa: ASYNC110
        await asyncio.sleep(pause)
