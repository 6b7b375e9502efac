"""Serves the pages of the agents, of what each may use, and of their models' keys."""

from aiohttp import web

from bot.operations import keys
from bot.operations.agents import list_agents, pause_agent
from bot.surfaces.console.visit import Visit, button, to
from gate.policy import matches
from skills.tool import Tool


async def show(visit: Visit) -> web.Response:
    config = visit.workspace.config
    agents = []
    for listed in await list_agents(visit.access):
        handle = listed.handle
        toolbox, skills = visit.site.resources.toolbox(handle, frozenset(config.sources(handle)), child=False)
        tools = [(tool, _gating(visit, handle, tool)) for _, tool in sorted(toolbox.tools.items())]
        agents.append((handle, listed, config.agents[handle], tools, skills))
    return await visit.page("agents", agents=agents)


def _gating(visit: Visit, handle: str, tool: Tool) -> str:
    agent = visit.workspace.config.agents[handle]
    if matches(tool.name, agent.two_approvals):
        return "Needs two approvals"
    if (grant := agent.grants.get(tool.name)) and not tool.personal:
        return f"Granted by {grant.granted_by}{' for some arguments' * bool(grant.when)}"
    if tool.personal or tool.effect == "irreversible" or matches(tool.name, [*agent.ask, *agent.approvals]):
        return "Asks first"
    return "Asks for some calls" if tool.asks else ""


async def show_keys(visit: Visit) -> web.Response:
    return await visit.page("keys", stored={key.model: key for key in await keys.list_keys(visit.access)})


async def set_key(visit: Visit) -> web.Response:
    await keys.set_key(visit.access, visit.part("model"), next(iter(visit.fields("key")), ""))
    return to("/keys")


remove_key = button(keys.remove_key, then="/keys")
pause = button(pause_agent, then="/agents", paused=True)
resume = button(pause_agent, then="/agents", paused=False)
