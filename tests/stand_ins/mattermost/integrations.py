"""Buttons and dialogs: the server calls an integration, and only the trigger id in the call is signed."""

import re
from base64 import b64encode
from collections import defaultdict
from urllib.parse import urlsplit

import aiohttp
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.stand_ins.mattermost.site import ApiError, new_id, require

FAILED = 400, "api.post.do_action.action_integration.app_error"


class Integrations:
    def __init__(self, site):
        self.site = site
        self.allowed_hosts = set()
        """AllowedUntrustedInternalConnections. The stand-in calls no other host."""
        self.calls = []
        """The address and body of every call, as an eavesdropper would have them."""
        self.signed = "{id}:{user}:{now}:{channel}:"
        """What a trigger id signs. The channel came with Mattermost's pull request 38193."""
        self.dialogs, self.ephemeral, self._triggers = {}, defaultdict(list), {}
        self._key = ec.generate_private_key(ec.SECP256R1())

    def public_key(self):
        form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        return b64encode(self._key.public_key().public_bytes(*form)).decode()

    def trigger(self, user, channel):
        now = self.site.now()
        signed = self.signed.format(id=new_id(), user=user, now=now, channel=channel).encode()
        trigger = b64encode(signed + b64encode(self._key.sign(signed, ec.ECDSA(hashes.SHA256())))).decode()
        self._triggers[trigger] = user, now
        return trigger

    async def press(self, user, id, label, *, racing=False, option=None):
        """With `racing`, the server read the post just before an edit took the button away."""
        post = self.site.live(user, id)
        action = self.site.actions(post).get(label) or (racing and self.site.former_actions[id].get(label))
        routable = action and "integration" in action and re.fullmatch("[A-Za-z0-9]+", action["id"])
        require(routable, 404, "api.post.do_action.action_id.app_error")
        channel = self.site.channels[post["channel_id"]]
        body = {"user_id": user, "user_name": self.site.users[user]["username"], "post_id": id}
        body |= {"channel_id": channel["id"], "channel_name": channel["name"], "team_id": channel["team_id"]}
        body |= {
            "trigger_id": self.trigger(user, channel["id"]),
            "type": action["type"],
            "context": action["integration"]["context"] | ({"selected_option": option} if option else {}),
        }
        answer = await self.call(action["integration"]["url"], body)
        if shown := answer.get("ephemeral_text"):
            if not answer.get("skip_slack_parsing"):
                shown = re.sub(r"<([^<|]+)\|([^>]+)>", r"[\2](\1)", shown)
            self.ephemeral[user].append(shown)
        return answer

    def open_dialog(self, body):
        invalid = "interactive_message.decode_trigger_id"
        user, issued = require(
            self._triggers.get(body.get("trigger_id")), 400, f"{invalid}.verify_signature_failed"
        )
        require(self.site.now() - issued <= 30_000, 400, f"{invalid}.expired")
        dialog = body["dialog"]
        labels = [dialog["title"], *(element["display_name"] for element in dialog["elements"])]
        # The real server only logs a label that is too long.
        valid = body.get("url") and all(0 < len(label.encode()) <= 24 for label in labels)
        require(valid, 400, "api.context.invalid_body_param.app_error")
        self.dialogs[user] = body

    async def submit(self, user, channel, values, opened=None):
        """The client sends back the address and the state, so a person may send any they have seen."""
        self.site.enter(user, channel)
        opened = opened or self.dialogs.pop(user)
        body = {"type": "dialog_submission", "user_id": user, "channel_id": channel, "cancelled": False}
        body |= {name: opened["dialog"].get(name, "") for name in ("callback_id", "state")}
        return await self.call(opened["url"], body | {"team_id": self.site.team["id"], "submission": values})

    async def call(self, url, body):
        require(urlsplit(url).hostname in self.allowed_hosts, *FAILED)
        self.calls.append((url, body))
        try:
            async with aiohttp.request("POST", url, json=body, timeout=aiohttp.ClientTimeout(30)) as response:
                require(response.status == 200, *FAILED)
                return await response.json(content_type=None) or {}
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise ApiError(*FAILED) from error
