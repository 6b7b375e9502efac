"""Lines that people chose to have an agent keep."""

from dataclasses import asdict, dataclass, fields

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


async def put(tx: Transaction, memory: Memory) -> None:
    await tx.run(
        """INSERT INTO memory VALUES (:workspace, :id, :agent, :line, :author, :author_name, :task, :platform,
               :room, :created_at) ON CONFLICT (workspace, id) DO UPDATE SET room = :room""",
        **asdict(memory),
    )


async def remove(tx: Transaction, id: str) -> None:
    await tx.run("DELETE FROM memory WHERE workspace = :workspace AND id = :id", id=id)
