"""PostgreSQL, for several processes on one database. Only connecting, locking and signals differ."""

import asyncio
import json
import logging
import re
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import lru_cache
from secrets import token_hex
from typing import Literal, NoReturn

import asyncpg

from storage.database import Row, Signal, Statement, StorageError, Store, Transaction
from storage.secrets import Secrets, storable

log = logging.getLogger(__name__)

FROZEN_AFTER = 4
"""Seconds of silence after which the server takes a process's locks away."""
OLDEST = 14
BEAT = 0.5
_CASTS = {int: "::bigint", str: "::text", float: "::float8", list: "::text[]"}
_PARAMETER = re.compile(r"'[^']*'|(?<!:):([a-z_]\w*)")
_FAULTS = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientPrivilegeError,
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
    """Rewrite `:name` as `$n` with a cast, since PostgreSQL would take `:now - 1` for a 32-bit number."""
    numbers = {
        name: f"${n}{_CASTS.get(kind, '')}"
        for n, (name, kind) in enumerate(zip(_names(sql), types, strict=True), 1)
    }
    return _PARAMETER.sub(lambda match: numbers[match[1]] if match[1] else match[0], sql)


def _sendable(value: object) -> object:
    return storable(value) if isinstance(value, str) else int(value) if isinstance(value, bool) else value


def _why(error: Exception) -> str:
    return str(error).partition("\n")[0] or "it did not answer"


@contextmanager
def _used(connection: asyncpg.Connection) -> Iterator[None]:
    """Turn a fault into a `StorageError`, and drop the connection so that the next can find a new primary."""
    try:
        yield
    except _FAULTS as error:
        connection.terminate()
        raise StorageError(f"PostgreSQL cannot be used: {_why(error)}.") from error


class Postgres:
    dialect: Literal["sqlite", "postgres"] = "postgres"

    def __init__(self, url: str, workspace: str) -> None:
        self._url, self._workspace = url, workspace
        self._channel, self._me = f"threadwork_{workspace}", token_hex(4)
        self._connection: asyncpg.Connection | None = None
        self._in_transaction = False

    async def run(self, statements: Sequence[Statement]) -> list[Row]:
        # Connecting again inside a transaction would commit the rest of it alone.
        if not self._connection or (self._connection.is_closed() and not self._in_transaction):
            self._connection = await self._connect()
        rows: list[Row] = []
        with _used(self._connection):
            for sql, values in statements:
                self._in_transaction |= sql == "BEGIN"
                given = [_sendable(values[name]) for name in _names(sql)]
                rows = await self._connection.fetch(_numbered(sql, tuple(map(type, given))), *given)
                self._in_transaction &= sql != "COMMIT"
        return rows

    async def roll_back(self) -> None:
        """Roll back, or failing that hang up, which has the same effect and cannot be cancelled."""
        if not (self._in_transaction and self._connection):
            return
        try:
            with suppress(StorageError), _used(self._connection):
                await self._connection.execute("ROLLBACK", timeout=1)
        except BaseException:
            self._connection.terminate()
            raise
        finally:
            self._in_transaction = False

    def announcing(self, signals: Sequence[Signal]) -> list[Statement]:
        sql = "SELECT pg_notify(:channel, signal) FROM unnest(:signals) AS signal"
        said = [json.dumps([self._me, *signal]) for signal in signals]
        return [(sql, {"channel": self._channel, "signals": said})] if signals else []

    @asynccontextmanager
    async def alone(self, name: str) -> AsyncIterator[Callable[[], bool]]:
        connection, heard_at = await self._connect(idle_session_timeout=f"{FROZEN_AFTER}s"), 0.0

        async def ask(sql: str, *values: str) -> object:
            nonlocal heard_at
            asked_at = time.monotonic()
            with _used(connection):
                answer = await connection.fetchval(sql, *values, timeout=FROZEN_AFTER - 2 * BEAT)
            heard_at = asked_at
            return answer

        async def hold(lost: asyncio.Timeout) -> None:
            try:
                while await ask("SELECT 1"):  # noqa: ASYNC110
                    await asyncio.sleep(BEAT)
            except StorageError:
                lost.reschedule(0)

        def still_held() -> bool:
            return not connection.is_closed() and time.monotonic() - heard_at < FROZEN_AFTER - BEAT

        lost = asyncio.timeout(None)
        try:
            sql = "SELECT pg_try_advisory_lock(hashtextextended($1, 0))"
            while not await ask(sql, f"{self._workspace} {name}"):  # noqa: ASYNC110
                await asyncio.sleep(BEAT)
            async with lost:
                holder = asyncio.create_task(hold(lost))
                try:
                    yield still_held
                finally:
                    holder.cancel()
        except TimeoutError:
            if lost.expired():
                raise StorageError(f"PostgreSQL no longer holds the {name} lock for this process.") from None
            raise
        finally:
            connection.terminate()

    async def listen(self, store: Store, listening: asyncio.Event) -> NoReturn:
        def heard(connection: object, pid: int, channel: str, said: str) -> None:
            sender, topic, key = json.loads(said)
            if sender != self._me:
                store.deliver(topic, key)

        while True:
            try:
                connection = await self._connect()
                try:
                    with _used(connection):
                        await asyncio.wait_for(connection.add_listener(self._channel, heard), 5)
                        listening.set()
                        store.missed_signals()
                        while True:
                            await asyncio.sleep(1)
                            await connection.execute("SELECT 1", timeout=5)
                except StorageError:
                    self.close()  # Or a query to a machine that has vanished would wait out its timeout.
                    raise
                finally:
                    connection.terminate()
            except StorageError as error:
                log.warning("%s Trying again.", error)
                await asyncio.sleep(1)

    def close(self) -> None:
        if self._connection:
            self._connection.terminate()

    async def _connect(self, **settings: str) -> asyncpg.Connection:
        settings |= {
            "application_name": "threadwork",
            "default_transaction_isolation": "read committed",
            "idle_in_transaction_session_timeout": f"{FROZEN_AFTER}s",
        }
        try:
            connection = await asyncpg.connect(
                self._url, timeout=5, command_timeout=120, server_settings=settings, statement_cache_size=512
            )
            # A sum is then a plain number, as in SQLite.
            await connection.set_type_codec("numeric", schema="pg_catalog", encoder=str, decoder=json.loads)
        except (*_FAULTS, ValueError, asyncpg.PostgresError) as error:
            # A parser's complaint could quote the password.
            why = "the address is malformed" if isinstance(error, ValueError) else _why(error)
            fix = "Start it, or correct storage.url."
            raise StorageError(f"PostgreSQL cannot be reached ({why}). {fix}") from None
        return connection


@asynccontextmanager
async def open_store(url: str, secrets: Secrets, workspace: str, *, listen: bool) -> AsyncIterator[Store]:
    connection, listening = Postgres(url, workspace), asyncio.Event()
    store, listener = Store(connection, workspace, secrets), None
    try:
        await store.migrate()
        if listen:
            listener = asyncio.create_task(connection.listen(store, listening))
            with suppress(TimeoutError):  # What is missed until it does listen is looked for then.
                await asyncio.wait_for(listening.wait(), 10)
        yield store
    finally:
        if listener:
            listener.cancel()
        connection.close()


async def check_server(tx: Transaction) -> None:
    """Refuse a server that is too old, or whose user may not create tables."""
    [(version, user, may_create)] = await tx.run(
        "SELECT current_setting('server_version_num')::int / 10000, quote_ident(current_user),"
        " has_schema_privilege(current_schema(), 'CREATE')"
    )
    if version < OLDEST:
        raise StorageError(f"This is PostgreSQL {version}. Upgrade it to {OLDEST} or later.")
    if not may_create:
        grant = f"GRANT CREATE ON SCHEMA public TO {user}"
        raise StorageError(f"{user} may not create tables. As the database's owner, run: {grant}")
