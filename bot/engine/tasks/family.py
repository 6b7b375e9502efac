"""How a task and its children bear on each other. Their records change in the same transaction."""

from dataclasses import replace
from typing import Literal

from bot.core.plans import Plan, standings
from bot.core.words import one_line
from bot.core.workspace import Workspace
from bot.delivery.view import reply
from bot.engine.tasks import starting
from storage import steps as s
from storage import tasks
from storage.chat import Person
from storage.journal import Damaged, Journal

VERDICT = "\n\nYou are the reviewer. Start your answer with ACCEPT, or with REWORK and what must change."


async def role_of_a_reply(journal: Journal) -> Literal["request", "answer", "held"]:
    if journal.record.state == "question":
        return "answer"
    return "held" if journal.record.card or await journal.held_up() else "request"


async def doubts(journal: Journal) -> set[str]:
    """The signatures of calls with an unknown outcome in this task's family, or one that it branched from."""
    tx, task, record = journal.tx, journal.task, journal.record
    doubted = set(record.doubted)
    if record.open_uses and (task.parent or record.children):
        home = (await Journal.of(tx, task.home)).record if task.parent else record
        for id in (task.home, *home.branched_from):
            for other in await tasks.in_doubt(tx, id):
                theirs = (await Journal.open(tx, other)).record if other.id != task.id else record
                doubted |= theirs.doubted
                if isinstance(theirs, Damaged):  # Any call may be the one that it was in doubt about.
                    doubted |= {use.signature for use in record.open_uses}
    return doubted


async def pass_on(workspace: Workspace, journal: Journal, step: s.Step) -> None:
    tx, task = journal.tx, journal.task
    if isinstance(step, s.Spawned):
        await _spawn(workspace, journal, step)
    elif isinstance(step, s.Halted):
        child = await Journal.of(tx, step.child)
        child.add(s.StopAsked(journal.record.stop.by if journal.record.stop else None, "parent"))
        await child.wake()
    elif isinstance(step, s.RunEnded) and task.parent:
        run, parent = journal.record.runs[-1], await Journal.of(tx, task.parent)
        why = ""
        if step.ending != "finished":
            why = reply.why_it_ended(run, step, workspace.config.agents[task.agent])
        parent.add(s.Returned(task.id, step.ending, f"{why}\n{run.said}".strip(), tuple(reply.changes(run))))
        await parent.wake()


async def abandon(journal: Journal, agent: str) -> None:
    """End a subtask whose agent, or one above it, has left the config. Any other task just waits."""
    tx, task, record = journal.tx, journal.task, journal.record
    if not task.parent or not (record.stoppable or record.stop):
        return
    why = f"{agent} is no longer one of the agents."
    journal.add(*[s.RunStarted()] * (not record.run))
    for use in record.open_uses:
        journal.add(s.Finished(use.call.id, "unknown" if use.started or use.children else "skipped", why))
    journal.add(s.TookIn(), s.RunEnded("failed", why))
    await journal.save(wake_at=None)
    parent = await Journal.of(tx, task.parent)
    parent.add(s.Returned(task.id, "failed", why, tuple(reply.changes(record.runs[-1]))))
    await parent.wake()


async def report_damage(journal: Journal) -> None:
    """A subtask whose record cannot be read has failed, and its parent must not wait for it."""
    tx, task, record = journal.tx, journal.task, journal.record
    if task.parent and isinstance(record, Damaged):
        parent = await Journal.of(tx, task.parent)
        if (child := parent.record.children.get(task.id)) and not child.returned:
            parent.add(s.Returned(task.id, "failed", record.problem))
            await parent.wake()


async def _spawn(workspace: Workspace, journal: Journal, step: s.Spawned) -> None:
    tx, parent, record = journal.tx, journal.task, journal.record
    use = record.uses[step.call]
    nodes = standings(Plan.of(use), use)
    it = nodes[step.node]
    agent, title = it.node.agent or parent.agent, one_line(it.node.task, 100)
    place = parent.platform, parent.room, None
    task = tasks.Task(step.child, agent, "delegation", parent.requester, *place, title, parent.direct)
    task = replace(task, parent=parent.id, home=parent.home, saga=parent.saga)
    child = await Journal.open(tx, await starting.create(tx, workspace, task) or task)
    depth = 1 + (record.brief.depth if record.brief else 0)
    speakers = tuple(sorted(record.speakers, key=lambda person: person.account))
    child.add(s.Briefed(it.node.max_turns, depth, speakers))

    # What a model wrote is not a member's word, so it vouches for no address.
    author = Person("agent", parent.agent, f"@{parent.agent}", "bot")
    said = s.Said("", "", author, it.node.task + (VERDICT if it.node.reviews else ""), "request")
    given = [(f"output of {id}", nodes[id].output) for id in it.node.inputs]
    if it.feedback:
        given += [("your last attempt", it.output), ("its review", it.feedback)]
        again = "Your last attempt was sent back. Fix what its review names."
        said = replace(said, text=f"{said.text}\n\n{again}")
    for name, text in given:
        child.add(replace(said, author=replace(author, name=name), text=text, role="context"))
    child.add(said)
    await child.wake()
