"""Matrix's descriptor, with its questions for `init`."""

from adapters.descriptor import Platform, Questions
from adapters.matrix.settings import Settings, check_reference


def _questions(interview: Questions, handle: str, description: str) -> dict[str, str]:
    url = interview.server("The Matrix server's address", "/_matrix")
    user = interview.ask("user-id", "The Matrix ID of the agent's account", check_reference)
    key = "access_token" if interview.has("MATRIX_TOKEN") else "password"
    variable = "MATRIX_PASSWORD" if key == "password" else "MATRIX_TOKEN"
    return {"homeserver": url, "user_id": user, key: interview.secret(variable, "That account's password")}


PLATFORM = Platform(
    settings=Settings,
    reference=check_reference,
    reference_meaning="Their Matrix user id.",
    reference_question="Your own Matrix ID, such as @ann:example.org",
    questions=_questions,
    connect="adapters.matrix.account:connect",
    check="adapters.matrix.account:check",
    comment='Its account. Only [people] may instruct it, until you add members = ["@*:example.org"].',
)
