"""From what a server returns to text for the model, and files in the task's folder."""

import base64
import json
import mimetypes
from pathlib import Path

import puremagic
from mcp import types

from skills.folder import free_name, inside, save
from skills.tool import Result, ToolError
from storage.steps import SavedFile

MOST_IMAGES = 8
_SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp")


def result_of(returned: types.CallToolResult, folder: Path, call: str) -> Result:
    parts, images = [], []
    for block in returned.content:
        item = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(item, types.TextContent | types.TextResourceContents):
            parts.append(item.text)
        elif isinstance(item, types.ResourceLink):
            parts.append(f"[{item.name}: {item.uri}]")
        else:
            encoded = item.blob if isinstance(item, types.BlobResourceContents) else item.data
            try:
                file = _saved(base64.b64decode(encoded), item.mime_type, folder, call)
            except (ValueError, OSError, ToolError) as error:
                parts.append(f"[A file came back, but could not be saved: {error}]")
                continue
            parts.append(f"[Saved as {file.path}]")
            if file.media_type in _SHOWN:
                images.append(file)
    has_text = any(isinstance(block, types.TextContent) and block.text for block in returned.content)
    if not has_text and returned.structured_content is not None:
        parts.append(json.dumps(returned.structured_content, ensure_ascii=False))
    if returned.is_error:
        raise ToolError("\n".join(parts) or "It failed, and the server did not say why.")
    return Result("\n".join(parts) or "[Done, with no output.]", media=tuple(images[:MOST_IMAGES]))


def _saved(content: bytes, claimed: str | None, folder: Path, call: str) -> SavedFile:
    # A provider refuses the whole request over an image that is not what it claims to be.
    try:
        media_type = puremagic.from_string(content[:4096], mime=True)
    except (puremagic.PureError, ValueError):
        media_type = "application/octet-stream"
    extension = mimetypes.guess_extension(media_type if media_type in _SHOWN else claimed or "") or ".bin"
    path = free_name(folder, "results", call + extension, content)
    save(inside(folder, path), content)
    return SavedFile(path, media_type, len(content))
