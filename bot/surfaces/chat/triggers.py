"""Applies channel rules, and answers the `schedules` word."""

from dataclasses import replace
from typing import cast

from bot.core.config.triggers import Rule
from bot.core.words import clipped
from bot.operations.triggers import firing, managing
from bot.operations.triggers.definitions import table_of
from bot.operations.triggers.describing import DONE, described
from bot.operations.triggers.managing import Action
from bot.operations.triggers.payloads import matches
from bot.surfaces.chat.incoming import ChatCaller, Incoming
from storage import triggers
from storage.chat import Message
from storage.held import Event, key_of

LONGEST_MESSAGE = 20_000
NONE_YET = "You have none yet. Ask me for one, as in “every weekday at 9, triage new issues”."
HOW = "Say `schedules pause`, `resume`, `run` or `delete`, and a code."


async def overheard(incoming: Incoming, message: Message) -> None:
    """Offers a top-level message to the agent's oldest rule that fits it."""
    workspace, agents = incoming.workspace, incoming.workspace.identities.agent_ids(incoming.platform)
    if message.thread or message.direct or agents & {message.author.id, *message.mentions}:
        return
    async with workspace.store.reading() as tx:
        rules = await triggers.select(tx, kind="rule", paused="")
    for trigger in rules:
        if _applies(incoming, rule := cast(Rule, table_of(trigger)), message) and fits(rule, message):
            text = clipped(message.text, LONGEST_MESSAGE)
            title = f"{message.author.name}'s message"  # Not its words, which would outlive its deletion.
            event = Event(key_of(message.room, message.id), title, message=replace(message, text=text))
            why = await firing.obstacle(workspace, trigger)
            async with incoming.settling() as tx:
                return await firing.offer(tx, workspace, trigger.id, event, why)


def _applies(incoming: Incoming, rule: Rule, message: Message) -> bool:
    workspace, author = incoming.workspace, message.author
    place = rule.agent, rule.room.partition(":")[0], workspace.roles.rooms.get(rule.room)
    return place == (incoming.handle, incoming.platform, message.room) and (
        author.standing == "bot"
        or workspace.roles.permits(incoming.agent, author, incoming.platform, message.room)
    )


def fits(rule: Rule, message: Message) -> bool:
    standing, text = message.author.standing, message.text.casefold()
    return (
        (standing == "member" or (standing == "bot" and rule.bots))
        and (not rule.contains or any(words.casefold() in text for words in rule.contains))
        and (not rule.files or matches((file.name for file in message.attachments), rule.files))
    )


async def schedules(caller: ChatCaller, rest: str) -> None:
    """Lists the agent's triggers, or changes one if `rest` is an action and an id."""
    if rest:
        word, id = rest.split()
        action = cast(Action, word.lower())
        await managing.change(caller.answering(DONE[action]), id.strip("`"), action, caller.incoming.key)
    else:
        found = [
            each for each in await managing.list_triggers(caller) if each.agent == caller.incoming.handle
        ]
        await caller.answer("\n\n".join([*map(described, found), HOW]) if found else NONE_YET)
