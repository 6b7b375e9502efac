"""Standing permissions are written in the config. Each change to them goes into the audit log at start."""

from bot.core.workspace import Workspace
from storage import audit, notes


async def audit_changes(workspace: Workspace) -> None:
    agents = workspace.config.agents.items()
    now = {
        f"{handle} {tool}": grant.granted_by
        for handle, agent in agents
        for tool, grant in agent.grants.items()
    }
    async with workspace.store.transaction() as tx:
        tx.lock("grants")
        before = await notes.read(tx, "grants")
        for action, changed in (
            ("revoke", before.items() - now.items()),
            ("grant", now.items() - before.items()),
        ):
            for name, admin in sorted(changed):
                agent, _, tool = name.partition(" ")
                await audit.log(
                    tx,
                    action,
                    admin if action == "grant" else "operator",
                    "config",
                    None,
                    agent=agent,
                    tool=tool,
                )
                await notes.remove(tx, "grants", name)
        await notes.write(tx, "grants", now)
