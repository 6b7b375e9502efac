"""Taking turns on one connection. In SQLite, transactions that queue up together share one commit.

A commit waits for the disk, and costs more than all the statements before it. So a transaction that
has others behind it leaves the database's own transaction open for them, and all wait for its end. A
savepoint marks the end of the last whole turn, and each turn begins by going back to it. That undoes
whatever a failed or cancelled one left, and fails if SQLite has dropped the transaction meanwhile.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from storage.database import Connection, Statement

LONGEST_OPEN = 0.005
"""Seconds after which newcomers no longer put a shared commit off."""

_BEGIN = {"sqlite": "BEGIN IMMEDIATE", "postgres": "BEGIN"}
_BACK: "Statement" = "ROLLBACK TO turn", {}
_KEEP: "Statement" = "RELEASE turn", {}
_MARK: "Statement" = "SAVEPOINT turn", {}
_COMMIT: "Statement" = "COMMIT", {}


class GroupCommit:
    """Gives the connection to one `async with` at a time. `undone` is called when a shared commit fails."""

    def __init__(self, connection: "Connection", undone: Callable[[], None]) -> None:
        self.can_share = connection.dialect == "sqlite"
        """In PostgreSQL, several tasks' locks in one transaction could deadlock with another process."""
        self.commit: asyncio.Task[None] | None = None
        """The shared commit, while a transaction is open for it."""
        self._connection, self._undone = connection, undone
        self._lock, self._waiting = asyncio.Lock(), 0

    async def __aenter__(self) -> None:
        self._waiting += 1
        try:
            await self._lock.acquire()
        finally:
            self._waiting -= 1

    async def __aexit__(self, *error: object) -> None:
        self._lock.release()

    def opening(self, *, writing: bool) -> list["Statement"]:
        return [_BACK] if self.commit else [(_BEGIN[self._connection.dialect], {})] if writing else []

    async def end(self, send: Callable[..., Awaitable[object]]) -> asyncio.Task[None] | None:
        """End a turn, whose last statements `send` runs. Returns a commit to wait for, if any."""
        if self.commit:
            await send(_KEEP, _MARK)
        elif self.can_share and self._waiting:
            await send(_MARK)
            self.commit = asyncio.create_task(self._commit_for_all())
        else:
            await send(_COMMIT)
        return self.commit

    async def abandon(self) -> None:
        if not self.commit:
            await self._connection.roll_back()

    async def _commit_for_all(self) -> None:
        due = time.monotonic() + LONGEST_OPEN
        while True:
            async with self:
                if self._waiting and time.monotonic() < due:
                    continue
                self.commit = None
                try:
                    await self._connection.run([_BACK, _COMMIT])
                    return
                except BaseException:
                    self._undone()
                    await self._connection.roll_back()
                    raise
