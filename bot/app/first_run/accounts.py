"""Trying an agent's account without listening on it, so that a running bot misses nothing."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pkgutil import resolve_name

from adapters.descriptor import Trial, described
from bot.app.gateway import Gateway
from bot.core.config.errors import ConfigError
from bot.core.workspace import Workspace
from bot.delivery.id_lookup import missing_rooms, rooms_named


async def try_account(scratch: Workspace, platform: str, handle: str) -> str:
    gateway, config = Gateway(scratch, platform, handle), scratch.config

    async def sign_in() -> str:
        async with AsyncExitStack() as stack:
            me = (await gateway.sign_in(stack))[0].me
        return f"signs in as {me.name} ({me.id})"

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
