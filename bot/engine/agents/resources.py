"""The models, servers and tools that a workspace's agents share, from start to close."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from bot.core import keys
from bot.core.config.errors import ConfigError
from bot.core.config.load import Loaded
from bot.core.config.schema import Config
from bot.core.refusals import suggestion
from bot.engine.agents.toolbox import Toolbox
from bot.engine.models.interface import ModelError
from bot.engine.models.roster import Roster
from gate.policy import matches
from skills.library import SHIPPED, Library, Skill, read_skill_tool
from skills.sandbox.mounts import mount_problems
from skills.shell import shell_tool
from skills.tool import Tool
from storage.database import Store

if TYPE_CHECKING:
    from skills.forge.client import Forge
    from skills.mcp import Server

log = logging.getLogger(__name__)

TOOLBOXES_KEPT = 64
OwnTools = Callable[[Config, str, Sequence["Forge"], bool], Iterator[Tool]]
"""Gives the tools that come with Threadwork. Some call operations, so they come from a layer above."""


class Resources:
    def __init__(self, loaded: Loaded, own_tools: OwnTools) -> None:
        self._own_tools = own_tools
        self._config, self._folder, self._data_dir = loaded.config, loaded.folder, loaded.data_dir
        self.roster = Roster(loaded)
        self.library = Library([SHIPPED, *(loaded.folder / folder for folder in self._config.skills)])
        self.forges: dict[str, Forge] = {}
        self.servers: dict[str, Server] = {}
        self._toolboxes: dict[object, tuple[object, Toolbox, list[Skill]]] = {}

    def open(self, stack: AsyncExitStack) -> None:
        """Make the clients, which connect to nothing yet."""
        agents = self._config.agents.values()
        stack.push_async_callback(self.roster.close)
        of_documents = {self._config.forge_of(name) for agent in agents for name in agent.knowledge} - {""}
        for name in sorted({name for agent in agents for name in agent.forges} | of_documents):
            from skills.forge.client import Forge

            self.forges[name] = Forge(name, self._config.forges[name])
            stack.push_async_callback(self.forges[name].close)
        for name in sorted({name for agent in agents for name in agent.mcp}):
            from skills.mcp import Server

            self.servers[name] = Server(name, self._config.mcp[name], self._folder)
            stack.push_async_callback(self.servers[name].close)

    async def start(self, store: Store, stack: AsyncExitStack) -> list[tuple[str, str]]:
        """Connect and check everything. Returns passing problems by key; lasting ones raise."""
        self.open(stack)
        await self.roster.learn_rates(store)
        async with store.reading() as tx:
            stored = await keys.stored(tx)
        passing = await asyncio.gather(
            *(self._check_model(name, stored) for name in self._config.models_in_use),
            *map(self._check_forge, self.forges),
            *map(self._start_server, self.servers),
        )
        problems = [problem for handle in self._config.agents for problem in self._loose_ends(handle)]
        mounts = mount_problems(self._config.shell.mounts, self._folder, self._data_dir)
        if problems := problems + [("shell.mounts", problem) for problem in mounts]:
            raise ConfigError(*problems)
        return [problem for problem in passing if problem]

    def toolbox(self, handle: str, allowed: frozenset[str], *, child: bool) -> tuple[Toolbox, list[Skill]]:
        """An agent's tools and skills, from those of the config's tables that `allowed` names."""
        served = [server.tools for name, server in self.servers.items() if f"mcp.{name}" in allowed]
        key, made_from = (handle, allowed, child), (served, self.library.skills())
        if key not in self._toolboxes or self._toolboxes[key][0] != made_from:
            if len(self._toolboxes) > TOOLBOXES_KEPT:
                self._toolboxes.clear()
            outside = [*self._declared(allowed), *(tool for tools in served for tool in tools)]
            self._toolboxes[key] = made_from, *self._assemble(handle, allowed, outside, child)
        return self._toolboxes[key][1:]

    def _assemble(
        self, handle: str, allowed: frozenset[str], outside: Sequence[Tool], child: bool
    ) -> tuple[Toolbox, list[Skill]]:
        agent = self._config.agents[handle]
        forges = [forge for name, forge in self.forges.items() if f"forges.{name}" in allowed]
        own = [
            tool
            for tool in self._own_tools(self._config, handle, forges, child)
            if (tool.name in agent.tools if tool.opt_in else matches(tool.name, agent.tools))
        ]
        names = {tool.name for tool in (*own, *outside)}
        if not agent.token and self._config.models[agent.model].web_search:
            own, names = [tool for tool in own if tool.name != "web_search"], names | {"web_search"}
        chosen = (skill for skill in self.library.skills() if matches(skill.name, agent.skills))
        skills = [skill for skill in chosen if names.issuperset(skill.needs)]
        own = self._with_skills(own, skills)
        if forges:  # Last, so that it wraps the shell that the agent really gets.
            from skills.checkouts.commands import noting_trees

            own = [noting_trees(tool) if tool.name == "shell" else tool for tool in own]
        return Toolbox.of(own, outside), skills

    def _with_skills(self, own: list[Tool], skills: list[Skill]) -> list[Tool]:
        """Adds the tool that reads them, and puts their folders in the shell's sandbox."""
        if not skills:
            return own
        folders = [skill.file.parent for skill in skills]
        tools = [shell_tool(self._config.shell, folders) if tool.name == "shell" else tool for tool in own]
        return [*tools, read_skill_tool(skills, in_shell=any(tool.name == "shell" for tool in own))]

    def _declared(self, allowed: frozenset[str]) -> Iterator[Tool]:
        for name, settings in self._config.tools.items():
            if f"tools.{name}" in allowed:
                from skills.declared import declared_tool

                yield declared_tool(name, settings, self._folder)

    async def _check_model(self, name: str, stored: dict[str, str]) -> tuple[str, str] | None:
        client = self.roster.client(name, stored)
        try:
            problem = await client.provider.check()
        except ModelError as error:
            return f"models.{name}", f"{error} Check base_url and the network."
        if problem and not problem.certain:
            return f"models.{name}.{problem.key}", problem.text
        if problem and client.own_key:
            return f"models.{name}", "the provider rejects the workspace's stored key; set or remove it"
        if problem:
            raise ConfigError((f"models.{name}.{problem.key}", problem.text))
        return None

    async def _check_forge(self, name: str) -> tuple[str, str] | None:
        if not (problem := await self.forges[name].check()):
            return None
        if problem[0] == "token":
            raise ConfigError((f"forges.{name}.token", problem[1]))
        return f"forges.{name}.{problem[0]}", problem[1]

    async def _start_server(self, name: str) -> tuple[str, str] | None:
        return (f"mcp.{name}", problem) if (problem := await self.servers[name].start()) else None

    def _loose_ends(self, handle: str) -> Iterator[tuple[str, str]]:
        """Find tools that the config names in vain, and prices that a cap lacks."""
        config, agent = self._config, self._config.agents[handle]
        known = self.toolbox(handle, frozenset(config.sources(handle)), child=False)[0].tools
        unheard = tuple(f"{name}__" for name in agent.mcp if not self.servers[name].tools)
        for key in ("tools", "ask", "two_approvals", "grants", "approvals"):
            for pattern in getattr(agent, key):
                in_full = key in ("grants", "approvals")
                found = pattern in known if in_full else any(matches(name, [pattern]) for name in known)
                if not (found or pattern.startswith(unheard)):
                    yield f"agents.{handle}.{key}", f"it has no tool {pattern}; {suggestion(pattern, known)}"
        for tool, grant in agent.grants.items():
            arguments = known[tool].schema.get("properties", {}) if tool in known else grant.when
            for name in (name for name in grant.when if name not in arguments):
                yield (
                    f"agents.{handle}.grants.{tool}.when",
                    f"it has no argument {name}; {suggestion(name, arguments)}",
                )
        for name in config.models_of(handle) if agent.max_cost or config.limits.monthly_cost else ():
            if not self.roster.rates[name]:
                fix = "a cap needs its price; add prices = { input = 3, output = 15 }"
                yield f"models.{name}.prices", fix
