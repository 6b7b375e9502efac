"""Calls to Slack, with every failure turned into one of the adapters' errors."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.errors import BadSetting, PlatformError, RateLimited, Refused, Unavailable
from adapters.slack.settings import Settings
from storage.chat import Json

TRANSFER_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=30, sock_read=60)
_TOKEN_FIXES = {
    "bot_token": "copy the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page",
    "app_token": "make an app-level token (xapp-…) with connections:write on the Basic Information page",
}
_BAD_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
_TOO_FAST = {"message_limit_exceeded", "rate_limited", "ratelimited"}
_PASSING = {
    "external_channel_migrating",
    "fatal_error",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
    "update_failed",
}
_ADVICE = {
    "channel_not_found": "I am not in that channel. Invite me to it.",
    "not_in_channel": "I am not in that channel. Invite me to it.",
    "is_archived": "That channel is archived. Unarchive it, or use another.",
    "messages_tab_disabled": "The app's Messages tab is off. Turn it on under App Home.",
}


class Denied(Refused):
    """A refusal, with Slack's own word for it."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.code = code


class Api:
    def __init__(self, settings: Settings, session: aiohttp.ClientSession) -> None:
        self.session = session
        self.host = urlsplit(settings.api_url).hostname or ""
        self.report: Callable[[str | None], None] = lambda problem: None
        """Told whether Slack refuses the bot token, which does not stop events from coming."""
        self._app_token = settings.app_token
        # The default retry handler would post twice when a connection drops.
        self.client = AsyncWebClient(
            settings.bot_token.get_secret_value(), settings.api_url, session=session, retry_handlers=[]
        )
        self.client.proxy = None  # The session chooses it.

    async def call(self, method: str, **args: object) -> Json:
        answer = (await self.request(method, **args)).data
        return answer if isinstance(answer, dict) else {}

    async def request(self, method: str, **args: object) -> AsyncSlackResponse:
        send: Callable[..., Awaitable[AsyncSlackResponse]] = getattr(self.client, method.replace(".", "_"))
        try:
            with reaching_slack():
                answer = await send(**{name: value for name, value in args.items() if value is not None})
        except SlackApiError as error:
            failure = _explain(method, error.response)
            if isinstance(failure, BadSetting) and failure.key == "bot_token":
                self.report(f"`bot_token`: {failure}")
            raise failure from None
        if "app_token" not in args:
            self.report(None)
        return answer

    async def socket_address(self) -> str:
        token = self._app_token and self._app_token.get_secret_value().strip()
        return str((await self.call("apps.connections.open", app_token=token))["url"])


async def pages(call: Callable[..., Awaitable[Json]], method: str, **args: object) -> AsyncIterator[Json]:
    cursor = None
    while True:
        yield (page := await call(method, cursor=cursor, **args))
        if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
            return


@contextmanager
def reaching_slack() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, OSError) as error:
        # The error's own text can hold an address that is a secret, such as a socket's.
        raise Unavailable(f"Slack did not answer ({type(error).__name__}).") from None


def _explain(method: str, response: object) -> PlatformError:
    if not isinstance(response, AsyncSlackResponse):
        return Unavailable(f"Slack's answer to {method} was cut short.")
    answer = response.data if isinstance(response.data, dict) else {}
    code = answer.get("error") or f"HTTP {response.status_code}"
    if response.status_code == 429 or code in _TOO_FAST:
        return RateLimited.by(response.headers.get("Retry-After"))
    key = "app_token" if method == "apps.connections.open" else "bot_token"
    if code in _BAD_TOKEN or (key == "app_token" and code == "missing_scope"):
        return BadSetting(key, f"Slack refused this token ({code}); {_TOKEN_FIXES[key]}")
    if code in _PASSING or not (answer.get("error") or 400 <= response.status_code < 500):
        return Unavailable(f"Slack is having trouble ({code}).")
    if code == "missing_scope":
        return Denied(code, lacks_scope(answer.get("needed", "right")))
    return Denied(code, _ADVICE.get(code, f"Slack refused {method} ({code})."))


def lacks_scope(scope: str) -> str:
    return f"The Slack app lacks the {scope} scope. Add it under OAuth & Permissions, then reinstall the app."
