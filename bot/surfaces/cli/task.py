"""`threadwork task`. Drawing a thread needs slow imports, so only the commands that do it pay for them."""

import sys
from contextlib import suppress
from json import loads
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from bot.core.refusals import Invalid, Missing
from bot.core.words import awaited, dollars
from bot.delivery.view.states import HALTS
from bot.operations.tasks import listing
from bot.operations.tasks.summary import Summary
from bot.surfaces.cli.client import HERE, Where, ask, connected, do, piped
from bot.surfaces.cli.printing import AsJson, dump, remark, say, table, when
from storage.chat import Json, State

if TYPE_CHECKING:
    from bot.operations.tasks.deciding import Verdict

app = App(name="task")

Id = Annotated[str, Parameter(help="A task's id, or the start of it.")]
Words = Annotated[str, Parameter(help="The text. What is piped to stdin is added to it.")]
Requester = Annotated[str, Parameter(name="--for", help="Whose task it is: a name under `[people]`.")]
CardNumber = Annotated[int | None, Parameter(help="Decide only if this is the card that waits.")]
Happened = Annotated[
    bool | None, Parameter(negative="--did-not-happen", help="Without either, a terminal asks.")
]
Unfold = Annotated[bool, Parameter(help="Also show each run's steps and reasoning.")]
Only = Annotated[list[int] | None, Parameter(consume_multiple=True, help="The only calls of a batch to run.")]
ForTask = Annotated[bool, Parameter(help="Also let its tool run unasked for the rest of the task.")]
Yes = Annotated[bool, Parameter(alias="-y", help="Do not ask first on a terminal.")]


@app.command
async def create(
    agent: Annotated[str, Parameter(help="The agent's handle.")],
    /,
    *text: Words,
    prompt: Annotated[str, Parameter(alias="-p", help="The text, as an option.")] = "",
    requester: Requester = "",
    json: AsJson = False,
    where: Where = HERE,
) -> None:
    """Start a task, and print its id."""
    from bot.operations.tasks.acting import create_task

    async with connected(where) as bot:
        task = await bot(create_task, agent, _joined(" ".join(text), prompt, piped()), requester)
        bot.warn_if_down()
    dump(task) if json else say(task.id)


@app.command(name="list")
async def list_(
    *,
    state: Annotated[State | None, Parameter(help="Only tasks in this state.")] = None,
    agent: Annotated[str, Parameter(help="Only this agent's.")] = "",
    search: Annotated[str, Parameter(help="Only those whose title or answer has these words.")] = "",
    limit: Annotated[int, Parameter(help="The most to list.", show_default=True)] = 50,
    json: AsJson = False,
    where: Where = HERE,
) -> None:
    """List tasks, newest first."""
    async with connected(where) as bot:
        page = await bot(listing.list_tasks, state, agent, search, min(limit, 500))
        found = page.tasks
        while page.next and len(found) < limit:
            more = min(limit - len(found), 500)
            page = await bot(listing.list_tasks, state, agent, search, more, page.next)
            found += page.tasks
    summaries(found, json)


def summaries(tasks: list[Summary], json: bool) -> None:
    table(
        tasks,
        json,
        "No tasks.",
        id=lambda task: task.id[:8],
        state=_state,
        agent=lambda task: task.agent,
        requester=lambda task: task.requester,
        started=lambda task: when(task.created_at),
        title=lambda task: task.title,
    )


@app.command
async def waiting(*, json: AsJson = False, where: Where = HERE) -> None:
    """List the cards that you can answer."""
    from bot.operations.tasks.reading import list_waiting

    table(
        await ask(where, list_waiting),
        json,
        "Nothing waits on you.",
        task=lambda card: card.task[:8],
        card=lambda card: card.number,
        state=lambda card: card.state,
        what=lambda card: card.post.text if card.state == "question" else card.post.title,
    )


@app.command
async def view(id: Id, /, *, unfold: Unfold = False, json: AsJson = False, where: Where = HERE) -> None:
    """Show a task's thread."""
    from bot.operations.tasks.reading import read_task
    from bot.surfaces.cli.following import Screen

    thread = await ask(where, read_task, id)
    if json:
        return dump(thread)

    task = thread.task
    say(f"{task.id} · {_state(task)} · {task.origin} · {when(task.created_at)} · cost {dollars(task.cost)}\n")
    Screen(unfolded=unfold).show(thread, progress=True)


@app.command
async def steps(id: Id, /, *, where: Where = HERE) -> None:
    """Print a task's record, one step of JSON to a line."""
    from bot.operations.tasks.reading import read_steps

    async with connected(where) as bot:
        since = 0
        while page := await bot(read_steps, id, since):
            since += len(page)
            for step in page:
                dump(step, indent=None)


@app.command
async def file(
    id: Id, name: Annotated[str, Parameter(help="As `task view` shows it.")], /, *, where: Where = HERE
) -> None:
    """Write a file that the agent attached to stdout, which must not be a terminal."""
    from bot.operations.tasks.reading import read_attachment

    if sys.stdout.isatty():
        sys.exit("Say where it should go, as in `threadwork task file ID NAME > FILE`.")
    sys.stdout.buffer.write(await ask(where, read_attachment, id, name))


@app.command
async def watch(id: Id = "", /, *, json: AsJson = False, where: Where = HERE) -> None:
    """Follow a task to its end. Exits 0 if finished or stopped, and 5 if failed or out of budget.

    With no id, it follows the one piped to stdin, or else the newest.
    """
    from bot.surfaces.cli.following import follow

    async with connected(where) as bot:
        if not (id := id or piped()):
            if not (newest := (await bot(listing.list_tasks, limit=1)).tasks):
                raise Missing("There is no task to watch. Start one with `threadwork task create`.")
            id = newest[0].parent or newest[0].id
        state = await follow(bot, id, json=json, every=1 if where.url else 0.2)
    sys.exit(0 if state in ("finished", "stopped") else 5)


@app.command
async def reply(id: Id, /, *text: Words, where: Where = HERE) -> None:
    """Say something to a task: a correction, an answer or a follow-up. It is never taken for a decision."""
    from bot.operations.tasks.acting import reply_to_task

    await do(where, reply_to_task, id, _joined(" ".join(text), piped()))


@app.command
async def approve(
    id: Id,
    /,
    *,
    only: Only = None,
    arguments: Annotated[str, Parameter(help="Approve with these arguments instead, as a JSON object.")] = "",
    call: Annotated[int | None, Parameter(help="On a batch, the call that `--arguments` are for.")] = None,
    for_task: ForTask = False,
    card: CardNumber = None,
    yes: Yes = False,
    where: Where = HERE,
) -> None:
    """Show the proposal that waits in a task or its subtask, and approve exactly that one."""
    given = _object(arguments) if arguments else None
    verdict: Verdict = "allow" if for_task else "approve"
    await _decide(where, id, card, verdict, confirm=not yes, calls=only, arguments=given, call=call)


@app.command
async def revoke(id: Id, /, *, where: Where = HERE) -> None:
    """Take back what was allowed for the rest of a task."""
    from bot.operations.tasks.deciding import revoke_allowances

    await do(where, revoke_allowances, id)


@app.command
async def reject(
    id: Id,
    reason: Annotated[str, Parameter(help="What the agent should know.")] = "",
    *,
    remember: Annotated[bool, Parameter(help="Keep the reason in the agent's memory.")] = False,
    card: CardNumber = None,
    where: Where = HERE,
) -> None:
    """Reject a proposal."""
    await _decide(where, id, card, "reject", reason=reason, remember=remember)


@app.command
async def withdraw(id: Id, /, *, card: CardNumber = None, where: Where = HERE) -> None:
    """Withdraw a proposal. The run goes another way, or ends."""
    await _decide(where, id, card, "withdraw")


@app.command
async def reconcile(
    id: Id, /, *, happened: Happened = None, card: CardNumber = None, where: Where = HERE
) -> None:
    """Say whether an unconfirmed effect happened."""
    await _decide(where, id, card, None if happened is None else "happened" if happened else "did not happen")


@app.command
async def stop(id: Id, /, *, where: Where = HERE) -> None:
    """Stop a task and its subtasks. Nothing is undone."""
    from bot.operations.tasks.deciding import stop_task

    await do(where, stop_task, id)


@app.command
async def branch(
    id: Id,
    /,
    *text: Annotated[str, Parameter(help="What to say to the new task.")],
    step: Annotated[int | None, Parameter(help="The last step to keep: a `seq` from `task steps`.")] = None,
    where: Where = HERE,
) -> None:
    """Start a new task from this one's record, and print its id."""
    from bot.operations.tasks.acting import branch_task

    say((await ask(where, branch_task, id, step, " ".join(text))).id)


def _state(task: Summary) -> str:
    if task.waits_until:
        return f"waiting {awaited(task.waits_for, when(task.waits_until))}"
    return HALTS[task.halted].lower() if task.halted else task.state


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _object(text: str) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(value := loads(text), dict):
            return value
    sys.exit("""Write --arguments as a JSON object, such as '{"version": "1.41"}'.""")


async def _decide(
    where: Where,
    id: str,
    number: int | None,
    verdict: "Verdict | None",
    *,
    confirm: bool = False,
    reason: str = "",
    remember: bool = False,
    calls: list[int] | None = None,
    arguments: Json | None = None,
    call: int | None = None,
) -> None:
    """No verdict means that the person is to be asked whether an effect happened."""
    from bot.operations.tasks.deciding import decide
    from bot.surfaces.cli import deciding

    async with connected(where) as bot:
        if number is None or verdict is None:
            card = await deciding.shown_card(bot, id, verdict or "happened")
            id, number = (card.task, card.number) if number is None else (id, number)
            if verdict is None and not sys.stdin.isatty():
                raise Invalid("Check, then run this again with --happened or --did-not-happen.")
            if verdict is None:
                verdict = "happened" if deciding.agrees("Did this happen?") else "did not happen"
            elif confirm and sys.stdin.isatty() and not deciding.agrees("Approve this?"):
                return remark("Nothing was decided.")
        say((await bot(decide, id, number, verdict, reason, remember, calls, arguments, call)).message)
