"""Slack's descriptor, with its questions for `init` and its check for `doctor`."""

import json
from urllib.parse import quote

from adapters.descriptor import Platform, Questions, Trial
from adapters.errors import BadConfig
from adapters.slack.manifest import manifest
from adapters.slack.settings import Settings, check_reference

STEPS = """
Create the app from that manifest with this link:

https://api.slack.com/apps?new_app=1&manifest_json={manifest}

Then generate an app-level token with connections:write under Basic Information, and
install the app under OAuth & Permissions.
"""


def _questions(interview: Questions, handle: str, description: str) -> dict[str, str]:
    app = manifest(handle, description)
    in_link = quote(json.dumps(app, separators=(",", ":")), safe="")
    print(json.dumps(app, indent=2), STEPS.format(manifest=in_link), sep="\n")
    return {
        "app_token": interview.secret("SLACK_APP_TOKEN", "The app-level token, xapp-…"),
        "bot_token": interview.secret("SLACK_BOT_TOKEN", "The Bot User OAuth Token, xoxb-…"),
    }


async def check(settings: Settings, trial: Trial) -> str:
    if not (settings.app_token or trial.public_url):
        raise BadConfig("server.public_url", "Slack sends its events there; set it, or add an app_token")
    return await trial.sign_in()


PLATFORM = Platform(
    settings=Settings,
    reference=check_reference,
    reference_meaning="Their Slack member id.",
    reference_question="Your Slack member ID (profile, ⋮, Copy member ID)",
    questions=_questions,
    connect="adapters.slack.account:connect",
    check="adapters.slack.platform:check",
)
