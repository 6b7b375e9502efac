"""The messages that a model has been given and has not yet replied to. Pure."""

from collections.abc import Sequence

from storage import steps as s

Unread = s.Said | s.Decided
EXCERPT = 500
"""Characters of a message that go with the name of the file that holds it."""


def unread_in(steps: Sequence[s.Step]) -> list[Unread]:
    """What people said that was taken in after the last reply, and their reasons for rejecting its calls."""
    unread: list[Unread] = []
    waiting: list[Unread] = []
    for step in steps:
        match step:
            case s.Said():
                waiting.append(step)
            case s.TookIn():
                unread, waiting = unread + waiting, []
            case s.Decided(verdict="reject") if step.reason:
                unread.append(step)
            case s.Replied():
                unread = []
    return unread


def text_of(message: Unread) -> str:
    return message.text if isinstance(message, s.Said) else message.reason


def can_shrink(unread: Sequence[Unread]) -> bool:
    """Whether these messages would take less room as files that the model is only told of."""
    return any(len(text_of(it)) > EXCERPT or (isinstance(it, s.Said) and it.attachments) for it in unread)


def too_long_for(room: int, unread: Sequence[Unread]) -> list[Unread]:
    """The longest messages, which must become files for the rest to fit in so many characters."""
    over, chosen = sum(len(text_of(message)) for message in unread) - room, []
    for message in sorted(unread, key=lambda it: -len(text_of(it))):
        if over > 0 and (saved := len(text_of(message)) - EXCERPT) > 0:
            chosen.append(message)
            over -= saved
    return chosen
