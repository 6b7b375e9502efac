"""The events that wait for a watch or rule to start a task for them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from storage.chat import Message
from storage.database import Transaction

MOST_CHARACTERS_AT_ONCE = 20_000_000
_OF_A_TRIGGER = "held_events WHERE workspace = :workspace AND trigger_id = :trigger"


@dataclass(frozen=True, slots=True)
class Event:
    """Something that a watch or rule has seen. None of its text is ever an instruction."""

    key: str
    title: str
    data: str = ""
    """One line of JSON."""
    link: str = ""
    message: Message | None = None
    whole: str = ""
    """One line of JSON, where `data` is only a summary."""
    incident: str = ""
    """The same for all events of one incident."""
    resolves: bool = False


_EVENT = TypeAdapter(Event)


def key_of(room: str, message: str) -> str:
    return f"{room} {message}"


async def add(tx: Transaction, trigger: str, event: Event) -> None:
    """Put an event behind those that the trigger holds. The trigger's row must be locked."""
    secrets = tx.store.secrets
    texts = {name: secrets.hide_within(getattr(event, name)) for name in ("title", "data", "link", "whole")}
    encoded = json.dumps(_EVENT.dump_python(replace(secrets.hide_in(event), **texts), mode="json"))
    await tx.run(
        f"""INSERT INTO held_events
            VALUES (:workspace, :trigger, :key, (SELECT coalesce(max(position), 0) + 1 FROM {_OF_A_TRIGGER}),
                    :author, :size, :event)
            ON CONFLICT DO NOTHING""",
        trigger=trigger,
        key=event.key,
        author=event.message.author.account if event.message else "",
        size=len(encoded),
        event=encoded,
    )


async def count(tx: Transaction, trigger: str) -> int:
    return int((await tx.run(f"SELECT count(*) FROM {_OF_A_TRIGGER}", trigger=trigger))[0][0])


async def oldest(tx: Transaction, trigger: str) -> list[Event]:
    """The oldest events that a trigger holds, as many as one task takes."""
    sql = f"""SELECT event FROM {_OF_A_TRIGGER} AND position <= (
                  SELECT max(position) FROM (
                      SELECT position, sum(size) OVER (ORDER BY position) - size AS ahead FROM {_OF_A_TRIGGER}
                  ) AS queue WHERE ahead < :most
              ) ORDER BY position"""
    rows = await tx.run(sql, trigger=trigger, most=MOST_CHARACTERS_AT_ONCE)
    return [_EVENT.validate_json(row["event"]) for row in rows]


async def remove(tx: Transaction, trigger: str, events: Iterable[Event]) -> None:
    rows = ({"trigger": trigger, "key": event.key} for event in events)
    await tx.run_each(f"DELETE FROM {_OF_A_TRIGGER} AND key = :key", rows)


async def forget_message(tx: Transaction, room: str, message: str) -> None:
    sql = "DELETE FROM held_events WHERE workspace = :workspace AND key = :key"
    await tx.run(sql, key=key_of(room, message))
