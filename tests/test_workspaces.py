"""Two workspaces in one process, with the same agent handle, user ids and room ids."""

from bot.core.config.load import load
from bot.core.workspace import opened
from bot.operations import keys
from bot.operations.caller import Caller
from gate.roles import OPERATOR
from tests.bots import COMMAND, Process
from tests.platforms import slack
from tests.stand_ins.model import KEY, call
from tests.team import Team
from tests.waiting import until


async def test_two_workspaces_share_nothing(model, ops, tmp_path):
    async with slack.open_chat() as north_chat, slack.open_chat() as south_chat:
        north, south = teams = [
            Team(chat, model, Process(tmp_path / name), ops)
            for name, chat in (("north", north_chat), ("south", south_chat))
        ]
        for team in teams:
            team.bot.folder.mkdir()
            team.configure(provider="openai", mcp=[])
            team.room = await team.chat.room("ann", "bob")
        assert (north.room, north.chat.reference("ann")) == (south.room, south.chat.reference("ann"))
        north.bot.command = ("sh", "-c", f'exec {COMMAND} "$@" --config {south.bot.path}', "sh")
        await north.bot.start()
        try:

            async def south_is_up():
                return (await south.bot.health())[0] == 200

            await until(south_is_up)
            async with opened(load(north.bot.path)) as workspace:
                await keys.set_key(Caller(workspace, OPERATOR, "cli"), "default", f"{KEY}-north")
            model.will(call("write_file", path="heron.txt", content="heron"), "The code word is heron.")
            thread = await north.says("ann", "@helper make up a code word")
            await thread.sees("heron", "Finished")
            await thread.reply("ann", "remember the code word is heron")
            await thread.sees("Kept")

            model.will(
                call("list_files"), call("search_tasks", words="code word"), call("my_tasks"), "No idea."
            )
            await (await south.says("ann", "@helper what is the code word?")).sees("No idea.", "Finished")
        finally:
            await north.bot.stop()

    assert "heron" not in model.requests[-1].system + model.requests[-1].heard
    assert "no other tasks" in model.requests[-1].results[0]
    assert north.query("SELECT own_key, tokens FROM spend") == [(1, 240)]
    assert south.query("SELECT own_key, tokens FROM spend") == [(0, 480)]
