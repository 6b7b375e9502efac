"""One agent's account on Matrix."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from adapters.interface import Account, Host
from adapters.matrix.directory import MatrixDirectory
from adapters.matrix.homeserver import Homeserver
from adapters.matrix.listening import MatrixListener
from adapters.matrix.reading import Reader
from adapters.matrix.rooms import Members, Rooms
from adapters.matrix.settings import Settings
from adapters.matrix.sign_in import sign_in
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
