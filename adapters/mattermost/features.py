"""What this server can do, as it tells its own clients."""

import logging
import re
from dataclasses import dataclass

from adapters.errors import Refused
from adapters.mattermost.client import Client

log = logging.getLogger(__name__)

MOST_CHARACTERS = 16_383


@dataclass(frozen=True, slots=True)
class Features:
    most_characters: int
    silent_posts: bool
    signing_key: str
    """The public half of the key that signs trigger ids. Empty if the server does not say."""


async def features_of(client: Client) -> Features:
    try:
        config = await client.get("/config/client", {"format": "old"})
    except Refused as error:
        log.warning("Could not read Mattermost's settings, so its defaults are assumed: %s", error)
        config = {}
    version = [int(number) for number in re.findall(r"\d+", config.get("Version", ""))]
    return Features(
        most_characters=min(int(config.get("MaxPostSize") or MOST_CHARACTERS), MOST_CHARACTERS),
        silent_posts=version >= [11, 10],
        signing_key=config.get("AsymmetricSigningPublicKey", ""),
    )
