"""The audit log. This is the only code that touches it, and it only ever adds."""

import json

from storage.database import Transaction


async def log(
    tx: Transaction, action: str, actor: str, route: str, task: str | None, **detail: object
) -> None:
    await tx.run(
        "INSERT INTO audit VALUES (:workspace, :now, :action, :actor, :route, :task, :detail)",
        action=action,
        actor=actor,
        route=route,
        task=task,
        detail=json.dumps(tx.store.secrets.hide_within(detail)),
    )
