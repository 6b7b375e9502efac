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
from storage import gateway_questions, signals
from storage.database import StorageError, Store
from storage.retrying import nap

PATIENCE = 30
"""Seconds. A download gets ten times as long."""
_DOWNLOADS = "errands"


@cache
def _codecs(method: str) -> tuple[TypeAdapter[Any], TypeAdapter[Any]]:
    """The codecs for a method's arguments and for its result."""
    *arguments, result = get_type_hints(getattr(Directory, method)).values()
    return TypeAdapter(cast(Any, tuple)[tuple(arguments)]), TypeAdapter(result)


class RemoteDirectory:
    """Stands for an account's `Directory`. A download comes through `data`, on the shared volume."""

    def __init__(self, store: Store, account: str, data: Path) -> None:
        self._store, self._account, self._folder = store, account, data / _DOWNLOADS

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
        """Take the answer or else ask again, which outlasts a change of gateway or a lost connection."""
        with suppress(StorageError):
            async with self._store.transaction() as tx:
                answer = await gateway_questions.take_answer_or_ask(tx, id, self._account, question)
            return answer and json.loads(answer)
        return None


def answering(store: Store, account: str, directory: Directory, data: Path) -> Lanes:
    async def answer(id: str, poked: asyncio.Event) -> None:
        async with store.reading() as tx:
            questions = await gateway_questions.unanswered(tx, id)
        for method, arguments in map(json.loads, questions):
            given, result = _codecs(method)
            try:
                value = await getattr(directory, method)(*given.validate_python(arguments))
                if method == "download":
                    value = await asyncio.to_thread(_leave, data / _DOWNLOADS / id, value)
                said = {"value": result.dump_python(value, mode="json")}
            except PlatformError as error:
                said = {"error": str(error), "final": isinstance(error, Refused)}
            async with store.transaction() as tx:
                abandoned = await gateway_questions.answer(tx, id, json.dumps(said))
            for old in abandoned:
                await asyncio.to_thread((data / _DOWNLOADS / old).unlink, missing_ok=True)

    lanes = Lanes(f"A question for {account}", answer)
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
