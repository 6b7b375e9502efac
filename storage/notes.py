"""Small values that must outlive a restart, such as an account's cursors or an agent's pause."""

from collections.abc import Mapping

from storage.database import Transaction


async def read(tx: Transaction, owner: str) -> dict[str, str]:
    sql = "SELECT name, value FROM notes WHERE workspace = :workspace AND owner = :owner"
    return {row["name"]: row["value"] for row in await tx.run(sql, owner=owner)}


async def write(tx: Transaction, owner: str, notes: Mapping[str, str]) -> None:
    await tx.run_each(
        """INSERT INTO notes VALUES (:workspace, :owner, :name, :value)
           ON CONFLICT (workspace, owner, name) DO UPDATE SET value = :value""",
        ({"owner": owner, "name": name, "value": value} for name, value in notes.items()),
    )


async def remove(tx: Transaction, owner: str, name: str) -> None:
    sql = "DELETE FROM notes WHERE workspace = :workspace AND owner = :owner AND name = :name"
    await tx.run(sql, owner=owner, name=name)
