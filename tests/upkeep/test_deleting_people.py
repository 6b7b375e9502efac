"""Deleting a person erases their words where those went, and changes nothing else."""

import pytest

from bot.app.upkeep import people
from bot.core.config.load import load
from bot.core.workspace import opened
from storage import steps as s
from storage import tasks
from storage.chat import Person
from storage.database import StorageError, Transaction
from storage.journal import Journal
from tests.api.client import as_person
from tests.stand_ins.model import call, says
from tests.storage.rows import ANN
from tests.upkeep.test_deleting import dumped, holding

EVERY_TABLE = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'conclusions_%'"


def steps_of(team, thread):
    sql = "SELECT body FROM steps JOIN tasks ON id = task WHERE thread = ? ORDER BY seq"
    return [body for (body,) in team.query(sql, thread.root)]


async def test_a_task_that_their_words_never_reached_is_untouched(team, cli):
    await team.start(tables=team.linking("ann", "bob"))
    team.model.will("Noted.", "Done: restart the gateway", call("ops__deploy", service="restart the gateway"))
    await (await team.dms("bob", "irreversible\nrestart the gateway")).sees("Noted.")
    private = await team.dms("ann", "what did we do?")
    await private.sees("Done: restart the gateway")
    waiting = await team.dms("ann", "do it again")
    card = await waiting.card()
    await team.idle()
    before = steps_of(team, private), steps_of(team, waiting)

    assert "these tasks" not in await cli("delete", "person", "bob", "--yes")
    assert (steps_of(team, private), steps_of(team, waiting)) == before
    team.model.will("It is live.")
    await waiting.click("ann", card, "Approve")
    await waiting.sees("It is live.")
    assert team.ops.ledger == ["deploy restart the gateway"]


async def test_where_they_spoke_only_text_changes_and_only_from_then_on(team, cli):
    await team.start(tables=team.linking("ann", "bob"))
    team.model.will(call("ops__deploy", service="api"), "That was irreversible.", "Yes: irreversible.")
    thread = await team.says("ann", "@helper ship it")
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("That was irreversible.")
    await thread.reply("bob", "irreversible")
    await thread.sees("Yes: irreversible.")
    await team.idle()

    await cli("delete", "person", "bob", "--yes")
    stored = "".join(steps_of(team, thread))
    assert '"effect":"irreversible"' in stored
    assert "That was irreversible." in stored and "Yes: [deleted]." in stored
    ann = await as_person(team, "ann")
    await ann.ok("GET", f"tasks/{await ann.newest('finished')}/steps")


async def test_a_waiting_call_that_held_their_words_is_withdrawn_and_never_runs_altered(team, cli):
    await team.start(tables=team.linking("ann", "bob"))
    team.model.will("Which?", call("ops__deploy", service="the quokka service"))
    thread = await team.says("ann", "@helper ship one")
    await thread.sees("Which?")
    await thread.reply("bob", "the quokka service")
    await thread.card()
    await team.idle()

    team.model.will("Which one, then?")
    await cli("delete", "person", "bob", "--yes")
    await thread.sees("Withdrawn", buttons=set())
    await thread.sees("Which one, then?")
    assert not team.ops.ledger and not holding(dumped(team, EVERY_TABLE), "quokka")


async def test_a_run_that_fails_at_any_commit_is_finished_by_the_next(team, monkeypatch, tmp_path):
    await team.start(tables=team.linking("ann", "bob"))
    team.model.will("Fed.", "Which?", call("delegate", task="Find: the quokka is loose"))
    team.model.will("Found: the quokka is loose", says("Yes, the quokka is loose"))
    await (await team.dms("bob", "feed my quokka", files={"a.txt": b"quokka"})).sees("Fed.")
    thread = await team.says("ann", "@helper what is wrong?")
    await thread.sees("Which?")
    await thread.reply("bob", "the quokka is loose", files={"b.txt": b"quokka"})
    await thread.sees("Yes, the quokka")
    await team.idle()
    await team.bot.stop()
    send, left = Transaction.send, 0

    async def failing(tx, *closing):
        nonlocal left
        if closing and (left := left - 1) == 0:
            raise StorageError("The disk is full.")
        return await send(tx, *closing)

    async with opened(load(team.bot.path)) as workspace:
        monkeypatch.setattr(Transaction, "send", failing)
        for commits in range(1, 100):  # Each run gets one commit further than the last.
            left = commits
            try:
                await people.delete_person(workspace, Person("console", "bob", "Bob"))
                break
            except StorageError:
                continue
    assert 5 < commits < 99
    assert not holding(dumped(team, EVERY_TABLE), "quokka") and not list(
        tmp_path.glob("data/tasks/*/inbox/*")
    )


@pytest.mark.parametrize("platform", ["console"])
async def test_a_short_message_of_theirs_goes_from_the_relay_and_the_title_of_a_branch(team, cli):
    await team.start(tables=team.linking("ann", "bob"))
    team.model.will("Hello.", "Noted.", "Hi.")
    thread = await team.says("ann", "@helper hello")
    await thread.sees("Hello.")
    [(id,)] = team.query("SELECT id FROM tasks")
    await cli.go_remote(team.bot, "bob")
    await cli("task", "reply", id, "quokka")
    await thread.sees("Noted.")
    await (await team.says("bob", "@helper quokka")).sees("Hi.")
    cli.environment = {}
    await cli("task", "branch", team.query("SELECT id FROM tasks WHERE title = 'quokka'")[0][0])
    await team.idle()

    await cli("delete", "person", "bob", "--yes")
    assert not holding(dumped(team, EVERY_TABLE), "quokka")


async def test_the_databases_work_grows_no_faster_than_the_number_of_tasks(team):
    team.configure()

    async def instructions(workspace, count):
        """SQLite's own, to delete someone who began a third of so many tasks and spoke in another third."""
        bob = Person("slack", f"U{count}", "Bob")
        async with workspace.store.transaction() as tx:
            for number in range(count):
                asker, speaker = [(bob, bob), (ANN, bob), (ANN, ANN)][number % 3]
                new = tasks.Task(tasks.new_id(), "helper", "dm", asker, "slack", "C1", tasks.new_id(), "Look")
                journal = await Journal.open(tx, await tasks.create(tx, new))
                journal.add(s.Said("C1", new.thread, speaker, f"look at item {number}", "request"))
                journal.add(s.RunStarted(), s.TookIn(), s.RunEnded("finished"))
                await journal.save(wake_at=None)
        ticks = []
        await workspace.store.connection.set_progress_handler(lambda: ticks.append(1), 100)
        deleted = await people.delete_person(workspace, bob)
        assert len(deleted.own) == len(deleted.others) == count / 3
        return len(ticks)

    async with opened(load(team.bot.path)) as workspace:
        assert await instructions(workspace, 60) * 15 > await instructions(workspace, 600)


async def test_a_batch_whose_edited_call_held_their_words_is_withdrawn_whole(team, cli):
    await team.start(tables=team.linking("ann", "bob"))
    team.model.will(
        "Noted.", says(*(call("ops__deploy", service=it, notes="bob's own words") for it in "ab")), "Over."
    )
    thread = await team.says("ann", "@helper hello")
    await thread.sees("Noted.")
    await thread.reply("bob", "bob's own words")
    await thread.card()
    await thread.reply("ann", "edit 2 service=c")
    await thread.card("Edited proposal")
    await team.idle()

    await cli("delete", "person", "bob", "--yes")
    await thread.sees("Over.")
    assert team.ops.ledger == []
    for table in ("steps", "outbox"):
        assert "own words" not in str(team.query(f"SELECT * FROM {table}"))
