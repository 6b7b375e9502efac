"""An admin pausing a whole agent. Its tasks halt before their next move, and no message is lost."""

from storage import audit, notes, tasks
from storage.chat import Person
from storage.database import Transaction


async def set_paused(tx: Transaction, agent: str, paused: bool, admin: Person, route: str) -> None:
    await audit.log(tx, "pause" if paused else "resume", admin.account, route, None, agent=agent)
    await tasks.wake_working(tx, agent)
    await (notes.write(tx, "paused", {agent: admin.account}) if paused else notes.remove(tx, "paused", agent))
