"""Signing in to Slack."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from adapters.errors import BadSetting
from adapters.interface import Account, Host
from adapters.slack.api import Api, Denied, lacks_scope
from adapters.slack.catch_up import Archive
from adapters.slack.deliveries import Identity
from adapters.slack.directory import SlackDirectory
from adapters.slack.feed import Feed
from adapters.slack.handlers import Handlers
from adapters.slack.http_events import HttpEvents
from adapters.slack.listening import SlackListener
from adapters.slack.manifest import SCOPES
from adapters.slack.people import People
from adapters.slack.settings import Settings
from adapters.slack.socket_mode import SocketMode
from adapters.slack.writing import SlackWriter
from storage.chat import Person
from storage.network.sessions import new_session

log = logging.getLogger(__name__)

_ESSENTIAL_SCOPES = {"chat:write", "users:read"}


@asynccontextmanager
async def connect(settings: Settings, host: Host) -> AsyncIterator[Account]:
    async with new_session(timeout=aiohttp.ClientTimeout(total=30)) as session:
        api, socket = Api(settings, session), settings.app_token is not None
        me = await _sign_in(api)
        if socket:
            await _check_app_token(api)
        people = People(api, me, host.handle)
        directory = SlackDirectory(api, me, people)
        feed = Feed(host, Archive(api, me), await host.notes(), sees_gaps=socket)
        secret = settings.signing_secret.get_secret_value().strip() if settings.signing_secret else ""
        app = Handlers(host, api, me, people, feed).app(secret)
        source = SocketMode(api, app, feed) if socket else HttpEvents(app, feed)
        if isinstance(source, HttpEvents) and (address := host.route("events", source.serve)):
            log.info("Slack's events for %s are expected at %s", host.handle, address)
        listener = SlackListener(api, source, people, directory)
        writer = SlackWriter(api, me, settings.agent_app)
        yield Account(Person("slack", me.user, host.handle, "bot"), listener, writer, directory)


async def _sign_in(api: Api) -> Identity:
    try:
        answer = await api.request("auth.test")
    except Denied as error:
        if error.code.startswith("HTTP"):
            raise BadSetting("api_url", f"Slack's Web API is not at this address ({error.code})") from None
        raise BadSetting("bot_token", f"{error} Reinstall the app and copy its new token.") from None
    if not answer["bot_id"]:
        raise BadSetting("bot_token", "this is not a bot's token; use the Bot User OAuth Token (xoxb-…)")
    if granted := answer.headers.get("x-oauth-scopes"):
        for scope in sorted(set(SCOPES).difference(granted.replace(" ", "").split(","))):
            if scope in _ESSENTIAL_SCOPES:
                raise BadSetting("bot_token", lacks_scope(scope))
            log.warning(lacks_scope(scope))
    url = answer["url"] or "https://slack.com"
    return Identity(answer["user_id"], answer["bot_id"], answer["team_id"], answer["enterprise_id"], url)


async def _check_app_token(api: Api) -> None:
    try:
        await api.socket_address()
    except Denied as error:
        raise BadSetting("app_token", f"{error} Check that Socket Mode is on for this app.") from None
