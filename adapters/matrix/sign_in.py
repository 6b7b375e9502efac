"""Signing in as one device, with keys that match those the homeserver hands out for it."""

import asyncio
import json
import logging
import secrets
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from nio import Api

from adapters.errors import BadSetting, Refused
from adapters.files import write_secret
from adapters.matrix.cross_signing import cross_sign
from adapters.matrix.homeserver import Homeserver, path
from adapters.matrix.keys import Keys
from adapters.matrix.settings import Settings
from storage.chat import Json

log = logging.getLogger(__name__)


class _Secrets:
    """The token from a password sign-in, and the seeds of the cross-signing keys."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "secrets.json"
        self.values: dict[str, str] = json.loads(self._file.read_text()) if self._file.exists() else {}
        if not self.values:
            seeds = {name: b64encode(secrets.token_bytes(32)).decode() for name in ("master", "self_signing")}
            self.save(**seeds)

    def save(self, **values: str) -> None:
        self.values |= values
        write_secret(self._file, json.dumps(self.values).encode())


@asynccontextmanager
async def sign_in(server: Homeserver, settings: Settings, folder: Path) -> AsyncIterator[Keys]:
    folder /= quote(server.user, safe="")
    kept = await asyncio.to_thread(_Secrets, folder)
    async with AsyncExitStack() as stack:

        async def current_keys() -> Keys:
            keys = await Keys.load(server, folder, await _device(server, settings, kept))
            stack.push_async_callback(keys.close)
            return keys

        keys = await current_keys()
        published = await server.call(Api.keys_query, [server.user])
        if _fingerprint(published, server.user, keys.device) not in (None, keys.fingerprint):
            # Clients never trust new keys under a device id that they already know.
            if settings.password:
                log.warning("The keys of %s were lost, so it signs in as a new device.", server.user)
                await server.request("POST", path("logout"), {})
                keys = await current_keys()
            else:
                log.warning(
                    "The keys that go with the access_token of %s are not here, so it has made new ones. "
                    "If it cannot read encrypted rooms, give it a new token or its password.",
                    server.user,
                )
        if _fingerprint(published, server.user, keys.device) != keys.fingerprint:
            await keys.publish()
            published = await server.call(Api.keys_query, [server.user])
        try:
            await cross_sign(server, keys.device, published, kept.values)
        except Refused as error:
            log.warning(
                "Device %s of %s is not cross-signed, because %s. Some clients will not encrypt for it until "
                "you verify it from another of the account's sessions. Its fingerprint is %s",
                *(keys.device, server.user, error, keys.fingerprint),
            )
        yield keys


def _fingerprint(published: Json, user: str, device: str) -> str | None:
    keys: dict[str, str] = published["device_keys"].get(user, {}).get(device, {}).get("keys", {})
    return keys.get(f"ed25519:{device}")


async def _device(server: Homeserver, settings: Settings, kept: _Secrets) -> str:
    """Give `server` a token that works, and return the id of its device."""
    if settings.password:
        server.signed_out = BadSetting("password", "the agent was signed out; restart it to sign in again")
        if token := kept.values.get("token"):
            server.token = token
            with suppress(BadSetting):
                return await own_device(server)
    await get_token(server, settings)
    if settings.password:
        await asyncio.to_thread(kept.save, token=server.token)
    return await own_device(server)


async def get_token(server: Homeserver, settings: Settings) -> None:
    """Give `server` the token in the settings, or sign in with their password as a new device."""
    server.token = settings.access_token.get_secret_value() if settings.access_token else ""
    if not (server.token.isascii() and server.token.isprintable()):
        raise server.signed_out
    if settings.password:
        login = Api.login(server.user, settings.password.get_secret_value(), "Threadwork")
        try:
            server.token = (await server.request(*login))["access_token"]
        except Refused as error:
            raise BadSetting("password", f"check the password and user_id; {error}") from error


async def own_device(server: Homeserver) -> str:
    """The id of the token's device, provided that it is the agent's."""
    try:
        who = await server.call(Api.whoami)
    except Refused as error:
        raise BadSetting("homeserver", f"check the address; {error}") from error
    if who["user_id"] != server.user:
        fix = f'it signed in as another account; write "{who["user_id"]}" if that is right'
        raise BadSetting("user_id", fix)
    if not who.get("device_id"):
        raise BadSetting("access_token", "this token has no device to encrypt with; make one by signing in")
    return str(who["device_id"])
