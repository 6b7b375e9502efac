"""Stores the lines that people chose to have an agent keep."""

import secrets
from dataclasses import asdict, dataclass, fields

from storage import notes
from storage.database import Transaction


@dataclass(frozen=True, slots=True)
class Memory:
    id: str
    agent: str
    line: str
    author: str
    author_name: str
    task: str | None
    platform: str
    room: str | None
    """The one room in which it applies. None for everywhere."""
    created_at: int


async def select(tx: Transaction, condition: str = "1 = 1", **values: object) -> list[Memory]:
    sql = f"SELECT * FROM memory WHERE workspace = :workspace AND {condition} ORDER BY created_at, id"
    return [Memory(**{f.name: row[f.name] for f in fields(Memory)}) for row in await tx.run(sql, **values)]


async def applying_in(tx: Transaction, agent: str, platform: str, room: str) -> list[Memory]:
    condition = "agent = :agent AND (room IS NULL OR (platform = :platform AND room = :room))"
    return await select(tx, condition, agent=agent, platform=platform, room=room)


async def get(tx: Transaction, id: str) -> Memory | None:
    return next(iter(await select(tx, "id = :id", id=id)), None)


async def kept_in(tx: Transaction, platform: str, room: str) -> list[Memory]:
    return await select(tx, "platform = :platform AND room = :room", platform=platform, room=room)


async def has_private_lines(tx: Transaction, agent: str, platform: str) -> bool:
    sql = """SELECT 1 FROM memory WHERE workspace = :workspace AND agent = :agent AND platform = :platform
             AND room IS NOT NULL LIMIT 1"""
    return bool(await tx.run(sql, agent=agent, platform=platform))


async def put(tx: Transaction, memory: Memory) -> None:
    await tx.run(
        """INSERT INTO memory VALUES (:workspace, :id, :agent, :line, :author, :author_name, :task, :platform,
               :room, :created_at) ON CONFLICT DO NOTHING""",
        **asdict(memory),
    )
    await new_version(tx)


async def share(tx: Transaction, id: str) -> bool:
    """Makes a line apply everywhere, and says whether it still exists."""
    sql = "UPDATE memory SET room = NULL WHERE workspace = :workspace AND id = :id RETURNING id"
    shared = await tx.run(sql, id=id)
    await new_version(tx)
    return bool(shared)


async def remove(tx: Transaction, id: str) -> None:
    await tx.run("DELETE FROM memory WHERE workspace = :workspace AND id = :id", id=id)
    await new_version(tx)


async def new_version(tx: Transaction) -> None:
    """Notes that the lines have changed, so that each run reads them again before its next step."""
    await notes.write(tx, "memory", {"version": secrets.token_hex(8)})
