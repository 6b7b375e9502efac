"""Buttons, and the dialog for a reason. Mattermost calls us over HTTP for both, with no signature.

A button's seal proves which button was pressed; clients never see it. The trigger id proves who
pressed, and counts once. A dialog's state does pass through a client, so it is good only for
that person to send that form for that post, once and soon.
"""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable

from aiohttp import web

from adapters.errors import PlatformError
from adapters.interface import Delivery, Handler, Host, Place
from adapters.mattermost import forms
from adapters.mattermost.client import Client, Unsupported
from adapters.mattermost.drawing import unfolded
from adapters.mattermost.proofs import Forged, Seal, Trigger, verify_trigger
from storage.chat import Json
from storage.database import StorageError

log = logging.getLogger(__name__)

DIALOG_SECONDS = 3600
OLDEST_TRIGGER = 120_000
"""Milliseconds before the newest one seen."""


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
            advice = "Reply `reject`, with a reason after it if you like."
            answer = await self._open(
                body["trigger_id"], claims | {"trigger": trigger.id}, forms.REASON, advice
            )
        elif claims["action"].startswith(("pick", "edit")):
            selected = body["context"].get("selected_option")
            answer = await self._ask_about_calls(
                body["trigger_id"], claims | {"trigger": trigger.id}, selected
            )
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

    async def _ask_about_calls(self, trigger_id: str, claims: Json, selected: object) -> Json:
        """Open the dialog to pick or edit. The call's number is in a button's action or a menu's option."""
        post = await self._host.post(claims["key"])
        if post and post.calls and claims["action"] == "pick":
            dialog, claims = forms.pick(post.calls), claims | {"action": "approve"}
        elif call := post and post.call(int(claims["action"][len("edit") :] or str(selected))):
            dialog, claims = forms.edit(call), claims | {"action": "edit", "calls": [call.number]}
        else:
            return {"ephemeral_text": "That card has changed. Look at the thread again."}
        advice = "Reply `edit NAME=VALUE`, or `approve` and the numbers of the calls."
        answer = await self._open(trigger_id, claims, dialog, advice)
        return {"ephemeral_text": f"This server has no forms. {advice}"} if answer is None else answer

    async def _open(self, trigger_id: str, claims: Json, dialog: Json, advice: str) -> Json | None:
        """Open a dialog. None if the server has no dialogs."""
        state = self._seal.close("dialog", claims | {"until": int(time.time()) + DIALOG_SECONDS})
        dialog = dialog | {"callback_id": claims["action"], "state": state}
        request = {"trigger_id": trigger_id, "url": self._dialog_url, "dialog": dialog}
        try:
            await self._client.api.integration_actions.open_dialog(request)
        except PlatformError as error:
            log.warning("Could not open a dialog: %s", error)
            return (
                None
                if isinstance(error, Unsupported)
                else {"ephemeral_text": f"The form did not open. {advice}"}
            )
        return {}

    async def _submitted(self, body: Json) -> Json:
        claims = self._seal.open("dialog", body["state"])
        if body["user_id"] != claims["user"]:
            raise Forged("the dialog was opened for someone else")
        if body.get("cancelled"):
            return {}
        if time.time() > claims["until"]:
            return {"error": "This form has expired. Close it and press the button again."}
        payload = (
            claims | {"kind": "pressed"} | forms.submitted(claims["action"], body.get("submission") or {})
        )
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
