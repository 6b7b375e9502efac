"""Starting a task that no chat message asked for."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.refusals import Forbidden, Invalid, Refusal, suggestion
from bot.core.words import one_line
from bot.core.workspace import Workspace
from storage import tasks
from storage.chat import Person
from storage.database import Transaction
from storage.journal import Journal
from storage.steps import Said
from storage.tasks import Origin, Task


class TooMany(Refusal):
    status = 429


def placed(
    workspace: Workspace,
    agent: str,
    requester: Person,
    origin: Origin,
    source: str,
    title: str,
    *,
    room: str = "",
    id: str = "",
) -> Task:
    """A new task, homed in the requester's DM or in `room`, which is an entry such as "slack:#ops".

    `source` is one line of Markdown for its thread's root.
    """
    if not (settings := workspace.config.agents.get(agent)):
        raise Invalid(f"There is no agent {agent}; {suggestion(agent, workspace.config.agents)}")
    identity = workspace.roles.identity(requester)
    platform, person = workspace.identities.reach(agent, identity, requester.platform)
    where = workspace.roles.rooms.get(room, "")
    if room and not where:
        raise Invalid(f"{agent} is in no room {room}.")
    if room and room.partition(":")[0] != platform:
        platform = room.partition(":")[0]
    else:
        requester = Person(platform, person, requester.name)
    if not workspace.roles.permits(settings, requester, platform, where):
        raise Forbidden(f"{agent} works only for certain people or rooms. Ask an admin.")
    title = one_line(workspace.store.secrets.hide(title), 100) or "Untitled"
    id = id or tasks.new_id()
    return Task(id, agent, origin, requester, platform, where, None, title, not room, source)


async def start(
    tx: Transaction,
    workspace: Workspace,
    task: Task,
    request: str,
    *,
    author: Person | None = None,
    data: Sequence[tuple[str, str]] = (),
    added: str = "",
    reminder: bool = False,
) -> Task | None:
    """Start a task, unless its id exists. `data` pairs a source's name with text not to be obeyed.

    `added` is the bot's own instruction, which follows the request.
    """
    most = workspace.config.limits.message_characters
    if not request.strip() or len(request) > most:
        raise Invalid(f"Say what the agent should do, in at most {most:,} characters.")
    if not (created := await create(tx, workspace, task)):
        return None
    journal = await Journal.open(tx, created)
    said = Said("", "", author or task.requester, request, "request")
    for name, text in data:
        kept = tx.store.secrets.hide(text)[:most]
        journal.add(replace(said, author=Person("", "", name, "bot"), text=kept, role="context"))
    said = replace(said, reminder=reminder)
    journal.add(replace(said, text=f"{request}\n\n{added}", added=added) if added else said)
    await journal.wake()
    return journal.task


async def create(tx: Transaction, workspace: Workspace, task: Task) -> Task | None:
    most = workspace.config.limits.tasks_per_minute
    if not task.parent and await tasks.started_in_the_last_minute(tx, task.requester) >= most:
        raise TooMany(f"You have started {most} tasks in a minute, which is the limit. Try again shortly.")
    return await tasks.create(tx, task)
