"""From what a server returns to text for the model, and files in the task's folder."""

import base64
import json
import mimetypes
from collections.abc import Sequence
from typing import Any

from mcp import types

from skills.folder import media_type, take_in
from skills.space import Space
from skills.tool import Result, ToolError
from storage.parts import SavedFile

MOST_FILES = 50
MOST_IMAGES = 8
_SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp")


def result_of(returned: types.CallToolResult, space: Space, call: str) -> Result:
    parts, images, files = [], [], 0
    for block in returned.content:
        item = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(item, types.TextContent | types.TextResourceContents):
            parts.append(item.text)
        elif isinstance(item, types.ResourceLink):
            parts.append(f"[{item.name}: {item.uri}]")
        elif (files := files + 1) <= MOST_FILES:
            encoded = item.blob if isinstance(item, types.BlobResourceContents) else item.data
            try:
                file = _saved(base64.b64decode(encoded), item.mime_type, space, call)
            except (ValueError, OSError, ToolError) as error:
                parts.append(f"[A file came back, but could not be saved: {error}]")
                continue
            parts.append(f"[Saved as {file.path}]")
            if file.media_type in _SHOWN:
                images.append(file)
    if (left_out := files - MOST_FILES) > 0:
        parts.append(f"[{left_out} more files came back, and were not saved. Ask for fewer at a time.]")
    if (data := returned.structured_content) is not None and not _spelt_out(data, returned.content):
        parts.append(json.dumps(data, ensure_ascii=False))
    if returned.is_error:
        raise ToolError("\n".join(parts) or "It failed, and the server did not say why.")
    return Result("\n".join(parts) or "[Done, with no output.]", media=tuple(images[:MOST_IMAGES]))


def _spelt_out(data: Any, blocks: Sequence[types.ContentBlock]) -> bool:
    """Whether the blocks hold all of the structured content, as the protocol asks that they should."""
    texts = [block.text for block in blocks if isinstance(block, types.TextContent)]
    if any(_spells(text, data) for text in texts):
        return True
    if not blocks or not isinstance(data, dict) or len(data) != 1:
        return False
    # Servers wrap what is not an object under one name: a value, a list with a text for each, or the blocks.
    (wrapped,) = data.values()
    items = wrapped if isinstance(wrapped, list) else [wrapped]
    if len(items) == len(texts) > 0 and all(map(_spells, texts, items)):
        return True
    return items == [block.model_dump(mode="json", by_alias=True, exclude_unset=True) for block in blocks]


def _spells(text: str, value: Any) -> bool:
    try:
        return bool(text == value or json.loads(text) == value)
    except (ValueError, RecursionError):
        return False


def _saved(content: bytes, claimed: str | None, space: Space, call: str) -> SavedFile:
    real = media_type(content)
    extension = mimetypes.guess_extension(real if real in _SHOWN else claimed or "") or ".bin"
    return take_in(space, "results", call + extension, content)
