"""Checks a config against the live services. It works on a scratch database, and only reads the real one."""

import asyncio
import errno
import os
import secrets
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

import aiohttp
from aiohttp import web

from adapters.descriptor import Trial, described
from adapters.errors import Refused
from adapters.interface import Directory
from bot.app.first_run.findings import Findings
from bot.app.gateway import Gateway
from bot.core import keys
from bot.core.config.errors import ConfigError, check_network, extra_needed
from bot.core.config.load import Loaded
from bot.core.config.schema import Config, Server, Storage
from bot.core.workspace import Workspace, opened
from bot.delivery.id_lookup import missing_rooms, rooms_named
from bot.engine.agents.resources import Resources
from bot.engine.models.interface import Draft, Heard, ModelError, Prompt
from bot.operations.tools.catalogue import own_tools
from skills.sandbox import sandbox_in_use, sandbox_problem
from storage import notes
from storage.database import Connection, StorageError, Store, is_set_up, missing_migrations
from storage.network.sessions import new_session
from storage.sqlite import Sqlite

Problem = tuple[str, str] | None


async def examine(loaded: Loaded, findings: Findings) -> None:
    check_network()
    config = loaded.config
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        apart = config.model_copy(update={"data_dir": folder, "storage": Storage()})
        scratch = await stack.enter_async_context(opened(replace(loaded, config=apart)))
        await findings.check("data_dir", asyncio.to_thread(_folders, loaded, findings))
        await findings.check("storage", _database(loaded, scratch.store))
        if config.temporal:
            await findings.check("temporal", _temporal(scratch))
        resources = _Examined(loaded, findings)
        async with findings.watching("agents"):
            await resources.start(scratch.store, stack)
        for handle, agent in config.agents.items():
            for platform in agent.platforms:
                await findings.check(f"agents.{handle}.{platform}", _account(scratch, platform, handle))
    for problem in (broken := resources.library.problems()):
        findings.add("FAIL", "skills", problem)
    if not broken:
        findings.add("ok", "skills", f"{len(resources.library.skills())} can be read")
    if sandbox := await asyncio.to_thread(sandbox_in_use):
        findings.add("ok", "shell", f"commands run in a {sandbox.name} sandbox")
    else:
        findings.add("warn", "shell", str(sandbox_problem()))
    await findings.check("server", _reachable(config.server))


class _Examined(Resources):
    """Starts as the bot's does, but tells of every part and goes on past a bad one."""

    def __init__(self, loaded: Loaded, findings: Findings) -> None:
        super().__init__(loaded, own_tools)
        self._findings = findings

    async def _check_model(self, name: str, stored: dict[str, str]) -> Problem:
        async def answers() -> str:
            client = self.roster.client(name, stored)
            if name in stored and not client.own_key:
                fix = f"its own key was stored under another master key; run threadwork keys set {name}"
                raise ConfigError((f"models.{name}", fix))
            problem = await super(_Examined, self)._check_model(name, stored)
            if problem and problem[0] == f"models.{name}.model":  # It is gone or going, and may yet answer.
                self._findings.add("warn", *problem)
            elif problem:
                raise ConfigError(problem)
            try:
                await client.provider.reply(Prompt("Be brief.", [], [Heard(parts=["Say OK."])]), Draft())
            except ModelError as error:
                fix = f"{str(error).rstrip('.')}. Check model and base_url."
                raise ConfigError((f"models.{name}", fix)) from None
            return f"{client.settings.model} answers" + " on the workspace's own key" * client.own_key

        await self._findings.check(f"models.{name}", answers())
        return None

    async def _check_forge(self, name: str) -> Problem:
        await self._findings.check(f"forges.{name}", _passes(super()._check_forge(name), "accepts its token"))
        return None

    async def _start_server(self, name: str) -> Problem:
        if problem := await super()._start_server(name):
            self._findings.add("FAIL", *problem)
        else:
            self._findings.add("ok", f"mcp.{name}", f"offers {len(self.servers[name].tools)} tools")
        return None


async def _passes(check: Awaitable[Problem], good: str = "") -> str:
    if problem := await check:
        raise ConfigError(problem)
    return good


def _folders(loaded: Loaded, findings: Findings) -> str:
    data = loaded.data_dir
    for key, path in ((".env", loaded.folder / ".env"), ("data_dir", data)):
        if path.exists() and path.stat().st_mode & 0o007:
            findings.add("warn", key, f"other users can read it; run chmod go= {path}")
    nearest = next(folder for folder in (data, *data.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ConfigError(("data_dir", f"{nearest} is no folder that this user can write; choose another"))
    return f"{data} can be written"


async def _database(loaded: Loaded, scratch: Store) -> str:
    """Opening it as usual would upgrade it under a running bot. Its model keys are copied to `scratch`."""
    file = loaded.data_dir / "threadwork.db"
    connection: Connection
    async with AsyncExitStack() as stack:
        if url := loaded.config.storage.url:
            with extra_needed("storage.url", "postgres"):
                from storage.postgres import Postgres, check_server
            connection = Postgres(url.get_secret_value(), scratch.workspace)
            stack.callback(connection.close)
        elif not file.exists():
            return "the database will be made at the first start"
        elif not os.access(file, os.R_OK | os.W_OK):
            raise StorageError(f"{file} belongs to another user. Run this as the bot's user.")
        else:
            connection = Sqlite(partial(sqlite3.connect, file), iter_chunk_size=64)
            await stack.enter_async_context(connection)
            connection.row_factory = sqlite3.Row
        async with Store(connection, scratch.workspace, loaded.secrets).reading() as tx:
            if connection.dialect == "postgres":
                await check_server(tx)
            if not await is_set_up(tx):
                return "the database is empty, and will be set up at the first start"
            await missing_migrations(tx)  # It refuses a newer database.
            stored = await keys.stored(tx)
    async with scratch.transaction() as tx:
        await notes.write(tx, "keys", stored)
    return "the database opens"


async def _find_groups(config: Config, platform: str, directory: Directory) -> None:
    """Fail on a group that the platform does not know or will not show, since it would allow nobody."""
    for name, group in config.groups.items():
        try:
            if reference := getattr(group, platform, None):
                await directory.group(reference)
        except Refused as error:
            raise ConfigError((f"groups.{name}.{platform}", str(error))) from None


async def _account(scratch: Workspace, platform: str, handle: str) -> str:
    """Try an agent's account without listening on it, so that a running bot misses nothing."""
    gateway, config = Gateway(scratch, platform, handle), scratch.config

    async def sign_in() -> str:
        async with AsyncExitStack() as stack:
            account = (await gateway.sign_in(stack))[0]
            await _find_groups(config, platform, account.directory)
        return f"signs in as {account.me.name} ({account.me.id})"

    async def find_rooms(find: Callable[[str], Awaitable[str | None]]) -> None:
        for _, entry in rooms_named(scratch.config, platform, handle):
            if room := await find(entry.partition(":")[2]):
                await scratch.identities.learn({f"room {entry}": room})

    trial = Trial(config.server.public_url, config.references(platform), sign_in, find_rooms)
    check = described(platform).check
    signed_in: str = await (resolve_name(check)(gateway.settings(), trial) if check else sign_in())
    if missing := missing_rooms(scratch.config, scratch.identities.ids, platform, handle):
        raise ConfigError(*missing)
    return signed_in


async def _temporal(scratch: Workspace) -> str:
    with extra_needed("temporal", "temporal"):
        from bot.engine.run.temporal import Temporal
    await Temporal.connect(scratch)
    return "answers, and has the namespace"


async def _reachable(server: Server) -> str:
    """Asks for `/healthz` at the public address. If no bot is there to answer, this stands in for it."""
    expected = secrets.token_hex(8)

    async def answer(request: web.BaseRequest) -> web.Response:
        return web.Response(text=expected, status=503)

    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        host, _, port = server.listen.rpartition(":")
        try:
            await web.TCPSite(runner, host.strip("[]"), int(port)).start()
            state = f"{server.listen} is free"
        except OSError as error:
            status, expected = await _health(server.model_copy(update={"public_url": None}).address)
            if error.errno != errno.EADDRINUSE or not (expected == "ok\n" or status == 503):
                fix = f"{error.strerror}; free it, or choose another"
                raise ConfigError(("server.listen", fix)) from None
            state = f"a bot runs on {server.listen}, and says: {' '.join(expected.split())}"
        if server.public_url and (await _health(server.public_url))[1] != expected:
            fix = f"it does not lead to {server.listen} from here; check DNS, TLS and the proxy's forwarding"
            raise ConfigError(("server.public_url", fix))
    finally:
        await runner.cleanup()
    return f"{state}; {server.public_url} leads to it" if server.public_url else state


async def _health(address: str) -> tuple[int, str]:
    try:
        async with (
            new_session(timeout=aiohttp.ClientTimeout(10)) as session,
            session.get(f"{address}/healthz", allow_redirects=False) as response,
        ):
            return response.status, (await response.content.read(2000)).decode(errors="replace")
    except (aiohttp.ClientError, TimeoutError):
        return 0, ""
