from tests.stand_ins.model import call, says
from tests.waiting import until


def echo(request):
    return says("Heard: ", request.news.rpartition('"text": "')[2].partition('"')[0])


async def test_what_was_said_while_the_bot_was_down_is_answered_once(team):
    await team.start()
    team.model.answer = echo
    known = await team.says("ann", "@helper one")
    await known.sees("one", "Finished")
    dm = await team.chat.dm("bob")
    await team.idle()
    await team.bot.stop()
    await known.reply("ann", "two")
    mention = await team.says("bob", "@helper three")
    for number in range(130):
        await team.says("ada", f"chatter {number}")
    direct = await team.says("bob", "four", room=dm)
    await team.bot.start()

    for thread, word in ((known, "two"), (mention, "three"), (direct, "four")):
        await thread.sees(word, "Finished")
    await team.restart()
    await team.settle()
    assert len(team.model.requests) == 4


async def test_a_message_written_and_edited_while_the_bot_was_down_is_read_once(team):
    await team.start()
    await team.bot.stop()
    thread = await team.says("ann", "@helper when is lunch?")
    await team.chat.edit("ann", team.room, thread.root, "@helper when is supper?")
    team.model.will("At six.", "At seven.")
    await team.bot.start()
    await thread.sees("At six.", "Finished")
    await thread.reply("ann", "and tomorrow?")
    await thread.sees("At seven.")

    assert team.model.requests[-1].heard.count("supper") == 1


async def test_history_from_before_the_very_first_start_is_never_work(team, tmp_path):
    await team.start()
    await team.bot.stop()
    await team.says("ann", "@helper an old request")
    for file in (tmp_path / "data").glob("threadwork.db*"):
        file.unlink()
    await team.bot.start()
    await team.settle()

    assert not team.model.requests


async def test_a_dropped_connection_shows_in_health_and_is_caught_up(team):
    await team.start()
    team.model.answer = echo

    async def unhealthy():
        status, reason = await team.bot.health()
        return status == 503 and f"{team.chat.platform}/helper" in reason

    async with team.chat.cut_off():
        await until(unhealthy)
        thread = await team.says("ann", "@helper anyone there")
    await thread.sees("anyone there", "Finished", seconds=45)
    assert len(team.model.requests) == 1


async def test_refused_posts_arrive_afterwards_once_even_across_a_restart(team):
    await team.start()
    team.model.will("The answer.")
    with team.chat.refusing_posts():
        thread = await team.says("ann", "@helper hello")
        await until(lambda: team.query("SELECT 1 FROM tasks WHERE state = 'finished'"))
        await team.restart()
        assert not await thread.posts()

    await thread.sees("The answer.")
    await team.idle()
    assert len(await thread.posts()) == 1


async def test_a_post_whose_receipt_is_lost_is_not_posted_again(team):
    await team.start()
    team.model.will("The answer.")
    team.chat.lose_next_receipt()
    thread = await team.says("ann", "@helper hello")

    await thread.sees("The answer.", "Finished")
    await team.idle()
    assert len(await thread.posts()) == 1


async def test_a_task_shut_out_of_its_room_goes_on_in_the_requesters_dm(team):
    await team.start()
    await team.says("ann", "@helper ship the api")
    request = await team.model.asked()
    await team.chat.remove(team.room)
    team.model.will("It is live.")
    request.reply(call("ops__deploy", service="api"))

    await team.gets_dm("ann", "I cannot post in the thread of “ship the api”")
    card = await team.gets_dm("ann", "Deploy (ops)")
    await team.chat.click("ann", await team.chat.dm("ann"), card.id, "Approve")
    await team.gets_dm("ann", "It is live.")
