"""What one process asks of the process that holds an account's gateway, and the answers, as JSON."""

from storage import signals
from storage.database import Transaction

ABANDONED_AFTER = 600_000


async def take_answer_or_ask(tx: Transaction, id: str, account: str, question: str) -> str | None:
    """Remove and return the answer if it has come. Otherwise ask, even if that has been done before."""
    sql = "DELETE FROM errands WHERE id = :id AND answer IS NOT NULL RETURNING answer"
    for row in await tx.run(sql, id=id):
        return str(row["answer"])
    sql = """INSERT INTO errands VALUES (:workspace, :id, :account, :question, NULL, :now)
             ON CONFLICT DO NOTHING"""
    await tx.run(sql, id=id, account=account, question=question)
    tx.signal(signals.QUESTION.of(account), id)
    return None


async def unanswered(tx: Transaction, id: str) -> list[str]:
    """The question with this id, if someone still waits for its answer."""
    sql = "SELECT question FROM errands WHERE id = :id AND answer IS NULL AND created_at > :since"
    return [row["question"] for row in await tx.run(sql, id=id, since=tx.now - ABANDONED_AFTER)]


async def answer(tx: Transaction, id: str, answer: str) -> list[str]:
    """Store an answer and delete the abandoned questions, whose ids it returns."""
    await tx.run("UPDATE errands SET answer = :answer WHERE id = :id", id=id, answer=answer)
    tx.signal(signals.ANSWER.of(id), id)
    sql = "DELETE FROM errands WHERE workspace = :workspace AND created_at < :since RETURNING id"
    return [row["id"] for row in await tx.run(sql, since=tx.now - ABANDONED_AFTER)]
