from tests.bots import COMMAND
from tests.ops import Ops
from tests.stand_ins.model import call, says
from tests.waiting import until


async def test_from_a_mention_through_a_kill_to_an_approved_result(real_team, platform, tmp_path):
    if platform == "matrix":  # Once as people run it: the installed command, with an MCP server on stdio.
        real_team.bot.command, real_team.ops = (COMMAND,), Ops(tmp_path)
    team = await real_team.start()
    team.model.will(says("Checking what is live.", call("ops__lookup", service="api")))
    with team.ops.holding():
        thread = await team.says("ann", "@helper ship the api")
        await thread.sees("Checking what is live.", buttons={"Stop"})
        correction = await thread.reply("ann", "sorry, I meant the worker")
        await until(lambda: team.query("SELECT 1 FROM heard WHERE message = ?", correction))
    request = await team.model.asked()
    assert "version 41" in request.news and "I meant the worker" in request.news
    request.reply("Switching to the worker.", call("ops__deploy", service="worker"))
    card = await thread.card("Switching to the worker.")

    await team.bot.kill()
    await team.bot.start()
    await thread.click("bob", card, "Approve")
    await thread.sees("This waits for Ann")
    team.model.will("The worker is live.")
    await thread.click("ann", card, "Approve")
    await thread.sees("The worker is live.", "Finished")

    await team.idle()
    assert team.ops.ledger == ["lookup api", "deploy worker"]
    assert sum("Deploy (ops)" in post.text and "Proposal" in post.text for post in await thread.posts()) == 1
    assert len(team.model.requests) == 3
    assert await team.bot.stop() == 0
    assert "Traceback" not in team.bot.log


async def test_a_call_cut_off_by_a_kill_is_never_run_again_blindly(real_team):
    team = await real_team.start()
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.says("ann", "@helper ship the api")
    with team.ops.holding():
        await thread.click("ann", await thread.card(), "Approve")
        await team.ops.started("deploy api")
        await team.bot.kill()
    await team.bot.start()

    doubt = await thread.sees("Did this happen?", buttons={"It happened", "It did not happen"})
    await thread.click("ann", doubt, "It happened")
    await thread.sees("It is live.")
    assert team.ops.ledger == ["deploy api"]
