"""What goes wrong on Matrix alone, with the whole bot behind the adapter."""

import time

import pytest

from tests.stand_ins.model import call
from tests.waiting import until

DEPLOY = call("ops__deploy", service="api")


async def test_a_host_whose_clock_is_ten_minutes_ahead_drops_no_message_or_decision(team, patch):
    real = time.time_ns
    patch(time, "time_ns", lambda: real() + 600 * 10**9)
    patch(time, "time", lambda: time.time_ns() / 10**9)
    await team.start()
    await team.bot.stop()
    thread = await team.says("ann", "@helper ship the api")
    team.model.will(DEPLOY, "It is live.")
    await team.bot.start()
    await thread.card()
    await thread.reply("ann", "approve")

    await thread.sees("It is live.")
    assert team.ops.ledger == ["deploy api"]


@pytest.mark.parametrize("encrypted", [True])
async def test_a_card_outlasts_a_new_token_and_its_new_device(team):
    await team.start()
    team.model.will(DEPLOY, "It is live.")
    thread = await team.says("ann", "@helper ship the api")
    await thread.card()
    await team.chat.users["helper"].sign_in_again()
    await team.restart(matrix=team.chat.account("helper"))
    await thread.reply("ann", "approve")

    await thread.sees("It is live.")
    assert team.ops.ledger == ["deploy api"]


async def test_a_room_id_with_capitals_and_no_server_is_taken_as_it_is(team):
    await team.start()
    assert ":" not in team.room and team.room != team.room.lower()
    elsewhere = await team.chat.room("ann")
    await team.restart(rooms=[f"matrix:{team.room}"])
    team.model.will("Hello.")

    await (await team.says("ann", "@helper hi")).sees("Hello.")
    await (await team.says("ann", "@helper hi", room=elsewhere)).sees("only for certain people or rooms")


async def test_a_thousand_streamed_pieces_cost_an_edit_a_second_at_most(team):
    await team.start()
    began = time.monotonic()
    thread = await team.says("ann", "@helper write")
    request = await team.model.asked()
    pieces = list(range(1000))

    async def streamed():
        for _ in range(25):
            request.stream(f"w{pieces.pop(0)} ")
        return not pieces

    await until(streamed)
    request.reply("The end.")
    answer = await thread.sees("w999 The end.", "Finished")
    assert answer.edits <= 2 + time.monotonic() - began
