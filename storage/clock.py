"""What the database knows of the host's clock, which may have been wrong."""

from storage import notes, signals
from storage.database import Transaction

Gap = tuple[int, int]
"""From and until when the bot did not see time pass. It was down, or its clock jumped."""

SHORTEST_GAP = 2 * 60 * 60 * 1000
_SEEN, _GAPS = "clock", "clock gaps"


async def gaps(tx: Transaction) -> list[Gap]:
    """Note the time, and return every gap before it. A running bot must call this each hour."""
    seen = int((await notes.read(tx, _SEEN, _GAPS)).get("seen", tx.now))
    found = {int(start): int(end) for start, end in (await notes.read(tx, _GAPS)).items()}
    if tx.now - seen > SHORTEST_GAP:
        found[seen] = tx.now
        await notes.write(tx, _GAPS, {str(seen): str(tx.now)})
    for start in [start for start, end in found.items() if end > tx.now]:  # The clock has gone back.
        if start < tx.now:
            found[start] = tx.now
            await notes.write(tx, _GAPS, {str(start): str(tx.now)})
        else:
            del found[start]
            await notes.remove(tx, _GAPS, str(start))
    await notes.write(tx, _SEEN, {"seen": str(tx.now)})
    return sorted(found.items())


async def pull_back(tx: Transaction) -> None:
    """Bring wake-ups, leases and sign-ins that were set by a clock that was ahead back within reach."""
    sql = """UPDATE tasks SET wake_at = :now
             WHERE workspace = :workspace AND wake_at > :now AND updated_at > :now RETURNING id"""
    for row in await tx.run(sql):
        tx.signal(signals.TASK_DUE, row["id"])
    for row in await tx.run(
        "UPDATE leases SET until = :now + lasts WHERE workspace = :workspace AND until > :now + lasts"
        " RETURNING agent"
    ):
        tx.signal(signals.LEASES, f"@{row['agent']}")
    # Not tokens: a clock that is wrongly behind would then end them all, and scripts cannot sign in again.
    await tx.run(
        """UPDATE credentials SET created_at = :now, expires_at = :now + (expires_at - created_at)
           WHERE workspace = :workspace AND created_at > :now AND kind <> 'token'"""
    )
