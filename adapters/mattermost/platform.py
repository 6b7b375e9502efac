"""Mattermost's descriptor, with its questions for `init`."""

from adapters.descriptor import Platform, Questions
from adapters.mattermost.settings import Settings, check_reference


def _questions(interview: Questions, handle: str, description: str) -> dict[str, str]:
    return {
        "url": interview.server("The Mattermost server's address", "/api/v4"),
        "token": interview.secret("MATTERMOST_TOKEN", "The token from Integrations > Bot Accounts"),
    }


PLATFORM = Platform(
    settings=Settings,
    reference=check_reference,
    reference_meaning="Their Mattermost username, which is pinned to their id when first seen.",
    reference_question="Your own Mattermost username",
    questions=_questions,
    connect="adapters.mattermost.account:connect",
    reuses_names=True,
)
