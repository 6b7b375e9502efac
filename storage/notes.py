"""Small values that must outlive a restart, such as an account's cursors or an agent's pause."""

from collections.abc import Mapping

from storage.database import Transaction, among


async def read(tx: Transaction, owner: str, *also: str) -> dict[str, str]:
    """An owner's notes. Those of `also` are fetched with them, and kept for the rest of the transaction."""
    if owner not in tx.notes:
        listed, owners = among((owner, *also))
        sql = f"SELECT * FROM notes WHERE workspace = :workspace AND owner IN {listed}"
        rows = await tx.run(sql, **owners)
        for each in owners.values():
            tx.notes[each] = {row["name"]: row["value"] for row in rows if row["owner"] == each}
    return dict(tx.notes[owner])


async def write(tx: Transaction, owner: str, notes: Mapping[str, str]) -> None:
    tx.notes.pop(owner, None)
    sql = """INSERT INTO notes VALUES (:workspace, :owner, :name, :value)
             ON CONFLICT (workspace, owner, name) DO UPDATE SET value = :value"""
    await tx.run_each(sql, ({"owner": owner, "name": name, "value": value} for name, value in notes.items()))


async def remove(tx: Transaction, owner: str, name: str) -> None:
    tx.notes.pop(owner, None)
    sql = "DELETE FROM notes WHERE workspace = :workspace AND owner = :owner AND name = :name"
    await tx.run(sql, owner=owner, name=name)
