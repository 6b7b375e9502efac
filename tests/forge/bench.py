from types import SimpleNamespace

from skills.builtin import files
from skills.checkouts.commands import noting_trees
from skills.forge.tools import tools
from skills.settings import Shell
from skills.shell import shell_tool
from storage import steps as s
from storage.secrets import Secrets
from tests.tools import Bench


class ForgeBench(Bench):
    def __init__(self, folder, forges):
        shell = Shell(private_hosts=["127.0.0.1"])
        super().__init__(folder, [*tools(forges, shell), *files.TOOLS, noting_trees(shell_tool(shell))])
        self.store = SimpleNamespace(secrets=Secrets(it.settings.token.get_secret_value() for it in forges))
        self.forge = forges[0]

    async def approve(self, name, /, **arguments):
        """A call whose card has been approved, for the test to run and check when it likes."""
        tool, context = self.tools[name], self.plan(name, **arguments)
        self.add(s.Started(context.call, tool.effect, await tool.preview(context, arguments)))
        return Approved(tool, context, arguments)


class Approved:
    def __init__(self, tool, context, arguments):
        self.tool, self.context, self.arguments = tool, context, arguments
        preview = context.approved
        self.card = "\n".join([preview.target, *map(": ".join, preview.facts), preview.diff])

    async def run(self):
        return await self.tool.run(self.context, self.arguments)

    async def happened(self):
        return await self.tool.check(self.context, self.arguments)

    async def run_and_check(self):
        """Its check must tell before from after."""
        assert not await self.happened()
        result = await self.run()
        assert await self.happened() is True
        return result
