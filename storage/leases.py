"""Which tasks an external agent's harness may claim, and which it holds."""

from storage.journal import Journal


async def update(journal: Journal, *, wanted: bool) -> None:
    """Follow the task. A lease ends, and its token with it, when a card waits or the run is over."""
    tx, task, record = journal.tx, journal.task, journal.record
    ended = any(step.kind == "run ended" for step in record.steps[task.length :])
    if ended or record.card or record.stop:
        await tx.run("DELETE FROM leases WHERE task = :task", task=task.id)
    if wanted:
        await tx.run(
            """INSERT INTO leases VALUES (:workspace, :task, :agent, NULL, 0, 1)
               ON CONFLICT (task) DO UPDATE SET its_turn = 1""",
            task=task.id,
            agent=task.agent,
        )
    tx.signal("leases", task.id)
