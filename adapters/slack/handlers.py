"""The Bolt app: what to do with each event and interaction, whichever way it came."""

import logging
import re

from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from adapters.errors import EXPECTED, PlatformError
from adapters.interface import Host
from adapters.slack import deliveries, drawing, forms
from adapters.slack.api import Api, Denied
from adapters.slack.content import MALFORMED
from adapters.slack.deliveries import Identity, micros
from adapters.slack.feed import Feed
from adapters.slack.people import People
from storage.chat import Json

log = logging.getLogger(__name__)

_CONTROLS = re.compile("^(approve|allow|revoke|withdraw|happened|did not happen|stop|continue)$")


class Handlers:
    def __init__(self, host: Host, api: Api, me: Identity, people: People, feed: Feed) -> None:
        self._host, self._api, self._me, self._people, self._feed = host, api, me, people, feed

    def app(self, signing_secret: str) -> AsyncApp:
        # Bolt's own warnings quote whole payloads, and give advice meant for developers.
        quiet = log.getChild("bolt")
        quiet.setLevel(logging.ERROR)
        app = AsyncApp(
            name="threadwork",
            logger=quiet,
            client=self._api.client,
            authorize=_authorize,
            signing_secret=signing_secret,
            # Otherwise Bolt acknowledges an event before it is stored.
            process_before_response=True,
            ignoring_self_events_enabled=False,
            attaching_conversation_kwargs_enabled=False,
        )
        app.event("message")(self._message)
        app.event("app_mention")(self._message)
        app.event("app_home_opened")(self._home)
        app.event("agent_session_stopped")(self._native_stop)
        app.action(_CONTROLS)(self._button)
        app.action("reject")(self._ask_reason)
        app.action(re.compile(r"^fold:\d$"))(self._unfold)
        app.action(re.compile(r"^(pick|edit(:\d+)?)$"))(self._ask_about_calls)
        app.view(forms.NAME)(self._submit)
        app.error(_failed)
        return app

    async def _message(self, event: Json) -> None:
        try:
            delivery = deliveries.from_event(event, self._me)
            at = micros(event.get("ts") or event["event_ts"])
        except MALFORMED as error:
            log.warning("Skipped a malformed Slack event: %r", error)
            return
        if delivery:
            await self._feed.take(delivery, at)

    async def _home(self, event: Json) -> None:
        if event.get("tab") != "home":
            return
        try:
            overview = await self._host.overview(await self._people.afresh(event["user"]))
            await self._api.call("views.publish", user_id=event["user"], view=drawing.home(overview))
        except PlatformError as error:
            log.warning("Could not draw the Home tab: %s", error)

    async def _native_stop(self, event: Json, body: Json) -> None:
        where = {"room": event["channel"], "thread": event["thread_ts"], "key": None}
        click = where | {"user": event["user"], "control": "stop"}
        await self._feed.take_click(deliveries.clicked(body["event_id"], click))

    async def _button(self, ack: AsyncAck, body: Json) -> None:
        await self._feed.take_click(deliveries.clicked(body["trigger_id"], _click(body)))
        await ack()

    async def _ask_reason(self, ack: AsyncAck, body: Json) -> None:
        if await self._open(body, forms.reason(_click(body))):
            await ack()
        else:  # The reason is optional, and the decision must not be lost with it.
            await self._button(ack, body)

    async def _ask_about_calls(self, ack: AsyncAck, body: Json, action: Json) -> None:
        """Open the form to edit or pick. A menu's option holds the call's number and the post's key."""
        number, key = action["action_id"].partition(":")[2], action.get("value")
        if "selected_option" in action:
            number, key = action["selected_option"]["value"].split(" ", 1)
        click, post = _click(body | {"actions": [action | {"value": key}]}), await self._host.post(key or "")
        if post and number and (call := post.call(int(number))):
            await self._open(body, forms.edit(click, call))
        elif post and post.calls and not number:
            await self._open(body, forms.pick(click, post.calls))
        else:
            await self._open(body, drawing.fold_modal(None))
        await ack()

    async def _submit(self, ack: AsyncAck, body: Json, view: Json) -> None:
        click = forms.submitted(view) | {"user": body["user"]["id"]}
        await self._feed.take_click(deliveries.clicked(view["id"], click))
        await ack()

    async def _unfold(self, ack: AsyncAck, body: Json, action: Json) -> None:
        post, number = await self._host.post(action["value"]), int(action["action_id"][-1])
        await self._open(
            body, drawing.fold_modal(post.folds[number] if post and post.folds[number:] else None)
        )
        await ack()

    async def _open(self, body: Json, modal: Json) -> bool:
        try:
            await self._api.call("views.open", trigger_id=body["trigger_id"], view=modal)
        except PlatformError as error:
            log.warning("Could not open a modal: %s", error)
            # Then this is a second copy of the click, and the first has opened it.
            return isinstance(error, Denied) and error.code == "exchanged_trigger_id"
        return True


async def _authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
    """Tell Bolt who we are, which saves it from asking Slack."""
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)


async def _failed(error: Exception) -> None:
    """Log a handler's error. Bolt then answers 500, and Slack sends an event again."""
    trace = None if isinstance(error, EXPECTED) else error
    log.warning("Could not take in an event from Slack: %s", error, exc_info=trace)


def _click(body: Json) -> Json:
    [action], container = body["actions"], body["container"]
    thread = container.get("thread_ts") or body.get("message", {}).get("thread_ts") or container["message_ts"]
    where = {"room": body["channel"]["id"], "thread": thread, "key": action["value"]}
    return where | {"user": body["user"]["id"], "control": action["action_id"]}
