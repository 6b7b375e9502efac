"""Files that an adapter fetches, and the secret ones that it keeps."""

import os
from pathlib import Path

from aiohttp import ClientResponse

from adapters.errors import Refused


async def read_at_most(response: ClientResponse, most: int) -> bytes:
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if max(len(content), response.content_length or 0) > most:
            raise Refused(f"That file is larger than {most:,} bytes. Send a smaller one.")
    return bytes(content)


def write_secret(path: Path, content: bytes) -> None:
    """Write a file that only its owner can read, whole or not at all. Blocks."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    draft.touch(0o600)
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file)
    draft.replace(path)
