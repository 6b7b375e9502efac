"""Models do not write exactly what they are asked to."""

import pytest

from bot.core import think_tags
from bot.core.silence import is_silence, without_its_beginning, without_the_word
from tests.stand_ins.model import call, says


@pytest.mark.parametrize(
    "answer",
    [
        *("NO_REPLY", "NO_REPLY.", "**NO_REPLY**", "`NO_REPLY`", '"NO_REPLY"', "[NO_REPLY]", "<NO_REPLY/>"),
        *(
            r"NO\_REPLY",
            "NO REPLY",
            "no_reply",
            "```\nNO_REPLY\n```",
            "NO_REPLY 👍",
            "NO_REPLY (thanks)",
        ),
    ],
)
def test_the_word_for_silence_counts_in_any_dress(answer):
    assert is_silence(answer) and without_the_word(answer) == without_its_beginning(answer) == ""


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ("The deploy failed.\n\n**NO_REPLY**", "The deploy failed."),
        ("The deploy failed. NO_REPLY", "The deploy failed."),
        ("NO_REPLY\n\nBut the deploy failed.", "But the deploy failed."),
        ("No reply.", "No reply."),
        ("The sender is set by NO_REPLY", "The sender is set by NO_REPLY"),
        ("NO_REPLY is the sender's address.", "NO_REPLY is the sender's address."),
    ],
)
def test_the_word_never_hides_an_answer(answer, shown):
    assert not is_silence(answer) and without_the_word(answer) == shown


def test_no_part_of_the_word_or_of_a_thought_shows_while_it_streams():
    for answer in ("**NO_REPLY**", "<think>Hm.</think>\n`NO_REPLY`"):
        drafts = (think_tags.answer_so_far(answer[:end]) for end in range(len(answer) + 1))
        assert set(map(without_its_beginning, drafts)) == {""}
    assert without_its_beginning("Done.\n\n**NO_RE") == "Done."


@pytest.mark.parametrize(
    "answer", ["Qwen writes <think>Hm.</think>\n\nfirst.", "It ends with `</think>`.", "```\n</think>\n```"]
)
def test_an_answer_about_think_tags_stays_whole(answer):
    assert think_tags.split(answer) == ("", answer)


async def test_thanks_get_no_answer_and_the_thread_never_shows_the_word(real_team):
    team = await real_team.start()
    team.model.will(says("`NO_REPLY`", call("list_files")), "It is 41.\n\n**NO_REPLY**", "**NO_REPLY.**")
    thread = await team.says("ann", "@helper what is live?")
    await thread.sees("It is 41.", "Finished")
    await team.heard(await thread.reply("ann", "thanks"))
    await team.settle()

    [post] = await thread.posts()
    assert len(team.model.requests) == 3 and "REPLY" not in post.text + await thread.unfold(post)
