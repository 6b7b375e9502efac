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
from storage.database import Transaction
from storage.held import Event, key_of
from storage.triggers import Trigger

LONGEST_MESSAGE = 20_000
NONE_YET = "You have none yet. Ask me for one, as in “every weekday at 9, triage new issues”."
HOW = "Say `schedules pause`, `resume`, `run` or `delete`, and a code."


async def overheard(incoming: Incoming, message: Message) -> None:
    """Offers a top-level message to the agent's oldest rule that fits it."""
    workspace, agents = incoming.workspace, incoming.workspace.identities.agent_ids(incoming.platform)
    if message.thread or message.direct or agents & {message.author.id, *message.mentions}:
        return
    async with workspace.store.reading() as tx:
        rules = await rules_fitting(tx, incoming, message)
    if rules and (message.author.standing == "bot" or incoming.permits(message)):
        text = clipped(message.text, LONGEST_MESSAGE)
        title = f"{message.author.name}'s message"  # Not its words, which would outlive its deletion.
        event = Event(key_of(message.room, message.id), title, message=replace(message, text=text))
        why = await firing.obstacle(workspace, rules[0])
        async with incoming.settling() as tx:
            await firing.offer(tx, workspace, rules[0].id, event, why)


async def rules_fitting(tx: Transaction, incoming: Incoming, message: Message) -> list[Trigger]:
    """Lists the agent's rules for a message's room that the message fits, oldest first."""
    stored = await triggers.select(tx, kind="rule", paused="")
    return [trigger for trigger in stored if _fits(incoming, cast(Rule, table_of(trigger)), message)]


def _fits(incoming: Incoming, rule: Rule, message: Message) -> bool:
    place = rule.agent, rule.room.partition(":")[0], incoming.workspace.roles.rooms.get(rule.room)
    standing, text = message.author.standing, message.text.casefold()
    return (
        place == (incoming.handle, incoming.platform, message.room)
        and (standing == "member" or (standing == "bot" and rule.bots))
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
        agent = caller.incoming.handle
        found = [each for each in await managing.list_triggers(caller) if each.agent == agent]
        await caller.answer("\n\n".join([*map(described, found), HOW]) if found else NONE_YET)
