"""`threadwork agent` and `threadwork memory`."""

from typing import Annotated

from cyclopts import App, Parameter

from bot.operations import agents
from bot.operations import memory as lines
from bot.surfaces.cli.client import HERE, Where, ask, do
from bot.surfaces.cli.printing import AsJson, table, when

app, memory = App(name="agent"), App(name="memory")

Handle = Annotated[str, Parameter(help="The agent's handle.")]
LineId = Annotated[str, Parameter(help="The line's id, from `memory list`.")]


@app.command(name="list")
async def list_agents(*, json: AsJson = False, where: Where = HERE) -> None:
    """List the agents."""
    table(
        await ask(where, agents.list_agents),
        json,
        "No agents.",
        agent=lambda agent: agent.handle + " (paused)" * agent.paused,
        model=lambda agent: agent.model or f"external, last poll {when(agent.last_poll)}",
        platforms=lambda agent: ", ".join([*agent.platforms, "console"]),
        description=lambda agent: agent.description,
    )


@app.command
async def pause(agent: Handle, /, *, where: Where = HERE) -> None:
    """Have an agent keep its messages and do nothing."""
    await do(where, agents.pause_agent, agent, True)


@app.command
async def resume(agent: Handle, /, *, where: Where = HERE) -> None:
    """Have a paused agent go on."""
    await do(where, agents.pause_agent, agent, False)


@memory.command(name="list")
async def list_memory(agent: Handle = "", /, *, json: AsJson = False, where: Where = HERE) -> None:
    """List the lines that agents remember."""
    table(
        await ask(where, lines.list_memory, agent),
        json,
        "Nothing is remembered.",
        id=lambda line: line.id,
        agent=lambda line: line.agent,
        author=lambda line: line.author_name,
        applies=lambda line: "everywhere" if line.room is None else "in one room",
        line=lambda line: line.line,
    )


@memory.command
async def add(
    agent: Handle, /, *line: Annotated[str, Parameter(help="What to keep.")], where: Where = HERE
) -> None:
    """Have an agent keep a line, for every room."""
    await do(where, lines.remember, agent, " ".join(line))


@memory.command
async def share(id: LineId, /, *, where: Where = HERE) -> None:
    """Make a line of yours apply in every room."""
    await do(where, lines.share_memory, id)


@memory.command
async def forget(id: LineId, /, *, where: Where = HERE) -> None:
    """Delete a line."""
    await do(where, lines.forget, id)
