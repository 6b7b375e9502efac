"""The console's people and rooms. A person's id is their identity, and an agent's is `agent/HANDLE`."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from storage import signals, tasks
from storage.chat import Person
from storage.database import Transaction, equal

_AGENT = "agent/"


@dataclass(frozen=True, slots=True)
class Room:
    id: str
    name: str
    """For a DM, the agent's handle."""
    direct: bool
    members: tuple[Person, ...]

    @property
    def agents(self) -> list[str]:
        return [member.name for member in self.members if is_agent(member.id)]

    def has(self, id: str) -> bool:
        return any(member.id == id for member in self.members)


def fits_a_name(character: str) -> bool:
    """Whether it is a letter or digit of any script, or a mark or joiner that some are written with."""
    return unicodedata.category(character)[0] in "LMN" or character in "-_\u200c\u200d"


def agent(handle: str) -> Person:
    return Person("console", _AGENT + handle, handle, "bot")


def is_agent(id: str) -> bool:
    return id.startswith(_AGENT)


def stranger(id: str) -> Person:
    """The person for an id that has no row: an agent, or someone who has not signed in yet."""
    if is_agent(id):
        return agent(id.removeprefix(_AGENT))
    return Person("console", id, id if ":" in id else id.lstrip("@").capitalize())


async def people(tx: Transaction, **columns: str) -> dict[str, Person]:
    rows = await tx.run(f"SELECT * FROM console_people WHERE {equal(columns)}", **columns)
    return {row["id"]: Person("console", row["id"], row["name"], row["standing"]) for row in rows}


async def person(tx: Transaction, id: str) -> Person:
    return (await people(tx, id=id)).get(id) or stranger(id)


async def meet(tx: Transaction, who: Person) -> None:
    sql = """INSERT INTO console_people VALUES (:workspace, :id, :name, :standing)
             ON CONFLICT (workspace, id) DO UPDATE SET name = :name, standing = :standing"""
    await tx.run(sql, id=who.id, name=who.name, standing=who.standing)


async def get(tx: Transaction, id: str) -> Room | None:
    sql = """SELECT room.name, direct, member, known.name AS called, standing FROM console_rooms room
             JOIN console_members m ON m.workspace = room.workspace AND m.room = room.id
             LEFT JOIN console_people known ON known.workspace = room.workspace AND known.id = member
             WHERE room.workspace = :workspace AND room.id = :id ORDER BY member"""
    rows = await tx.run(sql, id=id)
    members = tuple(
        Person("console", row["member"], row["called"], row["standing"])
        if row["standing"]
        else stranger(row["member"])
        for row in rows
    )
    return Room(id, rows[0]["name"], bool(rows[0]["direct"]), members) if rows else None


async def shared_with(tx: Transaction, member: str) -> dict[str, str]:
    """From the id of each room that they are in, apart from DMs, to its name."""
    sql = """SELECT id, name FROM console_rooms room
             JOIN console_members m ON m.workspace = room.workspace AND m.room = room.id AND member = :member
             WHERE room.workspace = :workspace AND direct = 0 ORDER BY name"""
    rows = await tx.run(sql, member=member)
    return {row["id"]: row["name"] for row in rows}


async def create(tx: Transaction, name: str, members: Iterable[str], *, dm: str = "") -> str | None:
    """Make a room and return its id, or None if the name is taken. For a DM, `dm` gives the id."""
    sql = """INSERT INTO console_rooms VALUES (:workspace, :id, :name, :direct, 0)
             ON CONFLICT DO NOTHING RETURNING id"""
    rows = await tx.run(sql, id=dm or tasks.new_id(), name=name, direct=int(bool(dm)))
    for row in rows:
        await add(tx, row["id"], members)
    return rows[0]["id"] if rows else None


def dm_id(handle: str, person: str) -> str:
    return tasks.new_id(f"{handle} {person}")


async def open_dm(tx: Transaction, handle: str, person: str) -> str:
    await create(tx, handle, [agent(handle).id, person], dm=dm_id(handle, person))
    return dm_id(handle, person)


async def names(tx: Transaction) -> dict[str, str]:
    """From the id of each room, apart from DMs, to its name."""
    rows = await tx.run("SELECT id, name FROM console_rooms WHERE workspace = :workspace AND direct = 0")
    return {row["id"]: row["name"] for row in rows}


async def add(tx: Transaction, room: str, members: Iterable[str]) -> None:
    sql = "INSERT INTO console_members VALUES (:workspace, :room, :member) ON CONFLICT DO NOTHING"
    await tx.run_each(sql, ({"room": room, "member": member} for member in members))
    tx.signal(signals.CONSOLE_ROOM, room)


async def remove(tx: Transaction, room: str, members: Iterable[str]) -> None:
    sql = "DELETE FROM console_members WHERE workspace = :workspace AND room = :room AND member = :member"
    await tx.run_each(sql, ({"room": room, "member": member} for member in members))
    tx.signal(signals.CONSOLE_ROOM, room)


async def rename(tx: Transaction, room: str, name: str) -> None:
    sql = "UPDATE console_rooms SET name = :name WHERE workspace = :workspace AND id = :room"
    await tx.run(sql, room=room, name=name)
    tx.signal(signals.CONSOLE_ROOM, room)


async def delete(tx: Transaction, room: Room) -> None:
    await remove(tx, room.id, (member.id for member in room.members))
    await tx.run("DELETE FROM console_rooms WHERE workspace = :workspace AND id = :room", room=room.id)
