"""Whatever goes wrong, a task ends, and whoever asked hears of it."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from adapters.errors import Refused
from adapters.mattermost.directory import Directory
from bot.core.config.load import load
from bot.core.workspace import opened
from bot.delivery.sending.sender import Sender
from bot.operations.caller import Caller
from bot.operations.tasks import deciding
from bot.operations.tasks.acting import create_task, reply_to_task
from bot.operations.tasks.reading import list_waiting, read_task
from storage.chat import Person
from tests.console.visitors import Visitor
from tests.stand_ins.model import call, says
from tests.team import Thread
from tests.waiting import until

DEPLOY = call("ops__deploy", service="api")


@asynccontextmanager
async def from_outside(team):
    async with opened(load(team.bot.path)) as workspace:
        yield Caller(workspace, Person("console", "ada", "Ada"), "cli")


async def test_a_summary_that_is_itself_too_long_is_not_tried_for_ever(team):
    await team.start()
    team.model.will(call("list_files"))
    team.model.answer = lambda request: says("prompt is too long", status=400)

    await (await team.says("ann", "@helper go")).sees("outgrown", "Failed")


async def test_an_empty_answer_to_a_follow_up_is_a_failure(team):
    await team.start()
    team.model.will("It is 41.", "")
    thread = await team.says("ann", "@helper what is live?")
    await thread.sees("It is 41.", "Finished")
    await thread.reply("ann", "and before that?")

    await thread.sees("gave no answer", "Failed")


@pytest.mark.logs_errors
@pytest.mark.parametrize("fault", ["hangs", "breaks"])
async def test_a_message_is_answered_even_if_what_goes_with_it_never_comes(team, patch, fault):
    async def fetch(request):
        await asyncio.sleep(60 if fault == "hangs" else 0)
        raise KeyError("posts")

    patch("bot.engine.run.gathering._patiently", fetch)
    patch("bot.engine.run.gathering.PATIENCE", 0.1)
    await team.start()
    team.model.will("Hello.")

    await (await team.says("ann", "@helper hi")).sees("Hello.", "could not be fetched", "Finished")


@pytest.mark.logs_errors
async def test_a_mention_that_cannot_be_taken_in_is_told_so(team, patch):
    async def refuse(*arguments):
        raise Refused("The server said no.")

    patch("bot.engine.tasks.starting.create", refuse)
    await team.start()

    await (await team.says("ann", "@helper hi")).sees("could not take that in", "The server said no.")


async def test_an_edit_that_is_refused_is_told_why(team):
    await team.start(tables={"limits": {"tasks_per_minute": 1}})
    team.model.will("Hello.")
    await (await team.says("ann", "@helper hi")).sees("Hello.")
    thread = await team.says("ann", "one more")
    await team.chat.edit("ann", team.room, thread.root, "@helper one more")

    await thread.sees("which is the limit")


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_thread_that_outlives_its_root_still_gets_answers(team):
    await team.start()
    team.model.will("Hello.", "Still here.")
    thread = await team.says("ann", "@helper hi")
    await thread.sees("Hello.", "Finished")
    await team.chat.delete("ann", team.room, thread.root)
    await thread.reply("bob", "@helper are you there?")

    await thread.sees("Still here.")


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_childs_card_arrives_though_its_parent_woke_before_the_root_was_posted(team):
    await team.start()
    team.model.will(call("delegate", task="Ship the api."), DEPLOY)
    async with from_outside(team) as ada:
        with team.chat.refusing_posts():
            task = await create_task(ada, "helper", "have it shipped")
            await until(team.audit)
            await reply_to_task(ada, task.id, "and be quick")
            await until(lambda: not team.query("SELECT 1 FROM tasks WHERE parent IS NULL AND wake_at > 0"))

    await team.gets_dm("ada", "Deploy (ops)")


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_line_kept_on_a_childs_card_is_kept_to_the_roots_room(team):
    await team.start()
    team.model.will(call("delegate", task="Ship the api."), DEPLOY, "Not shipped.", "It was turned down.")
    async with from_outside(team) as ada:
        await create_task(ada, "helper", "have it shipped")
        await team.gets_dm("ada", "Deploy (ops)")
        [card] = await list_waiting(ada)
        await deciding.decide(
            ada, card.task, card.number, "reject", reason="I resign on Friday", remember=True
        )
        await team.gets_dm("ada", "It was turned down.")

    assert team.query("SELECT room FROM memory") == [(await team.chat.dm("ada"),)]


async def test_the_answer_to_a_long_run_notifies_the_requester(team, patch):
    patch("bot.delivery.view.thread.NOTIFY_AFTER", -1)
    await team.start()
    team.model.will("Hello.")

    assert (await (await team.says("ann", "@helper hi")).sees("Hello.", "Finished")).notified == {"ann"}


async def test_a_task_whose_root_is_taken_by_a_quick_reply_posts_another(team, patch):
    note, replied = Sender._note, asyncio.Event()

    async def slow_to_note_a_root(sender, jobs, **options):
        if jobs[0].wanted.starts_thread and jobs[0].sent.pages:
            await replied.wait()
        await note(sender, jobs, **options)

    patch(Sender, "_note", slow_to_note_a_root)
    await team.start()
    team.model.answer = lambda request: says("Hello." if "what is this" in request.heard else "It is 41.")
    async with from_outside(team) as ada:
        await create_task(ada, "helper", "what is live?")
    thread = Thread(team.chat, await team.chat.dm("ada"), (await team.gets_dm("ada", "what is live?")).id)
    await thread.reply("ada", "what is this?")
    await thread.sees("Hello.")
    replied.set()

    assert (await team.gets_dm("ada", "It is 41.")).thread not in (None, thread.root)


async def test_a_record_that_cannot_be_read_is_said_in_the_thread(team):
    await team.start()
    thread = await team.says("ann", "@helper hello")
    await team.model.asked()
    await team.bot.stop()
    team.query("UPDATE steps SET body = '{}' WHERE seq = 1")
    await team.bot.start()

    await thread.sees("cannot be read")


@pytest.mark.logs_errors
async def test_a_task_that_cannot_be_advanced_says_so_in_its_thread(team, patch):
    patch("bot.engine.run.advance.decide", lambda record, rules: 1 / 0)
    await team.start()
    thread = await team.says("ann", "@helper hello")

    await thread.sees("broke on my side", "I keep trying")


async def test_a_post_that_arrives_nowhere_is_marked_wherever_else_its_task_shows(team, patch):
    async def closed(directory, person):
        raise Refused("That DM is closed.")

    patch(Directory, "dm", closed)
    await team.start()
    team.model.will("Hello.")
    thread = await team.says("ada", "@helper hi")
    await thread.sees("Hello.", "Finished")
    await thread.reply("ada", "ship it")
    request = await team.model.asked()
    await team.chat.remove(team.room)
    request.reply(DEPLOY)
    await until(team.audit)
    [(shut_out,)] = team.query("SELECT id FROM tasks")
    team.model.will("It is 41.")

    async with from_outside(team) as ada:
        rootless = await create_task(ada, "helper", "what is live?")
        await team.idle()
        for id, kind in ((shut_out, "card"), (rootless.id, "answer")):
            *earlier, refused, note = (entry.post for entry in (await read_task(ada, id)).entries)
            assert refused.kind == kind and "could not post this" in note.text
            assert "could not post" not in str(earlier)

    page = await (await Visitor.signed_in(team, "ada")).get(f"/tasks/{shut_out}")
    assert page.text.count("could not post this") == 1


@pytest.mark.parametrize("platform", ["matrix-encrypted"])
async def test_a_message_that_cannot_be_decrypted_is_told_so_and_answered_once_it_can(team, patch):
    patch("adapters.matrix.keys.LATE_KEY_SECONDS", 0.01)
    await team.start()
    team.model.will("Hello.")

    async with team.chat.users["ann"].holding_back_keys():
        thread = await team.says("ann", "@helper hi")
        await thread.sees("cannot decrypt this")

    await thread.sees("Hello.", "Finished")
    assert len(team.model.requests) == 1


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_file_that_slack_withholds_is_told_with_the_missing_scope(team):
    await team.start()
    team.chat.workspace.apps["helper"].scopes.remove("files:read")
    team.model.will("I have no file.")

    await (await team.dms("ann", "read it", files={"a.txt": b"text"})).sees("was not saved", "files:read")
