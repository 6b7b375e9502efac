"""Puts a schedule, watch or rule into words, for chat and for a model."""

from adapters.markdown import literal
from bot.core.config import times
from bot.core.words import STATES
from bot.operations.triggers.managing import Action, Summary

DONE: dict[Action, str] = {
    "pause": "Paused.",
    "resume": "Resumed.",
    "run": "Started, in a thread of its own.",
    "delete": "Deleted.",
}


def described(each: Summary) -> str:
    """Describes a trigger in Markdown."""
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
