"""Calls operations: on the bot's own database as the operator, or with `--url` over HTTP."""

import os
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast
from urllib.parse import quote

from cyclopts import Parameter
from pydantic import TypeAdapter

from bot.core.refusals import Forbidden, Invalid, Refusal
from bot.core.workspace import opened
from bot.operations.caller import Caller, Done
from bot.operations.operation import Operation, P, R
from bot.surfaces.cli.common import DEFAULT_CONFIG, ConfigPath, configured, explained
from bot.surfaces.cli.printing import remark, say
from gate.roles import OPERATOR
from storage.chat import Json

if TYPE_CHECKING:
    import httpx2

Token = Annotated[str | None, Parameter(env_var="THREADWORK_TOKEN", help="Your personal token there.")]


@Parameter(name="*", group="Which bot")
@dataclass(frozen=True)
class Where:
    config: ConfigPath = DEFAULT_CONFIG
    url: Annotated[str | None, Parameter(env_var="THREADWORK_URL", help="A remote bot's address.")] = None
    token: Token = None


HERE = Where()


@dataclass(frozen=True)
class Client:
    through: "Caller | httpx2.AsyncClient"

    async def __call__(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        arguments = dict([*operation.signature.bind(None, *args, **kwargs).arguments.items()][1:])
        if isinstance(self.through, Caller):
            return await operation.run(self.through, arguments)
        return cast(R, await _request(self.through, operation, arguments))

    def warn_if_down(self) -> None:
        try:
            if isinstance(self.through, Caller) and not self.through.workspace.config.storage.url:
                os.close(os.open(self.through.workspace.paths.data / "signals", os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            remark("The bot is not running. The task goes on once `threadwork run` does.")


@asynccontextmanager
async def as_operator(config: Path) -> AsyncIterator[Caller]:
    with configured(config) as loaded:
        async with opened(loaded) as workspace:
            yield Caller(workspace, OPERATOR, "cli")


@asynccontextmanager
async def connected(where: Where) -> AsyncIterator[Client]:
    with explained(where.config):
        reach = _http(where.url, (where.token or "").strip()) if where.url else as_operator(where.config)
        async with reach as through:
            yield Client(through)


async def ask(where: Where, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    async with connected(where) as bot:
        return await bot(operation, *args, **kwargs)


async def do(where: Where, operation: Operation[P, Done], /, *args: P.args, **kwargs: P.kwargs) -> None:
    say((await ask(where, operation, *args, **kwargs)).message)


def typed(read: Callable[[], R]) -> R:
    """Under asyncio, Ctrl-C only cancels the command, which a blocking read would not notice."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return read()
    except EOFError:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, before)


def piped() -> str:
    """What is on stdin, unless that is a terminal."""
    if not sys.stdin or sys.stdin.isatty():
        return ""
    return typed(sys.stdin.buffer.read).decode(errors="replace").strip()


def _http(url: str, token: str) -> "httpx2.AsyncClient":
    import httpx2

    from storage.network import environment
    from storage.network.transport import RoutedTransport
    from storage.settings import Address

    if not (token and token.isascii() and token.isprintable()):
        raise Invalid("--url needs a personal token. Put it in THREADWORK_TOKEN.")
    try:
        address = TypeAdapter(Address).validate_python(url)
    except ValueError:
        raise Invalid("--url needs a full address that starts with https:// or http://.") from None
    try:
        environment.check()
    except environment.BadVariable as error:
        raise Invalid(f"{error}.") from None
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.AsyncClient(base_url=address, headers=headers, timeout=60, transport=RoutedTransport())


async def _request(http: "httpx2.AsyncClient", operation: Operation[..., Any], arguments: Json) -> object:
    import httpx2

    if not operation.path:
        raise Refusal("This works only on the bot's own host. Run it there, without --url.")
    operation.checked(arguments)
    in_path = {name: str(value) for name, value in arguments.items() if f"{{{name}}}" in operation.path}
    if empty := [name for name, value in in_path.items() if not value.strip(".")]:
        raise Invalid(f"Name the {empty[0]}.")
    rest = {name: value for name, value in arguments.items() if name not in in_path and value is not None}
    try:
        response = await http.request(
            operation.method,
            operation.path.format(**{name: quote(value, safe="") for name, value in in_path.items()}),
            json=rest if operation.has_body else None,
            params=None if operation.has_body else rest,
        )
    except httpx2.HTTPError as error:
        raise Refusal(f"No answer from {http.base_url}: {str(error) or 'it timed out'}.") from None
    try:
        if response.is_success:
            kind = operation.signature.return_annotation
            return response.content if kind is bytes else TypeAdapter(kind).validate_json(response.content)
        raise (Forbidden if response.status_code == 403 else Refusal)(response.json()["error"])
    except (ValueError, LookupError, TypeError):
        answered = f"{http.base_url} answered {response.status_code}"
        raise Refusal(f"{answered}, and not as Threadwork does. Check --url.") from None
