"""Writes to the audit log, at start, each change to the standing permissions in the config."""

import json

from bot.core.config.schema import Config
from storage import audit, notes
from storage.database import Store


async def audit_changes(store: Store, config: Config) -> None:
    now = {
        " ".join([handle, tool, *([json.dumps(grant.when)] if grant.when else [])]): grant.granted_by
        for handle, agent in config.agents.items()
        for tool, grant in agent.grants.items()
    }
    async with store.transaction() as tx:
        tx.lock("grants")
        before = await notes.read(tx, "grants")
        revoked, granted = before.items() - now.items(), now.items() - before.items()
        for action, changed in (("revoke", revoked), ("grant", granted)):
            for name, admin in sorted(changed):
                agent, tool, *when = name.split(" ", 2)
                limit = {"when": json.loads(when[0])} if when else {}
                actor = admin if action == "grant" else "operator"
                await audit.log(tx, action, actor, "config", None, agent=agent, tool=tool, **limit)
                await notes.remove(tx, "grants", name)
        await notes.write(tx, "grants", now)
