"""Schedules, watches and channel rules, and how each has fared."""

import json
from dataclasses import dataclass, fields
from typing import Literal

from storage import signals
from storage.chat import Json, Person
from storage.database import Row, Transaction, equal

Kind = Literal["schedule", "watch", "rule"]


@dataclass(frozen=True, slots=True)
class Trigger:
    id: str
    kind: Kind
    owner: Person
    settings: Json
    configured: bool = False
    """Whether it comes from the config file, where `id` is its name."""
    paused: str = ""
    """Why it is paused, if it is."""
    due_at: int | None = None
    """A schedule's next run, or when the events that a watch or rule holds are released."""
    last_task: str | None = None
    failure: str = ""
    failed_at: int | None = None
    burst_ends: int = 0
    burst_size: int = 0
    """How many tasks it has started in the period that lasts until `burst_ends`."""
    created_at: int = 0


_NAMES = [field.name for field in fields(Trigger)]


def _trigger(row: Row) -> Trigger:
    platform, _, id = row["owner"].partition(":")
    decoded = {
        "owner": Person(platform, id, row["owner_name"]),
        "settings": json.loads(row["settings"]),
        "configured": bool(row["configured"]),
    }
    return Trigger(**{name: decoded.get(name, row[name]) for name in _NAMES})


async def select(tx: Transaction, **columns: str | int) -> list[Trigger]:
    """The triggers whose columns have these values, oldest first."""
    sql = f"SELECT * FROM triggers WHERE {equal(columns)} ORDER BY created_at, id"
    return [_trigger(row) for row in await tx.run(sql, **columns)]


async def get(tx: Transaction, id: str) -> Trigger | None:
    return next(iter(await select(tx, id=id)), None)


async def take(tx: Transaction, id: str, **columns: str) -> Trigger | None:
    return next(iter(await take_all(tx, id=id, **columns)), None)


async def take_all(tx: Transaction, **columns: str | int) -> list[Trigger]:
    """Lock and return the triggers whose columns still have these values, until the transaction ends."""
    sql = f"UPDATE triggers SET kind = kind WHERE {equal(columns)} RETURNING *"
    return [_trigger(row) for row in await tx.run(sql, **columns)]


def without_secrets(tx: Transaction, settings: Json) -> Json:
    """The settings with secrets hidden in the prompt and the words to look for. Code follows the rest."""
    secrets = tx.store.secrets
    kept: Json = secrets.storable_within(settings)
    return kept | {name: secrets.hide_within(kept[name]) for name in ("prompt", "contains") if name in kept}


async def put(tx: Transaction, trigger: Trigger) -> None:
    columns = [*_NAMES, "owner_name"]
    encoded = {
        "owner": trigger.owner.account,
        "owner_name": trigger.owner.name,
        "settings": json.dumps(without_secrets(tx, trigger.settings)),
        "configured": int(trigger.configured),
    }
    await tx.run(
        f"""INSERT INTO triggers (workspace, {", ".join(columns)}) VALUES (:workspace, :{", :".join(columns)})
            ON CONFLICT (workspace, id) DO UPDATE SET {", ".join(f"{name} = :{name}" for name in columns)}""",
        **{name: getattr(trigger, name) for name in _NAMES} | encoded,
    )
    tx.signal(signals.TRIGGERS)


async def remove(tx: Transaction, id: str) -> None:
    await tx.run("DELETE FROM triggers WHERE workspace = :workspace AND id = :id", id=id)


async def upcoming(tx: Transaction, within: int) -> list[tuple[str, int]]:
    """The id and time of each that is due by now, or `within` milliseconds. Earliest first."""
    sql = """SELECT id, due_at FROM triggers
             WHERE workspace = :workspace AND due_at <= :soon AND paused = '' ORDER BY due_at"""
    rows = await tx.run(sql, soon=tx.now + within)
    return [(row["id"], row["due_at"]) for row in rows]


async def root_of(tx: Transaction, task: str) -> Row | None:
    """The outbox row of a task's root, once nothing more will be tried for it."""
    sql = "SELECT * FROM outbox WHERE workspace = :workspace AND key = :key AND pending = 0"
    return next(iter(await tx.run(sql, key=f"{task}.root")), None)
