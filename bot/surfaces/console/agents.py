"""Shows the agents, and what each may use."""

from aiohttp import web

from bot.operations.agents import list_agents, pause_agent
from bot.surfaces.console.visit import Visit, button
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
        return f"Granted by {grant.granted_by}"
    if tool.personal or tool.effect == "irreversible" or matches(tool.name, agent.ask):
        return "Asks first"
    return "Asks for some calls" if tool.asks else ""


pause = button(pause_agent, then="/agents", paused=True)
resume = button(pause_agent, then="/agents", paused=False)
