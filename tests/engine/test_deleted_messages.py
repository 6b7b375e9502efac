"""A message that is deleted in chat lives on nowhere, and one that is edited reaches the title."""

import json

from tests.api.client import as_person
from tests.engine.test_long_messages import SMALL_MODEL, long
from tests.stand_ins.model import call, says
from tests.waiting import until

TABLES = ("steps", "tasks", "outbox", "inbox", "audit", "conclusions", "triggers", "memory")
FILE = {"figures.txt": b"The zebra figures."}


def traces(team, words="zebra"):
    """The tables and the task files that hold these words."""
    files = (file for file in team.bot.folder.glob("data/tasks/**/*") if file.is_file())
    return [
        *(table for table in TABLES if words in str(team.query(f"SELECT * FROM {table}"))),
        *(str(file) for file in files if words.encode() in file.read_bytes()),
    ]


async def deletes(team, person, message):
    await team.chat.delete(person, team.room, message)
    await team.settle()


async def posted(team):
    return str(
        [message.text for message in await team.chat.messages(team.room) if message.author == "helper"]
    )


async def next_prompt(team, thread):
    team.model.will("Once more.")
    await thread.reply("ann", "@helper go on")
    await thread.sees("Once more.")
    return json.dumps(team.model.requests[-1].body)


async def greeted(team, text="@helper hi"):
    team.model.will("Hello.")
    thread = await team.says("ann", text)
    await thread.sees("Hello.", "Finished")
    return thread


async def branched(team, thread):
    await thread.reply("ann", "branch")
    await thread.sees("Branched into")
    await team.idle()


async def test_its_attachment_goes_with_it_and_so_does_what_was_read_from_that(team):
    thread = await greeted(await team.start())
    reads = call("read_file", path="inbox/figures.txt"), call("search_files", text="figures")
    team.model.will(says(*reads, call("ops__lookup", service="api")), "Read.")
    slip = await thread.reply("ann", "see this", files=FILE)
    await thread.sees("Read.", "Finished")
    await branched(team, thread)
    assert len(traces(team)) == 3
    await deletes(team, "ann", slip)

    assert not traces(team)
    prompt = await next_prompt(team, thread)
    assert "zebra" not in prompt and "api runs version 41" in prompt


async def test_a_file_that_another_message_brought_too_stays_until_both_are_deleted(team):
    thread = await greeted(await team.start())
    team.model.will("One.", "Two.")
    first = await thread.reply("ann", "see this", files=FILE)
    await thread.sees("One.", "Finished")
    second = await thread.reply("bob", "and mine", files=FILE)
    await thread.sees("Two.", "Finished")

    await deletes(team, "ann", first)
    assert traces(team)
    await deletes(team, "bob", second)
    assert not traces(team)


async def test_a_file_that_is_sent_again_after_a_deletion_can_be_read(team):
    thread = await greeted(await team.start())
    team.model.will("One.", call("read_file", path="inbox/figures.txt"), "Two.")
    first = await thread.reply("ann", "see this", files=FILE)
    await thread.sees("One.", "Finished")
    await deletes(team, "ann", first)
    await thread.reply("ann", "the right one", files={"figures.txt": b"The okapi figures."})
    await thread.sees("Two.", "Finished")
    await team.restart()

    assert "okapi" in await next_prompt(team, thread) and not traces(team)


async def test_so_does_the_attachment_of_a_root_that_the_task_only_looked_back_at(team):
    await team.start()
    team.model.will("It is a table.")
    thread = await team.says("bob", "the zebra count", files=FILE)
    await thread.reply("ann", "@helper explain this file")
    await thread.sees("It is a table.", "Finished")
    await deletes(team, "bob", thread.root)

    assert not traces(team)


async def test_so_does_an_attachment_that_was_still_being_fetched(team, patch):
    from bot.engine.run import gathering

    thread, fetch = await greeted(await team.start()), gathering._gather

    async def slowly(*arguments):
        gathered = await fetch(*arguments)
        await team.chat.delete("ann", team.room, arguments[2].message)
        await until(lambda: team.query("""SELECT 1 FROM steps WHERE body LIKE '%"erased"%'"""))
        return gathered

    patch(gathering, "_gather", slowly)
    team.model.will("Nothing there.")
    await thread.reply("ann", "see this", files=FILE)
    await thread.sees("Nothing there.")

    assert not traces(team)


async def test_a_branch_from_before_the_message_never_holds_its_attachment(team):
    thread, ann = await greeted(await team.start()), await as_person(team, "ann")
    team.model.will("Read.")
    slip = await thread.reply("ann", "see this", files=FILE)
    await thread.sees("Read.", "Finished")
    await ann.ok("POST", f"tasks/{await ann.newest('finished')}/branches", step=0)
    await deletes(team, "ann", slip)

    assert not traces(team)


async def test_so_does_the_file_that_a_long_message_was_saved_in(team):
    thread = await greeted(await team.start(tables={"models": {"default": {"context_tokens": 3000}}}))
    team.model.will("Notes on the zebra.", "I will read it.")
    slip = await thread.reply("ann", long("zebra", 12_000))
    await thread.sees("I will read it.", "Finished")
    assert len(traces(team)) == 2
    await deletes(team, "ann", slip)

    assert not traces(team)


async def test_a_summary_that_was_being_written_is_not_used(team):
    await team.start(tables=SMALL_MODEL)
    thread = await greeted(team)
    team.model.will(says(call("list_files"), tokens=(15_000, 20)))
    slip = await thread.reply("ann", "my pin is zebra")
    summing = await team.model.asked()
    await team.chat.delete("ann", team.room, slip)
    await until(lambda: team.query("""SELECT 1 FROM steps WHERE body LIKE '%"erased"%'"""))
    team.model.answer = lambda request: says("Done." if request.tools else "Notes.")
    summing.reply("Her pin is zebra.")
    await thread.sees("Done.")

    assert "zebra" not in team.model.requests[-1].heard and not traces(team)


async def test_a_typed_reason_leaves_the_prompt_the_card_and_the_audit_log_and_cannot_be_kept(team):
    await team.start(approvers=["ada"])
    team.model.will(call("ops__deploy", service="api"), "I will not.", "Fine.")
    thread = await team.says("ann", "@helper ship it")
    await thread.card()
    slip = await thread.reply("ada", "reject the zebra is not ready")
    await thread.sees("I will not.")
    await thread.reply("ann", "all right")
    await thread.sees("Fine.", "Finished")
    await deletes(team, "ada", slip)

    assert not traces(team)
    assert "zebra" not in await posted(team) + str(await team.chat.dms("ada"))
    await thread.sees("Rejected by Ada.")
    assert ("reject", "word") in team.audit()
    assert "zebra" not in await next_prompt(team, thread)
    await thread.reply("ada", "remember this")
    await thread.sees("You have given no reason")


async def test_a_first_message_leaves_titles_search_and_the_roots_of_branches(team):
    thread = await greeted(await team.start(), "@helper count the zebra_herd")
    await branched(team, thread)
    ann = await as_person(team, "ann")
    await ann.ok("POST", f"tasks/{await ann.newest('finished')}/branches", text="")
    await team.gets_dm("ann", "zebra")
    await deletes(team, "ann", thread.root)

    assert not traces(team)
    assert "zebra" not in await posted(team)
    await team.gets_dm("ann", "A branch of “A deleted message”")


async def test_it_leaves_the_copy_of_a_card_which_names_the_task(team):
    await team.start(approvers=["ada"])
    team.model.will(call("ops__deploy", service="api"), "Stopped.")
    thread = await team.says("ann", "@helper ship the zebra")
    await team.gets_dm("ada", "ship the zebra")
    await deletes(team, "ann", thread.root)

    assert not traces(team) and "zebra" not in str(await team.chat.dms("ada"))


async def test_it_leaves_what_another_task_read_of_the_room(team):
    thread = await greeted(await team.start())
    slip = await team.says("bob", "my pin is zebra")
    await team.says("bob", "lunch is at noon")
    team.model.will(call("read_thread", where="room"), "Read.")
    await thread.reply("ann", "what is new here?")
    await thread.sees("Read.", "Finished")
    await deletes(team, "bob", slip.root)

    assert not traces(team)
    assert "lunch is at noon" in await next_prompt(team, thread)


async def test_an_edit_reaches_the_title_the_search_and_a_branch(team):
    thread = await greeted(await team.start(), "@helper count the zebras")
    await branched(team, thread)
    await team.chat.edit("ann", team.room, thread.root, "@helper count the okapis")
    await team.settle()

    assert team.query("SELECT title FROM tasks") == [("count the okapis",)] * 2
    assert team.query("SELECT text FROM conclusions") == [("count the okapis\nHello.",)]
    assert "count the okapis" in await posted(team) and "zebra" not in await posted(team)


async def test_an_attachment_leaves_a_subtask_that_read_it(team):
    thread = await greeted(await team.start())
    team.model.will(
        call("delegate", task="Read the file."), call("read_file", path="inbox/figures.txt"), "Seen.", "Read."
    )
    slip = await thread.reply("ann", "see this", files=FILE)
    await thread.sees("Read.", "Finished")
    assert "zebra" in team.model.requests[-2].heard
    await deletes(team, "ann", slip)

    assert not traces(team)


async def test_a_title_leaves_what_other_tasks_found_out_about_its_task(team):
    first = await greeted(await team.start(), "@helper count the zebra herd")
    team.model.will(says(call("search_tasks", words="herd"), call("my_tasks")), "Found.")
    await (await team.says("ann", "@helper what did I ask?")).sees("Found.", "Finished")
    assert all("zebra" in result for result in team.model.requests[-1].results)
    await deletes(team, "ann", first.root)

    assert not traces(team)
