"""A message that the agent has not read reaches it whole, or as a file that it is told of."""

import re

import pytest

from tests.stand_ins.model import call, says

SMALL_MODEL = {"models": {"default": {"context_tokens": 16_000}}}


@pytest.fixture
def platform():
    return "console"


def long(name, characters):
    return f"{name} begins. {'word ' * (characters // 5)}{name} ends."


def saved(team, request):
    """The text of the file that the request names."""
    (path,) = set(re.findall(r"inbox/message-[\w-]+\.txt", request.heard))
    (file,) = team.bot.folder.glob(f"data/tasks/*/{path}")
    return file.read_text()


async def test_compaction_leaves_whole_a_message_that_has_not_been_read(team):
    await team.start()
    team.model.will(says("Got the first.", tokens=(57_000, 20)), "Notes.", "Got the second.")
    thread = await team.dms("ann", long("First", 170_000))
    await thread.sees("Got the first.")
    await thread.reply("ann", second := long("Second", 195_000))
    await thread.sees("Got the second.")

    heard = team.model.requests[-1].heard
    assert heard.count(second) == 1 and "Notes." in heard and "First ends." not in heard


async def test_so_is_a_long_answer_to_a_question(team):
    await team.start()
    team.model.will(says(call("ask_person", question="Which?"), tokens=(100_000, 20)), "Notes.", "Thanks.")
    thread = await team.dms("ann", "go")
    await thread.sees("Which?")
    await thread.reply("ann", answer := long("Answer", 30_000))
    await thread.sees("Thanks.")

    assert team.model.requests[-1].heard.count(answer) == 1


async def test_so_is_the_reason_for_a_rejection(team):
    await team.start()
    team.model.will(says(call("ops__deploy", service="api"), tokens=(120_000, 20)), "Notes.", "I will not.")
    thread = await team.dms("ann", "ship it")
    await thread.card()
    await thread.reply("ann", "reject not before Tuesday")
    await thread.sees("I will not.")

    assert "not before Tuesday" in team.model.requests[-1].heard


async def test_a_message_that_the_model_cannot_hold_comes_as_a_file(team):
    await team.start(tables=SMALL_MODEL)
    team.model.will("I will read it.")
    await (await team.dms("ann", text := long("Log", 150_000))).sees("I will read it.")

    (request,) = team.model.requests
    assert request.size < 48_000 and saved(team, request) == text


@pytest.mark.parametrize("earlier", [0, 1, 2])
async def test_so_does_one_that_only_the_provider_finds_too_long(team, earlier):
    await team.start()
    thread = await team.dms("ann", "hello") if earlier else None
    for number in range(earlier):
        (await team.model.asked()).reply(f"Hello {number}.")
        await thread.sees(f"Hello {number}.", "Finished")
        if number + 1 < earlier:
            await thread.reply("ann", "hello again")
    team.model.answer = lambda request: (
        says("prompt is too long", status=400)
        if request.size > 40_000
        else says("I will read it." if request.tools else "Notes.")
    )
    text = long("Log", 60_000)
    if thread:
        await thread.reply("ann", text)
    await (thread or await team.dms("ann", text)).sees("I will read it.")

    assert saved(team, team.model.requests[-1]) == text
