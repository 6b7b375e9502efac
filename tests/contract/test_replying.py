import re

from tests.stand_ins.model import call, says
from tests.waiting import until


async def test_one_reply_fills_in_and_ends_as_the_result_with_its_steps_folded(team):
    await team.start()
    lookups = [call("ops__lookup", service=name) for name in ("api", "worker")]
    team.model.will(says("Checking both.", *lookups, thought="They may differ."))
    with team.ops.holding():
        thread = await team.says("ann", "@helper what is live?")
        progress = await thread.sees("Checking both.", "Lookup (ops)", "Working", buttons={"Stop"})
        await until(lambda: len(team.ops.ledger) == 2, "both reads to run side by side")
        team.model.will("Both run 41.")

    answer = await thread.sees("Both run 41.", "Finished", buttons=set())
    assert answer.id == progress.id and not answer.notified
    assert "Checking both." not in answer.text and "They may differ." not in answer.text
    unfolded = await thread.unfold(answer)
    assert unfolded.count("Lookup (ops)") == 2 and "They may differ." in unfolded


async def test_markdown_is_drawn_natively_and_pings_nobody(team):
    await team.start()
    pings = f"@channel @here @all @room <!channel> @bob <@{team.chat.reference('bob')}>"
    team.model.will(f"| Service | Version |\n|---|---|\n| api | **41** |\n\n{pings}\n\n```\na < b\n```")
    answer = await (await team.says("ann", "@helper versions?")).sees("a < b", "Finished")

    assert answer.tables == [[["Service", "Version"], ["api", "41"]]]
    assert not answer.notified


async def test_a_long_answer_goes_on_in_further_messages_with_nothing_dropped(team):
    await team.start()
    paragraphs = [f"Point {number}. " + "word " * 40 for number in range(100)]
    thread = await team.says("ann", "@helper tell me everything")
    request = await team.model.asked()
    request.stream("\n\n".join(paragraphs[:30]))
    await thread.sees("Point 29.")
    request.reply("\n\n" + "\n\n".join(paragraphs[30:]))

    await thread.sees("Point 99.", "Finished")
    await team.idle()
    text = " ".join(post.text for post in await thread.posts())
    assert re.findall(r"Point (\d+)\.", text) == [str(number) for number in range(100)]


async def test_a_huge_answer_is_a_short_message_and_a_file(team):
    await team.start()
    huge = "\n\n".join(f"Point {number}." for number in range(9000))
    team.model.will(huge)
    thread = await team.says("ann", "@helper tell me everything")
    assert len((await thread.sees("answer.md", "Finished")).text) < 2500

    await team.idle()
    assert [post.files for post in await thread.posts() if post.files] == [{"answer.md": huge.encode()}]


async def test_the_agent_can_tag_one_person_on_purpose(team):
    await team.start()
    team.model.will(call("tag_person", name="Bob", message="Can you review this, @channel?"), "I asked Bob.")
    thread = await team.says("ann", "@helper get a review")

    assert (await thread.sees("Can you review this")).notified == {"bob"}


async def test_a_failure_is_a_new_message_that_says_what_to_do(team):
    await team.start()
    team.model.will(says("your credit is used up", status=402))
    thread = await team.says("ann", "@helper hello")

    assert (await thread.sees("out of credit", "Failed", "continue")).notified == {"ann"}
    await thread.marked("❗")
