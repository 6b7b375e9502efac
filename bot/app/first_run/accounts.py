"""Trying an agent's account without listening on it, so that a running bot misses nothing."""

from contextlib import AsyncExitStack

from adapters.errors import BadSetting, Gone, Refused
from bot.app.gateway import Gateway
from bot.core.config.errors import ConfigError
from bot.core.workspace import Workspace
from bot.delivery.id_lookup import missing_rooms, rooms_named
from storage.network.sessions import new_session


async def try_account(scratch: Workspace, platform: str, handle: str) -> str:
    signed_in = await (
        _matrix(scratch, handle) if platform == "matrix" else _sign_in(scratch, platform, handle)
    )
    if missing := missing_rooms(scratch, platform, handle):
        raise ConfigError(*missing)
    return signed_in


async def _sign_in(scratch: Workspace, platform: str, handle: str) -> str:
    slack = scratch.config.agents[handle].slack
    if platform == "slack" and slack and not (slack.app_token or scratch.config.server.public_url):
        raise ConfigError(("server.public_url", "Slack sends its events there; set it, or add an app_token"))
    async with AsyncExitStack() as stack:
        me = (await Gateway(scratch, platform, handle).sign_in(stack))[0].me
    return f"signs in as {me.name} ({me.id})"


async def _matrix(scratch: Workspace, handle: str) -> str:
    """The adapter's own sign-in would publish new encryption keys in place of the bot's."""
    from adapters.matrix.homeserver import Homeserver, path
    from adapters.matrix.rooms import Rooms

    settings, people = scratch.config.agents[handle].matrix, scratch.config.references("matrix")
    assert settings
    if not (settings.members or people):
        raise BadSetting("members", 'nobody may instruct it; add members = ["@*:example.org"], or [people]')
    async with new_session() as session, AsyncExitStack() as stack:
        server = Homeserver(session, settings.homeserver, settings.user_id)
        try:
            await server.request("GET", "/_matrix/client/versions")
        except Refused:
            raise BadSetting(
                "homeserver", "no client API is there; write the address without a path"
            ) from None
        if settings.password:
            login = {"type": "m.login.password", "password": settings.password.get_secret_value()}
            user = {"identifier": {"type": "m.id.user", "user": settings.user_id}}
            try:
                server.token = (await server.request("POST", path("login"), login | user))["access_token"]
            except Refused as error:
                raise BadSetting("password", f"check the password and user_id; {error}") from None
            stack.push_async_callback(server.request, "POST", path("logout"), {})
        elif settings.access_token:
            server.token = settings.access_token.get_secret_value()
            if not (server.token.isascii() and server.token.isprintable()):
                raise server.signed_out
        me = await server.request("GET", path("account", "whoami"))
        if me["user_id"] != settings.user_id:
            raise BadSetting(
                "user_id", f'it signs in as another account; write "{me["user_id"]}" if that is right'
            )
        if not me.get("device_id"):
            raise BadSetting(
                "access_token", "this token has no device to encrypt with; make one by signing in"
            )
        for name, id in people.items():
            try:
                await server.request("GET", path("profile", id))
            except Gone:
                raise ConfigError((f"people.{name}.matrix", f"there is no {id}; correct it")) from None
            except Refused:  # Some homeservers show a profile only to those who share a room with it.
                continue
        for _, entry in rooms_named(scratch, "matrix", handle):
            if room := await Rooms(server).find(entry.partition(":")[2]):
                await scratch.identities.learn({f"room {entry}": room})
    return f"signs in as {settings.user_id}"
