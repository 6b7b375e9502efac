"""Why something a person asked for was not done. The text is for that person, on any surface."""

import difflib
from collections.abc import Iterable

from adapters.errors import Unavailable
from storage.database import Refusal as Refusal


class Invalid(Refusal):
    status = 400


class Forbidden(Refusal):
    status = 403


class Missing(Refusal):
    status = 404


class Unknown(Refusal):
    """The token is missing, of the wrong kind, or dead."""

    status = 401


class TooLarge(Refusal):
    status = 413


class TryLater(Refusal, Unavailable):
    """A platform that must be asked first cannot be. Work that nobody waits for is tried again by itself."""

    status = 503


def suggestion(name: str, known: Iterable[str]) -> str:
    """What to write in place of a name that is not known."""
    choices = sorted(known)
    if close := difflib.get_close_matches(name, choices, n=1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(choices[:30])}" if choices else "there are none yet"
