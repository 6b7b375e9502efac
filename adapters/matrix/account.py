"""One agent's account on Matrix."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from adapters.descriptor import Trial
from adapters.errors import BadConfig, BadSetting, Gone, Refused
from adapters.interface import Account, Host
from adapters.matrix.directory import MatrixDirectory
from adapters.matrix.homeserver import Homeserver, path
from adapters.matrix.listening import MatrixListener
from adapters.matrix.reading import Reader
from adapters.matrix.rooms import Members, Rooms
from adapters.matrix.settings import Settings
from adapters.matrix.sign_in import get_token, own_device, sign_in
from adapters.matrix.writing import MatrixWriter
from storage.network.sessions import new_session


@asynccontextmanager
async def connect(settings: Settings, host: Host) -> AsyncIterator[Account]:
    # nio warns about routine things, and quotes the decrypted text of an event that it cannot parse.
    logging.getLogger("nio").setLevel(logging.ERROR)
    async with new_session() as session:
        server = Homeserver(session, settings.homeserver, settings.user_id)
        async with sign_in(server, settings, host.folder) as keys:
            rooms, members = Rooms(server), Members(settings.members, host.people)
            await rooms.load_direct()
            reader = Reader(server, keys, rooms, members, host.handle)
            directory = MatrixDirectory(server, keys, rooms, members, reader)
            yield Account(
                me=await directory.person(server.user) or members.person(server.user, host.handle, bot=True),
                listener=MatrixListener(server, keys, rooms, members, reader, host),
                writer=MatrixWriter(server, keys, rooms),
                directory=directory,
            )


async def check(settings: Settings, trial: Trial) -> str:
    """Try the account for `doctor`. Connecting would publish new encryption keys in place of the bot's."""
    if not (settings.members or trial.people):
        raise BadSetting("members", 'nobody may instruct it; add members = ["@*:example.org"], or [people]')
    async with new_session() as session, AsyncExitStack() as stack:
        server = Homeserver(session, settings.homeserver, settings.user_id)
        try:
            await server.request("GET", "/_matrix/client/versions")
        except Refused:
            fix = "no client API is there; write the address without a path"
            raise BadSetting("homeserver", fix) from None
        await get_token(server, settings)
        if settings.password:
            stack.push_async_callback(server.request, "POST", path("logout"), {})
        await own_device(server)
        for name, id in trial.people.items():
            try:
                await server.request("GET", path("profile", id))
            except Gone:
                raise BadConfig(f"people.{name}.matrix", f"there is no {id}; correct it") from None
            except Refused:  # Some homeservers show a profile only to those who share a room with it.
                continue
        await trial.find_rooms(Rooms(server).find)
    return f"signs in as {settings.user_id}"
