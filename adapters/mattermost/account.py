"""Signing in, and putting the adapter's parts together."""

import asyncio
import ipaddress
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from adapters.errors import BadSetting, Refused
from adapters.interface import Account, Host
from adapters.mattermost.buttons import Buttons
from adapters.mattermost.catching_up import Backlog
from adapters.mattermost.client import WRONG_URL, Client, features_of
from adapters.mattermost.directory import Directory
from adapters.mattermost.listening import Listener
from adapters.mattermost.people import People, as_person
from adapters.mattermost.proofs import Seal
from adapters.mattermost.reading import Reader
from adapters.mattermost.settings import Settings
from adapters.mattermost.writing import Writer
from storage.chat import Json, Person
from storage.network.environment import authorities, new_context
from storage.network.sessions import new_session

log = logging.getLogger(__name__)


@asynccontextmanager
async def connect(settings: Settings, host: Host) -> AsyncIterator[Account]:
    trust = await asyncio.to_thread(_trusting, settings.ca_file) if settings.ca_file else None
    async with new_session(
        connector=aiohttp.TCPConnector(ssl=trust or authorities()),
        headers={"Authorization": f"Bearer {settings.token.get_secret_value()}"},
        # The server prefers a session cookie to the header.
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(30),
    ) as session:
        client = Client(session, settings.url)
        me = await _sign_in(client)
        features = await features_of(client)
        buttons = Buttons(client, host, await asyncio.to_thread(Seal, host.folder), features.signing_key)
        shown = buttons if shows_buttons(settings, buttons.url) else None
        if shown and not features.signing_key:
            log.warning("Mattermost publishes no signing key, so keep its calls to the bot on HTTPS")
        people = People(client, host)
        await people.pin_all()
        reader = Reader(client, people, me, host.handle)
        backlog = Backlog(client, host, me["id"], await host.notes())
        yield Account(
            me=Person("mattermost", me["id"], as_person(me).name, "bot"),
            listener=Listener(client, backlog, reader, people, me["id"], settings.heartbeat_seconds),
            writer=Writer(client, people, me, shown, features),
            directory=Directory(client, people, reader, me["id"]),
        )


def shows_buttons(settings: Settings, callback: str | None) -> bool:
    if callback is None or settings.buttons is False:
        if settings.buttons:
            log.warning("Mattermost buttons need server.public_url; using reactions instead")
        return False
    if settings.buttons is None and _is_loopback(callback) and not _is_loopback(settings.url):
        log.warning(
            "Mattermost cannot reach a loopback server.public_url, so reactions stand in for buttons;"
            " if it runs on this host, set buttons = true"
        )
        return False
    return True


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _trusting(ca_file: Path) -> ssl.SSLContext:
    context = new_context()
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        raise BadSetting("ca_file", f"{ca_file} holds no readable certificate; name a PEM file") from error
    return context


async def _sign_in(client: Client) -> Json:
    try:
        me = await client.api.users.get_user("me")
    except Refused as error:
        raise BadSetting("url", WRONG_URL) from error
    if not (isinstance(me, dict) and {"id", "username"} <= me.keys()):
        raise BadSetting("url", WRONG_URL)
    return me
