"""Reasoning that a server leaves in the text of a reply, between tags. Pure."""

import re
from dataclasses import replace

from storage.parts import Text, Thought
from storage.steps import Replied

TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "[THINK]": "[/THINK]",
}
_CLOSED_ONLY = re.compile(r"^</think>|</think>\n\n", re.MULTILINE)
"""Some chat templates write the opening tag themselves, so that the reply holds only the closing one."""


def split(text: str) -> tuple[str, str]:
    """The thought that a text opens with, and the rest. A tag that an answer only talks about stays."""
    start = text.lstrip()
    for opening, closing in TAGS.items():
        if start.startswith(opening):
            thought, _, rest = start.removeprefix(opening).partition(closing)
            return thought.strip(), rest.lstrip()
    if "</think>" in text and (end := _CLOSED_ONLY.search(text)):
        thought = text[: end.start()]
        if "<think>" not in thought and thought.count("```") % 2 == 0:
            return thought.strip(), text[end.end() :].lstrip()
    return "", text


def answer_so_far(draft: str) -> str:
    """What may be shown of a reply that is still coming."""
    start = draft.lstrip()
    return "" if start and any(opening.startswith(start) for opening in TAGS) else split(draft)[1]


def with_thought_apart(reply: Replied) -> Replied:
    at, first = next(((at, b) for at, b in enumerate(reply.blocks) if isinstance(b, Text)), (0, Text("")))
    thought, rest = split(first.text)
    if rest == first.text:
        return reply
    apart = [Thought(thought), Text(rest)] if thought else [Text(rest)]
    return replace(reply, blocks=(*reply.blocks[:at], *apart, *reply.blocks[at + 1 :]))
