"""Channel rules, and the `schedules` word."""

from dataclasses import replace
from typing import cast

from adapters.markdown import literal
from bot.access import Access
from bot.intake.desk import Desk
from bot.triggers import firing, operations, times
from bot.triggers.definitions import table_of
from bot.triggers.operations import Action, Summary
from bot.triggers.payloads import matches
from bot.triggers.settings import Rule
from bot.view.words import STATES, clipped
from storage import triggers
from storage.chat import Message
from storage.held import Event, key_of

LONGEST_MESSAGE = 20_000
NONE_YET = "You have none yet. Ask me for one, as in “every weekday at 9, triage new issues”."
HOW = "Say `schedules pause`, `resume`, `run` or `delete`, and a code."
DONE: dict[Action, str] = {
    "pause": "Paused.",
    "resume": "Resumed.",
    "run": "Started, in a thread of its own.",
    "delete": "Deleted.",
}


async def overheard(desk: Desk, message: Message) -> None:
    """The agent's oldest rule that fits a top-level message takes it."""
    workspace, agents = desk.workspace, desk.workspace.agent_ids(desk.platform)
    if message.thread or message.direct or agents & {message.author.id, *message.mentions}:
        return
    async with workspace.store.reading() as tx:
        rules = await triggers.select(tx, "kind = 'rule' AND paused = ''")
    for trigger in rules:
        if _applies(desk, rule := cast(Rule, table_of(trigger)), message) and fits(rule, message):
            text = clipped(message.text, LONGEST_MESSAGE)
            title = f"{message.author.name}'s message"  # Not its words, which would outlive its deletion.
            event = Event(key_of(message.room, message.id), title, message=replace(message, text=text))
            why = await firing.obstacle(workspace, trigger)
            async with desk.settling() as tx:
                return await firing.offer(tx, workspace, trigger.id, event, why)


def _applies(desk: Desk, rule: Rule, message: Message) -> bool:
    workspace, author = desk.workspace, message.author
    place = rule.agent, rule.room.partition(":")[0], workspace.ids.get(f"room {rule.room}")
    return place == (desk.handle, desk.platform, message.room) and (
        author.standing == "bot" or workspace.permits(desk.agent, author, desk.platform, message.room)
    )


def fits(rule: Rule, message: Message) -> bool:
    standing, text = message.author.standing, message.text.casefold()
    return (
        (standing == "member" or (standing == "bot" and rule.bots))
        and (not rule.contains or any(words.casefold() in text for words in rule.contains))
        and (not rule.files or matches((file.name for file in message.attachments), rule.files))
    )


async def schedules(access: Access, agent: str, rest: str, seed: str) -> str:
    """`rest` is empty, or an action and an id."""
    if not rest:
        found = [each for each in await operations.listed(access) if each.agent == agent]
        return "\n\n".join([*map(described, found), HOW]) if found else NONE_YET
    word, id = rest.split()
    action = cast(Action, word.lower())
    await operations.change(access, id.strip("`"), action, "word", seed)
    return DONE[action]


def described(each: Summary) -> str:
    """In Markdown."""
    facts = [f"{each.when}, for {each.owner.name} in {each.room_name or 'a DM'}"]
    if each.paused:
        facts.append(f"Paused: {each.paused}")
    elif each.kind == "schedule":
        facts.append(f"Next: {'; '.join(each.next_in_words) or 'never again'}")
    if each.last_state and each.last_at:
        when = times.written(each.last_at, each.time_zone)
        facts.append(f"Last task: {each.last_task}, {when}, {STATES[each.last_state].lower()}")
    if each.failed_at:
        facts.append(f"Last failure, {times.written(each.failed_at, each.time_zone)}: {each.failure}")
    lines = [*map(literal, facts), *([f"Webhooks go to `{each.address}`"] if each.address else [])]
    return "\n- ".join([f"`{each.id}` **{literal(each.title)}**", *lines])
