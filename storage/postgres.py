"""PostgreSQL, for several processes on one database. Only connecting, locking and signals differ."""

import asyncio
import json
import logging
import re
import secrets as random
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import lru_cache
from typing import Literal, NoReturn

import asyncpg

from storage.database import Row, Signal, Statement, StorageError, Store
from storage.secrets import Secrets

log = logging.getLogger(__name__)

FROZEN_AFTER = 4
"""Seconds of silence after which the server takes a process's locks away."""
BEAT = 0.5
_CASTS = {int: "::bigint", str: "::text", float: "::float8"}
_PARAMETER = re.compile(r"'[^']*'|(?<!:):([a-z_]\w*)")
_FAULTS = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.InvalidTransactionStateError,
    asyncpg.IdleSessionTimeoutError,
)


@lru_cache(maxsize=1024)
def _names(sql: str) -> list[str]:
    return list(dict.fromkeys(filter(None, _PARAMETER.findall(sql))))


@lru_cache(maxsize=2048)
def _numbered(sql: str, types: tuple[type, ...]) -> str:
    """`:name` as `$n`, cast, since PostgreSQL would take `:now - 1` for a 32-bit number."""
    numbers = {
        name: f"${n}{_CASTS.get(kind, '')}"
        for n, (name, kind) in enumerate(zip(_names(sql), types, strict=True), 1)
    }
    return _PARAMETER.sub(lambda match: numbers[match[1]] if match[1] else match[0], sql)


@contextmanager
def _faults_named() -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise StorageError(f"PostgreSQL cannot be used: {str(error) or type(error).__name__}.") from error


class Postgres:
    dialect: Literal["sqlite", "postgres"] = "postgres"

    def __init__(self, url: str, workspace: str) -> None:
        self._url, self._workspace = url, workspace
        self._channel, self._me = f"threadwork_{workspace}", random.token_hex(4)
        self._connection: asyncpg.Connection | None = None
        self._in_transaction = False

    async def run(self, statements: Sequence[Statement]) -> list[Row]:
        rows: list[Row] = []
        with _faults_named():
            # Connecting again inside a transaction would commit the rest of it alone.
            if not self._connection or (self._connection.is_closed() and not self._in_transaction):
                self._connection = await self._connect()
            for sql, values in statements:
                self._in_transaction |= sql == "BEGIN"
                given = [
                    v.replace("\0", "\ufffd") if isinstance(v := values[n], str) else v for n in _names(sql)
                ]
                given = [int(value) if isinstance(value, bool) else value for value in given]
                rows = await self._connection.fetch(_numbered(sql, tuple(map(type, given))), *given)
                self._in_transaction &= sql != "COMMIT"
        return rows

    async def roll_back(self) -> None:
        """By hanging up, which works whatever state the connection was left in, and cannot be cancelled."""
        if self._in_transaction and self._connection:
            self._connection.terminate()
        self._in_transaction = False

    def announcing(self, signals: Sequence[Signal]) -> list[Statement]:
        batches = (json.dumps([self._me, signals[at : at + 10]]) for at in range(0, len(signals), 10))
        return [
            ("SELECT pg_notify(:channel, :said)", {"channel": self._channel, "said": said})
            for said in batches
        ]

    @asynccontextmanager
    async def alone(self, name: str) -> AsyncIterator[Callable[[], bool]]:
        heard_at = 0.0

        async def hold(lost: asyncio.Timeout) -> None:
            nonlocal heard_at
            try:
                with _faults_named():
                    while True:
                        await asyncio.sleep(BEAT)
                        asked_at = time.monotonic()
                        await connection.execute("SELECT 1", timeout=FROZEN_AFTER - 2 * BEAT)
                        heard_at = asked_at
            except StorageError:
                heard_at = 0
                lost.reschedule(0)

        with _faults_named():
            connection = await self._connect(idle_session_timeout=f"{FROZEN_AFTER}s")
        try:
            with _faults_named():
                sql = "SELECT pg_try_advisory_lock(hashtextextended($1, 0))"
                while not await connection.fetchval(sql, f"{self._workspace} {name}"):  # noqa: ASYNC110
                    await asyncio.sleep(BEAT)
            heard_at = time.monotonic()
            async with asyncio.timeout(None) as lost:
                holder = asyncio.create_task(hold(lost))
                try:
                    yield lambda: time.monotonic() - heard_at < FROZEN_AFTER - BEAT
                finally:
                    holder.cancel()
        except TimeoutError:
            raise StorageError(f"The lock on {name} was lost.") from None
        finally:
            connection.terminate()

    async def listen(self, store: Store, listening: asyncio.Event) -> NoReturn:
        def heard(connection: object, pid: int, channel: str, said: str) -> None:
            sender, signals = json.loads(said)
            for topic, key in signals if sender != self._me else ():
                store.deliver(topic, key)

        while True:
            try:
                with _faults_named():
                    connection = await self._connect()
                    try:
                        await connection.add_listener(self._channel, heard)
                        listening.set()
                        store.missed_signals()
                        while True:
                            await asyncio.sleep(2)
                            await connection.execute("SELECT 1", timeout=5)
                    finally:
                        connection.terminate()
            except StorageError as error:
                log.warning("%s Trying again.", error)
                await asyncio.sleep(1)

    def close(self) -> None:
        if self._connection:
            self._connection.terminate()

    async def _connect(self, **settings: str) -> asyncpg.Connection:
        settings["idle_in_transaction_session_timeout"] = f"{FROZEN_AFTER}s"
        try:
            return await asyncpg.connect(
                self._url, timeout=5, command_timeout=120, server_settings=settings, statement_cache_size=512
            )
        except (OSError, ValueError, asyncpg.PostgresError) as error:
            why = str(error).partition("\n")[0] or "it did not answer"
            raise StorageError(
                f"PostgreSQL cannot be reached ({why}). Start it, or correct storage.url."
            ) from error


@asynccontextmanager
async def open_store(url: str, secrets: Secrets, workspace: str, *, listen: bool) -> AsyncIterator[Store]:
    connection, listening = Postgres(url, workspace), asyncio.Event()
    store, listener = Store(connection, workspace, secrets), None
    try:
        await store.migrate()
        if listen:
            listener = asyncio.create_task(connection.listen(store, listening))
            await listening.wait()
        yield store
    finally:
        if listener:
            listener.cancel()
        connection.close()
