"""Keeping a request away from private addresses."""

from collections.abc import Callable, Sequence

from yarl import URL

from skills.web.addresses import is_listed, is_public, looks_private, spelled_address
from storage.network.environment import proxy_for


def guarded(
    url: URL, private_hosts: Sequence[str], refusal: Exception
) -> tuple[URL, Callable[[str], None] | None]:
    """The address to request, and the check for each IP address dialled. Both raise `refusal` if private.

    A proxy looks a name up again, and may be told a private address. A certificate shows if it was, so
    behind one a name is requested over HTTPS.
    """

    def public_only(address: str) -> None:
        if not is_public(address):
            raise refusal

    if is_listed(url, private_hosts):
        return url, None
    if looks_private(url):
        raise refusal
    return url.with_scheme("https") if proxy_for(url) and not spelled_address(url) else url, public_only
