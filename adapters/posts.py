"""What the bot shows, before a platform draws it.

`text` and a fold's text are Markdown; every other string is plain text. All of it may come from a
model, a tool or a person, so none of it may ping anyone, load an image or become markup. Only
`notify` pings.
"""

from dataclasses import dataclass
from typing import Literal

from storage.chat import Control, Person, State
from storage.record import UNDER_WAY

OPEN, SETTLED, PART = "open", "settled", "part"
"""A page's code: its post promises more, promises nothing more, or goes on in a further page."""

BUTTON_LABELS: dict[Control, str] = {
    "approve": "Approve",
    "reject": "Reject",
    "allow": "Allow for this task",
    "revoke": "Take back",
    "stop": "Stop",
    "happened": "It happened",
    "did not happen": "It did not happen",
}
BUTTON_EMOJI: dict[Control, str] = {
    "approve": "✅",
    "reject": "❌",
    "stop": "🛑",
    "happened": "👍",
    "did not happen": "👎",
}
STATE_EMOJI: dict[State, str] = {
    "working": "👀",
    "waiting": "⏳",
    "approval": "✋",
    "question": "❓",
    "unconfirmed": "⚠️",
    "finished": "🏁",
    "failed": "❗",
    "stopped": "⏹️",
    "out_of_budget": "💸",
}
SHORTCODES = {
    "✅": "white_check_mark",
    "❌": "x",
    "🛑": "octagonal_sign",
    "👍": "+1",
    "👎": "-1",
    "👀": "eyes",
    "⏳": "hourglass_flowing_sand",
    "✋": "raised_hand",
    "❓": "question",
    "⚠️": "warning",
    "🏁": "checkered_flag",
    "❗": "exclamation",
    "⏹️": "black_square_for_stop",
    "💸": "money_with_wings",
}


@dataclass(frozen=True, slots=True)
class Fold:
    """Text that stays out of sight until someone opens it. At most 4,000 characters, two to a post."""

    title: str
    text: str


@dataclass(frozen=True, slots=True)
class File:
    """An attachment: `text`, the bytes at `path`, or a picture of `mermaid`."""

    name: str
    text: str = ""
    path: str = ""
    mermaid: str = ""


@dataclass(frozen=True, slots=True)
class Field:
    """One argument in a form. It is edited as text, or picked from `choices`."""

    name: str
    value: str
    required: bool = False
    hint: str = ""
    choices: tuple[str, ...] = ()

    @property
    def is_long(self) -> bool:
        return len(self.value) > 100 or "\n" in self.value


@dataclass(frozen=True, slots=True)
class ShownCall:
    """A call on an open card, as the forms for editing and picking need it."""

    number: int
    label: str
    fields: tuple[Field, ...] = ()


@dataclass(frozen=True, slots=True)
class Post:
    """One thing the bot says, top to bottom. No plain string is longer than 500 characters."""

    kind: Literal["progress", "answer", "card", "notice"]
    """Progress is quiet. A card is a proposal, a question or an unconfirmed effect."""
    title: str = ""
    """A card's heading, drawn in a way that Markdown cannot imitate."""
    facts: tuple[tuple[str, str], ...] = ()
    """Up to five labelled values."""
    text: str = ""
    doing: tuple[str, ...] = ()
    """Up to five things under way right now."""
    folds: tuple[Fold, ...] = ()
    status: str = ""
    """The small print: the task's state, and what a reply would do."""
    link: str = ""
    """The address of the task's page. It is the bot's own, and is drawn after the status as "Details"."""
    notify: tuple[Person, ...] = ()
    """Named beside the status, and pinged when the post is new. An edit pings nobody."""
    buttons: tuple[Control, ...] = ()
    files: tuple[File, ...] = ()
    """Uploaded after the post, each as a message of its own."""
    state: State | None = None
    """The task's state, on the one post that currently speaks for it."""
    passing: bool = False
    """Progress that will never be edited into the answer, so nobody needs to notice it."""
    calls: tuple[ShownCall, ...] = ()
    """Where a platform has forms, it offers to edit any of these, and to pick among several."""

    @property
    def editable(self) -> list[ShownCall]:
        return [call for call in self.calls if call.fields]

    def label(self, control: Control) -> str:
        """What the button for a control says."""
        label = BUTTON_LABELS.get(control, control.capitalize())
        return f"{label} all" if control in ("approve", "reject") and len(self.calls) > 1 else label

    def call(self, number: int) -> ShownCall | None:
        return next((call for call in self.calls if call.number == number), None)

    def code(self, *, last: bool = True) -> str:
        """What a writer hides in one of this post's pages, for `history` to give back as `Message.code`."""
        if not last:
            return PART
        return OPEN if self.buttons or self.state in UNDER_WAY else SETTLED
