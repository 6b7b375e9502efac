"""What a person does in a room. Each act is committed together with its copy in the agents' inboxes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from adapters.console import messages
from adapters.console.messages import Stored, codec
from adapters.events import Click, Deleted, Edited, Event
from storage import inbox, tasks
from storage.chat import Control, Message, Person
from storage.console.rooms import Room, fits_a_name
from storage.database import Transaction

EVENTS: dict[str, type] = {kind.__name__: kind for kind in (Message, Edited, Deleted, Click)}

_QUOTED = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|^ {0,3}>[^\n]*", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"(?<![\w/@])@([^\s@]+)")


def names_in(text: str) -> list[str]:
    """What follows each @, in lower case. Code and quotes name nobody."""
    return ["".join(takewhile(fits_a_name, it)) for it in _NAME.findall(_QUOTED.sub(" ", text).lower())]


def mentions(text: str, room: Room) -> tuple[str, ...]:
    """Find whom a text names, by id or first name. An agent's handle comes before either."""
    ids = {member.name.partition(" ")[0].lower(): member.id for member in room.members}
    ids |= {member.id.lstrip("@").lower(): member.id for member in room.members}
    ids |= {member.name.lower(): member.id for member in room.members if member.name in room.agents}
    return tuple(dict.fromkeys(ids[name] for name in names_in(text) if name in ids))


def heard(room: Room, message: Stored) -> Message:
    return replace(message.as_message(), direct=room.direct, mentions=mentions(message.text, room))


async def say(tx: Transaction, room: Room, message: Stored) -> bool:
    """Post a message, once for each id, and return whether it is new."""
    if stored := await messages.add(tx, replace(message, text=tx.store.secrets.hide(message.text))):
        await _deliver(tx, room.id, room.agents, heard(room, stored))
    return stored is not None


async def edit(tx: Transaction, room: Room, old: Stored, text: str) -> None:
    new = replace(old, text=tx.store.secrets.hide(text), edits=old.edits + 1)
    message, before = heard(room, new), mentions(old.text, room)
    await messages.change(tx, new)
    added = tuple(id for id in message.mentions if id not in before)
    await _deliver(tx, room.id, room.agents, Edited(message, added))


async def delete(tx: Transaction, room: Room, message: Stored) -> None:
    """Empty a message. It keeps its place, since a thread may hang from it."""
    await messages.change(tx, replace(message, text="", files=(), deleted=True))
    await _deliver(tx, room.id, room.agents, Deleted(room.id, message.id))


async def click(
    tx: Transaction,
    on: Stored,
    person: Person,
    control: Control,
    reason: str = "",
    *,
    remember: bool = False,
    calls: Sequence[int] | None = None,
    texts: dict[str, str] | None = None,
) -> None:
    reason = tx.store.secrets.hide(reason)
    event = Click(on.room, on.root, on.key, person, control, reason, "console", remember and bool(reason))
    event = replace(
        event, calls=calls, texts=texts and {name: tx.store.secrets.hide(texts[name]) for name in texts}
    )
    await _deliver(tx, on.room, [on.author.name], event)


async def _deliver(tx: Transaction, room: str, handles: Sequence[str], event: Event) -> None:
    kind = type(event).__name__
    payload = {"kind": kind, "event": codec(EVENTS[kind]).dump_python(event, mode="json")}
    for handle in handles:
        await inbox.put(tx, tasks.account_name("console", handle), [(tasks.new_id(), room, payload)])
