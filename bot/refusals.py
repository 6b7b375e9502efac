"""Why something a person asked for was not done. The text is for that person, on any surface."""

from adapters.errors import Unavailable
from storage.refusal import Refusal as Refusal


class Invalid(Refusal):
    status = 400


class Forbidden(Refusal):
    status = 403


class Missing(Refusal):
    status = 404


class TryLater(Refusal, Unavailable):
    """A platform that must be asked first cannot be. Work that nobody waits for is tried again by itself."""

    status = 503
