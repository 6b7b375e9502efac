"""Lets one process ask a platform something through the process that holds its gateway.

Only a gateway has an account's connection and keys. The question and its answer are a row.
"""

import asyncio
import inspect
import json
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, cast, get_type_hints

from pydantic import TypeAdapter

from adapters.errors import PlatformError, Refused, Unavailable
from adapters.interface import Directory
from bot.core.lanes import Lanes
from storage import signals
from storage.database import StorageError, Store
from storage.retrying import nap

PATIENCE = 30
"""Seconds. A download gets ten times as long."""
ABANDONED_AFTER = 600_000


@cache
def _codecs(method: str) -> tuple[TypeAdapter[Any], TypeAdapter[Any]]:
    """For a method's arguments, and for its result."""
    *arguments, result = get_type_hints(getattr(Directory, method)).values()
    return TypeAdapter(cast(Any, tuple)[tuple(arguments)]), TypeAdapter(result)


class RemoteDirectory:
    """Stands for an account's `Directory`. A download comes through `folder`, on the shared volume."""

    def __init__(self, store: Store, account: str, folder: Path) -> None:
        self._store, self._account, self._folder = store, account, folder

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        return partial(self._ask, method)

    async def _ask(self, method: str, *arguments: object, **named: object) -> Any:
        id, (given, result) = secrets.token_hex(8), _codecs(method)
        arguments = inspect.signature(getattr(Directory, method)).bind(self, *arguments, **named).args[1:]
        question = json.dumps([method, given.dump_python(arguments, mode="json")])
        answered = asyncio.Event()
        self._store.listen(signals.ANSWER.of(id), lambda key: answered.set())
        try:
            async with asyncio.timeout(PATIENCE * (10 if method == "download" else 1)):
                while not (answer := await self._answer_to(id, question)):
                    await nap(answered, 1)
                    answered.clear()
        except TimeoutError:
            raise Unavailable(f"The gateway for {self._account} did not answer.") from None
        finally:
            self._store.stop_listening(signals.ANSWER.of(id))
        if "error" in answer:
            raise (Refused if answer["final"] else Unavailable)(answer["error"])
        if method == "download":
            return await asyncio.to_thread(_take, self._folder / id)
        return result.validate_python(answer["value"])

    async def _answer_to(self, id: str, question: str) -> Any:
        """Takes the answer or else asks again, which outlasts a change of gateway or a lost connection."""
        with suppress(StorageError):
            async with self._store.transaction() as tx:
                sql = "DELETE FROM errands WHERE id = :id AND answer IS NOT NULL RETURNING answer"
                for row in await tx.run(sql, id=id):
                    return json.loads(row["answer"])
                sql = """INSERT INTO errands VALUES (:workspace, :id, :account, :question, NULL, :now)
                         ON CONFLICT DO NOTHING"""
                await tx.run(sql, id=id, account=self._account, question=question)
                tx.signal(signals.QUESTION.of(self._account), id)
        return None


def answering(store: Store, account: str, directory: Directory, folder: Path) -> Lanes:
    async def answer(id: str, poked: asyncio.Event) -> None:
        async with store.reading() as tx:
            sql = "SELECT question FROM errands WHERE id = :id AND answer IS NULL AND created_at > :since"
            rows = await tx.run(sql, id=id, since=tx.now - ABANDONED_AFTER)
        for method, arguments in (json.loads(row["question"]) for row in rows):
            given, result = _codecs(method)
            try:
                value = await getattr(directory, method)(*given.validate_python(arguments))
                if method == "download":
                    value = await asyncio.to_thread(_leave, folder / id, value)
                said = {"value": result.dump_python(value, mode="json")}
            except PlatformError as error:
                said = {"error": str(error), "final": isinstance(error, Refused)}
            async with store.transaction() as tx:
                await tx.run(
                    "UPDATE errands SET answer = :answer WHERE id = :id", id=id, answer=json.dumps(said)
                )
                tx.signal(signals.ANSWER.of(id), id)
                sql = "DELETE FROM errands WHERE workspace = :workspace AND created_at < :since RETURNING id"
                abandoned = await tx.run(sql, since=tx.now - ABANDONED_AFTER)
            for row in abandoned:
                await asyncio.to_thread((folder / row["id"]).unlink, missing_ok=True)

    lanes = Lanes(f"An errand for {account}", answer)
    store.listen(signals.QUESTION.of(account), lanes.poke)
    return lanes


def _leave(file: Path, content: bytes) -> bytes:
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(content)
    return b""


def _take(file: Path) -> bytes:
    content = file.read_bytes()
    file.unlink()
    return content
