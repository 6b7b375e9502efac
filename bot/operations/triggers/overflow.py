"""Which of a task's events go into its prompt, and which into a file beside it. Pure."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.core.words import clipped, counted
from bot.engine.models.transcript import MOST_CONTEXT_MESSAGES
from skills.builtin.chat import quote, when
from storage.chat import with_file_names
from storage.held import Event

PATH = "inbox/events.jsonl"
ROOM_IN_THE_PROMPT = 60_000
"""Characters, for the data of all of a task's events together."""


@dataclass(frozen=True, slots=True)
class Split:
    shown: list[Event]
    file: str
    """A line of JSON for each event that is not shown whole."""
    notice: str
    """Tells the agent of the file."""


def split(events: Sequence[Event], longest_message: int, path: str = PATH) -> Split:
    """Share events out between the prompt and the file at `path`."""
    first, rest = events[:MOST_CONTEXT_MESSAGES], events[MOST_CONTEXT_MESSAGES:]
    most = longest_message
    if sum(len(event.data) for event in first) > ROOM_IN_THE_PROMPT:
        most = min(most, ROOM_IN_THE_PROMPT // len(first))
    in_part = [event for event in first if event.whole or len(event.data) > most]
    holds = [f"the whole of {counted(len(in_part), 'event')} that the context has in part"] if in_part else []
    holds += [f"{counted(len(rest), 'more event')} that the context has no room for"] if rest else []
    notice = f"The file {path} holds {', and '.join(holds)}, as data, one to a line." if holds else ""
    shown = [replace(event, data=clipped(event.data, most)) for event in first]
    return Split(shown, "".join(f"{_line(event)}\n" for event in (*in_part, *rest)), notice)


def _line(event: Event) -> str:
    if not (message := event.message):
        return event.whole or event.data
    if message.author.standing == "bot":
        return quote(message.author, with_file_names(message), id=message.id, at=when(message.at))
    # A person's words stay out of the file, where they would outlive their deletion.
    return json.dumps({"id": message.id, "text": "[A person's message. Use read_thread with where = room.]"})
