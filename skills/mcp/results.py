"""From what a server returns to text for the model, and files in the task's folder."""

import base64
import json
import mimetypes
from pathlib import Path

from mcp import types

from skills.folder import keep, media_type
from skills.tool import Result, ToolError
from storage.parts import SavedFile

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
    real = media_type(content)
    extension = mimetypes.guess_extension(real if real in _SHOWN else claimed or "") or ".bin"
    return keep(folder, "results", call + extension, content)
