"""A change that has started is never reported as not run, and a stop always gets through."""

import asyncio

import pytest

from bot.app import service
from bot.delivery.view import reply
from tests.programs import program
from tests.stand_ins.model import call
from tests.waiting import until

SLOW = call("shell", command="echo ran >> ledger; until [ -e go ]; do sleep 0.02; done; echo all done")


async def running(team, **settings):
    """A thread whose command has begun, and that command's ledger."""
    program("bwrap")
    await team.start(**settings)
    team.model.will(SLOW)
    thread = await team.says("ann", "@helper go")
    return thread, (await until(lambda: list(team.bot.folder.glob("data/tasks/*/ledger"))))[0]


async def test_a_stopped_command_is_listed_and_asks_before_it_runs_again(team):
    thread, ledger = await running(team)
    team.model.will("I stopped.", SLOW)
    await thread.reply("ann", "stop")
    await thread.sees("Stopped by Ann", "These changes stay", "(outcome unknown)")
    assert "may have taken effect" in team.model.requests[1].results[0]

    await thread.reply("ann", "continue")
    await thread.card("Run a command")
    assert ledger.read_text() == "ran\n"


async def test_a_shutdown_lets_a_command_finish(real_team):
    team = real_team
    thread, ledger = await running(team)
    stopping = asyncio.create_task(team.bot.stop())
    await until(lambda: "Shutting down" in team.bot.log)
    ledger.with_name("go").touch()
    await stopping
    team.model.will("It ran.")
    await team.bot.start()

    await thread.sees("It ran.", "Finished")
    assert "all done" in team.model.requests[1].results[0] and ledger.read_text() == "ran\n"


async def test_a_command_that_outlasts_a_shutdown_is_unconfirmed(team, patch):
    patch(service, "GRACE_SECONDS", 0.1)
    thread, ledger = await running(team)
    await team.restart()

    await thread.sees("Did this happen? Run a command")
    assert len(team.model.requests) == 1 and ledger.read_text() == "ran\n"


async def test_a_command_that_failed_halfway_is_among_the_changes(team):
    program("bwrap")
    await team.start(max_steps=1)
    team.model.will(call("shell", command="touch made; false"), "It failed.")
    thread = await team.says("ann", "@helper go")

    await thread.sees("These changes stay", "touch made; false (failed)")


@pytest.mark.logs_errors
async def test_stop_interrupts_the_model_after_the_reply_could_not_be_drawn(team, patch):
    def broken(*arguments):
        tries.append(arguments)
        raise ValueError("it cannot be drawn")

    tries = []
    patch(reply, "progress", broken)
    await team.start()
    thread = await team.says("ann", "@helper go")
    request = await team.model.asked()
    await until(lambda: tries)
    await thread.reply("ann", "stop")

    await thread.sees("Stopped by Ann")
    await until(lambda: request.closed)
