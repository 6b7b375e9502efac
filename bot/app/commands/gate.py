"""`threadwork gate`."""

from contextlib import AsyncExitStack
from typing import Annotated

from cyclopts import App, Parameter

from bot.app.gate_explanation import explain as points_of
from bot.core.config.lines import line_of
from bot.core.config.load import Loaded
from bot.core.identities import named_roles
from bot.core.refusals import Invalid, Refusal, suggestion
from bot.surfaces.cli.common import DEFAULT_CONFIG, ConfigPath, configured
from bot.surfaces.cli.printing import say
from skills.arguments import converted
from skills.tool import Tool
from storage.parts import Call

app = App(name="gate")


@app.command
async def explain(
    agent: Annotated[str, Parameter(help="The agent's handle.")],
    tool: Annotated[str, Parameter(help="The tool's full name, such as `ops__deploy`.")],
    /,
    *arguments: Annotated[str, Parameter(help="The call's arguments, each as `NAME=VALUE`.")],
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Say what a call would need, and which line of the config says so. Nothing is called."""
    with configured(config) as loaded:
        if odd := [each for each in arguments if "=" not in each]:
            raise Invalid(f"Write each argument as NAME=VALUE, unlike {odd[0]}.")
        found = await _tool(loaded, agent, tool)
        given = converted(dict(each.split("=", 1) for each in arguments), found.schema)
        text, roles = config.read_text("utf-8-sig"), named_roles(loaded.config)
        for sentence, key in points_of(loaded.config, roles, agent, found, Call("", tool, given)):
            line = line_of(text, key) if key else None
            place = f"{config}:{line}" if line else "the environment"
            say(f"{sentence} ({place}, {'.'.join(key)})" if key else sentence)
        if complaint := found.complaint(given):
            say(f"With these arguments it would fail before it reached the gate. {complaint}")


async def _tool(loaded: Loaded, agent: str, name: str) -> Tool:
    from bot.engine.agents.resources import Resources
    from bot.operations.tools.catalogue import own_tools

    if agent not in loaded.config.agents:
        raise Invalid(f"There is no agent {agent}; {suggestion(agent, loaded.config.agents)}")
    async with AsyncExitStack() as stack:
        resources = Resources(loaded, own_tools)
        resources.open(stack)
        if (server := resources.servers.get(name.partition("__")[0])) and (problem := await server.start()):
            raise Refusal(f"Only its server can say what {name} is. {problem}")
        tools = resources.toolbox(agent, frozenset(loaded.config.sources(agent)), child=False)[0].tools
    if name not in tools:
        raise Invalid(f"{agent} has no tool {name}; {suggestion(name, tools)}")
    return tools[name]
