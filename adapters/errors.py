"""The only errors that leave an adapter. Their text is shown to people, so it says what to do."""

from typing import Self

from storage.database import StorageError
from storage.retrying import Throttled


class PlatformError(Exception):
    pass


class Unavailable(PlatformError, Throttled):
    """No clear answer came. The request may have taken effect, and is worth trying again."""


class RateLimited(Unavailable):
    """The platform asked for a pause, and did not carry out the request."""

    def __init__(self, retry_after: float) -> None:
        super().__init__(f"rate limited for {retry_after:g} s")
        self.retry_after = retry_after

    @classmethod
    def by(cls, header: str | None) -> Self:
        """Make one from a `Retry-After` header, which a proxy may leave out or fill with a date."""
        return cls(max(1, int(header)) if header and header.isdecimal() else 5)


class BadSetting(Unavailable):
    """A token, address or other setting is wrong. Nothing works until the operator changes `key`."""

    def __init__(self, key: str, fix: str) -> None:
        super().__init__(fix)
        self.key = key


class BadConfig(BadSetting):
    """A wrong setting outside the account's table, so its `key` starts from the top of the file."""


class Refused(PlatformError):
    """The platform said no, and would say it again."""


class Gone(Refused):
    """The message was deleted, or is too old to change."""


EXPECTED = (PlatformError, StorageError)
"""Trouble with the platform or with the host's database. It is logged in one line, with no traceback."""
