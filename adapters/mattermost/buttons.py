"""Buttons, and the dialog for a reason. Mattermost calls us over HTTP for both, with no signature.

A button's seal proves which button was pressed; clients never see it. The trigger id proves who
pressed, and counts once. A dialog's state does pass through a client, so it is good only for
that person to reject that post, once and soon.
"""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable

from aiohttp import web

from adapters.errors import PlatformError
from adapters.interface import Delivery, Handler, Host, Place
from adapters.mattermost.client import Client, Unsupported
from adapters.mattermost.drawing import unfolded
from adapters.mattermost.proofs import Forged, Seal, Trigger, verify_trigger
from storage.chat import Json
from storage.database import StorageError

log = logging.getLogger(__name__)

DIALOG_SECONDS = 3600
OLDEST_TRIGGER = 120_000
"""Milliseconds before the newest one seen."""

_FORM = [
    {
        "name": "reason",
        "display_name": "Reason",
        "type": "textarea",
        "optional": True,
        "max_length": 3000,
        "help_text": "The agent reads this and goes on from there.",
    },
    {
        "name": "remember",
        "display_name": "Remember this",
        "type": "bool",
        "optional": True,
        "placeholder": "Keep the reason in mind in later tasks",
    },
]


class Buttons:
    def __init__(self, client: Client, host: Host, seal: Seal, signing_key: str) -> None:
        self._client, self._host, self._seal, self._signing_key = client, host, seal, signing_key
        self._used: deque[str] = deque(maxlen=1000)
        self._newest = 0
        self.url = host.route("button", _guarded(self._pressed))
        self._dialog_url = host.route("dialog", _guarded(self._submitted))

    def integration(self, place: Place, key: str, action: str) -> Json:
        claims = {"room": place.room, "thread": place.thread, "key": key, "action": action}
        return {"url": self.url, "context": {"seal": self._seal.close("button", claims)}}

    async def _pressed(self, body: Json) -> Json:
        claims = self._seal.open("button", body["context"]["seal"])
        if body["channel_id"] != claims["room"]:
            raise Forged("it comes from another channel")
        trigger = self._spend(body["trigger_id"], body["user_id"])
        claims |= {"thread": claims["thread"] or str(body["post_id"]), "user": trigger.user}
        answer = None
        if claims["action"].startswith("fold"):
            answer = await self._unfold(claims["key"], int(claims["action"].removeprefix("fold")))
        elif claims["action"] == "reject":
            answer = await self._ask_why(body["trigger_id"], claims | {"trigger": trigger.id})
        # A trigger is stored even if it decides nothing, so that it cannot be lent to another button later.
        payload = claims | {"kind": "pressed"} if answer is None else {"kind": "spent"}
        await self._host.accept([Delivery(f"trigger:{trigger.id}", claims["room"], payload)])
        return answer or {}

    def _spend(self, trigger_id: str, user: str) -> Trigger:
        if self._signing_key:
            trigger = verify_trigger(trigger_id, self._signing_key)
        else:
            trigger = Trigger(hashlib.sha256(trigger_id.encode()).hexdigest(), user, 0)
        if trigger.user != user or not trigger_id:
            raise Forged("its trigger is not that person's")
        if trigger.id in self._used or trigger.at < self._newest - OLDEST_TRIGGER:
            raise Forged("it is a replay")
        self._used.append(trigger.id)
        self._newest = max(self._newest, trigger.at)
        return trigger

    async def _unfold(self, key: str, number: int) -> Json:
        post = await self._host.post(key)
        text = unfolded(post.folds[number]) if post and number < len(post.folds) else "That is gone now."
        return {"ephemeral_text": text, "skip_slack_parsing": True}

    async def _ask_why(self, trigger_id: str, claims: Json) -> Json | None:
        """Open the dialog for a reason. Returns None if the server has none, so the click must do."""
        state = self._seal.close("dialog", claims | {"until": int(time.time()) + DIALOG_SECONDS})
        dialog = {"callback_id": "reject", "title": "Reject this?", "submit_label": "Reject", "state": state}
        request = {"trigger_id": trigger_id, "url": self._dialog_url, "dialog": dialog | {"elements": _FORM}}
        try:
            await self._client.api.integration_actions.open_dialog(request)
        except PlatformError as error:
            log.warning("Could not open the dialog for a reason: %s", error)
            advice = "The form did not open. Reply `reject`, with a reason after it if you like."
            return None if isinstance(error, Unsupported) else {"ephemeral_text": advice}
        return {}

    async def _submitted(self, body: Json) -> Json:
        claims = self._seal.open("dialog", body["state"])
        if body["user_id"] != claims["user"]:
            raise Forged("the dialog was opened for someone else")
        if body.get("cancelled"):
            return {}
        if time.time() > claims["until"]:
            return {"error": "This form has expired. Close it and press Reject again."}
        form = body.get("submission") or {}
        reason = str(form.get("reason") or "").strip()[:3000]
        # Some clients send a checkbox as a string.
        remember = form.get("remember") in (True, "true")
        payload = claims | {"kind": "pressed", "reason": reason, "remember": remember}
        await self._host.accept([Delivery(f"dialog:{claims['trigger']}", claims["room"], payload)])
        return {}


def _guarded(respond: Callable[[Json], Awaitable[Json]]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            return web.json_response(await respond(await request.json()))
        except (Forged, ValueError, LookupError, TypeError, AttributeError) as error:
            log.warning("Refused a callback: %s", error if isinstance(error, Forged) else "it is malformed")
            return web.json_response({"error": "This call did not come from Mattermost."}, status=403)
        except StorageError as error:
            log.warning("Could not store a press: %s", error)
            return web.json_response({"error": "The bot cannot store this now. Try again."}, status=503)

    return handle
