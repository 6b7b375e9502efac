"""What the tests of tasks that come back share."""

import pytest

from storage.database import now
from tests.clocks import move_the_clock
from tests.waiting import until

everywhere = pytest.mark.parametrize("platform", ["slack", "matrix", "mattermost"])


async def crash(team):
    """kill -9, once all that the bot has to say is sent, and start again."""
    await team.idle()
    await team.bot.kill()
    await team.bot.start()


async def later(team, patch, milliseconds):
    """The bot is down while this much time passes."""
    await team.bot.stop()
    move_the_clock(patch, milliseconds)
    await team.bot.start()


async def in_state(team, state):
    await until(lambda: team.query("SELECT 1 FROM tasks WHERE state = ?", state), f"a {state} task")


async def past(at):
    await until(lambda: now() > at, "the time to pass")


async def notifies(team, message, person="ann"):
    """On Matrix, Synapse itself says whom it has notified."""
    assert message.notified == {person}
    if team.chat.platform == "matrix":

        async def listed():
            found = (await team.chat.users[person].request("GET", "/notifications"))["notifications"]
            return [each for each in found if each["event"]["event_id"] == message.id]

        assert len(await until(listed, "Synapse's notification")) == 1
