"""Which happenings are worth storing, under keys that are the same live and caught up."""

from collections.abc import Sequence

from adapters.interface import Delivery
from adapters.mattermost.lists import Row
from adapters.posts import BUTTON_EMOJI, SHORTCODES
from storage.chat import Control, Json

_CONTROLS: dict[str, Control] = {SHORTCODES[emoji]: control for control, emoji in BUTTON_EMOJI.items()}
_CONTROLS |= {"thumbsup": "happened", "thumbsdown": "did not happen", "stop_sign": "stop"}


def posted(row: Row, me: str, channel_type: str | None) -> list[Delivery]:
    if row.user_id == me or row.is_system:
        return []
    payload = {"kind": "posted", "post": row.model_dump(), "channel_type": channel_type}
    return [Delivery(f"posted:{row.id}", row.channel_id, payload)]


def edited(row: Row, me: str, since: int) -> list[Delivery]:
    """Make the delivery of an edit. A pin or a link preview leaves `edit_at` alone, and is none."""
    if row.user_id == me or row.is_system or row.edit_at <= since:
        return []
    payload = {"kind": "edited", "post": row.model_dump()}
    return [Delivery(f"edited:{row.id}:{row.edit_at}", row.channel_id, payload)]


def deleted(row: Row, me: str) -> list[Delivery]:
    """Make the delivery of a deletion. Of our own posts only a root matters: its thread goes too."""
    if (row.user_id == me and row.root_id) or row.is_system:
        return []
    payload = {"kind": "deleted", "room": row.channel_id, "id": row.id}
    return [Delivery(f"deleted:{row.id}", row.channel_id, payload)]


def reacted(reaction: Json, room: str, me: str) -> list[Delivery]:
    post, user, emoji = reaction["post_id"], reaction["user_id"], reaction["emoji_name"]
    control = _CONTROLS.get(emoji.split("_")[0] if emoji.endswith("_skin_tone") else emoji)
    if user == me or not control:
        return []
    payload = {"kind": "reacted", "post": post, "user": user, "control": control}
    return [Delivery(f"reacted:{post}:{user}:{emoji}:{reaction.get('create_at')}", room, payload)]


def missed(rows: Sequence[Row], since: int, me: str, channel_type: str | None) -> list[Delivery]:
    """What the socket would have brought after `since`, in the order it happened."""
    timed: list[tuple[int, list[Delivery]]] = []
    for row in rows:
        if row.original_id or row.changed_at <= since:
            continue
        if row.delete_at:
            timed.append((row.delete_at, deleted(row, me)))
            continue
        if row.create_at > since:
            timed.append((row.create_at, posted(row, me, channel_type)))
        timed.append((row.edit_at, edited(row, me, since)))
        for reaction in row.extras("reactions") if row.user_id == me else []:
            if (at := reaction.get("create_at", 0)) > since:
                timed.append((at, reacted(reaction, row.channel_id, me)))
    return [delivery for _, found in sorted(timed, key=lambda pair: pair[0]) for delivery in found]
