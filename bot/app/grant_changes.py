"""Writes to the audit log, at start, each change to the standing permissions in the config."""

from bot.core.config.schema import Config
from storage import audit, notes
from storage.database import Store


async def audit_changes(store: Store, config: Config) -> None:
    grants = {handle: agent.grants for handle, agent in config.agents.items()}
    now = {f"{handle} {tool}": it.granted_by for handle in grants for tool, it in grants[handle].items()}
    async with store.transaction() as tx:
        tx.lock("grants")
        before = await notes.read(tx, "grants")
        revoked, granted = before.items() - now.items(), now.items() - before.items()
        for action, changed in (("revoke", revoked), ("grant", granted)):
            for name, admin in sorted(changed):
                agent, _, tool = name.partition(" ")
                actor = admin if action == "grant" else "operator"
                await audit.log(tx, action, actor, "config", None, agent=agent, tool=tool)
                await notes.remove(tx, "grants", name)
        await notes.write(tx, "grants", now)
