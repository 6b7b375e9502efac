"""Starts the models and tools that a workspace's agents use, and checks the config against them."""

from contextlib import AsyncExitStack

from bot.config.errors import ConfigError, suggestion
from bot.models.calling import Caller
from bot.models.prices import priced
from bot.workspace import Workspace
from gate.policy import matches
from skills.builtin import TOOLS
from skills.tool import Tool, ToolError
from storage.steps import Usage


async def equip(workspace: Workspace, stack: AsyncExitStack) -> None:
    config = workspace.config
    for name in sorted({agent.model for agent in config.agents.values()}):
        caller = workspace.callers[name] = Caller.of(config.models[name])
        stack.push_async_callback(caller.provider.close)
        if problem := await caller.provider.check():
            raise ConfigError((f"models.{name}.{problem[0]}", problem[1]))
    served: dict[str, list[Tool]] = {}
    for name in sorted({name for agent in config.agents.values() for name in agent.mcp}):
        from skills import mcp

        spec = mcp.ServerSpec(name=name, cwd=workspace.folder, **dict(config.mcp[name]))
        try:
            served[name] = await stack.enter_async_context(mcp.connect(spec))
        except ToolError as error:
            raise ConfigError((f"mcp.{name}", str(error))) from None
    for handle, agent in config.agents.items():
        tools = {name: tool for name, tool in TOOLS.items() if matches(name, agent.tools)}
        workspace.tools[handle] = tools | {tool.name: tool for name in agent.mcp for tool in served[name]}
        for key in ("tools", "ask", "two_approvals"):
            for pattern in getattr(agent, key):
                if not any(matches(name, [pattern]) for name in workspace.tools[handle]):
                    known = {*TOOLS, *workspace.tools[handle]}
                    fix = f"no tool is called {pattern}; {suggestion(pattern, known)}"
                    raise ConfigError((f"agents.{handle}.{key}", fix))
        capped = agent.max_cost or config.limits.monthly_cost
        if capped and priced(Usage(1, 1), config.models[agent.model]).cost is None:
            fix = "a spending cap needs this model's price; add prices = { input = 3, output = 15 }"
            raise ConfigError((f"models.{agent.model}.prices", fix))
