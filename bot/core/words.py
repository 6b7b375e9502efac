"""Small things put into words."""

import re

from storage.chat import State

STATES: dict[State, str] = {
    "working": "Working",
    "waiting": "Waiting",
    "approval": "Waiting for approval",
    "question": "Asked a question",
    "unconfirmed": "Unconfirmed effect",
    "finished": "Finished",
    "failed": "Failed",
    "stopped": "Stopped",
    "out_of_budget": "Out of budget",
}
BROKEN = "Something broke on my side. An admin can find the cause in my log."
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b-\u200f\u2028-\u202e\u2060-\u206f\ufeff\U000e0000-\U000e007f]"
)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"


def one_line(text: str, most: int) -> str:
    return clipped(" ".join(text[: most * 4].split()), most)


def unmasked(text: str) -> str:
    """Spell out the characters that hide or reorder text, so that what is approved is what is seen."""
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def duration(milliseconds: int) -> str:
    minutes, seconds = divmod(max(0, milliseconds) // 1000, 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s".removeprefix("0 min ").removesuffix(" 0 s")


def awaited(what: str | None, until: str) -> str:
    """Say what a task waits for, and until when. It follows the word "Waiting"."""
    return f"for {what}, until {until} at the latest" if what else f"until {until}"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def dollars(millionths: int | None) -> str:
    if millionths is None:
        return "unknown"
    return f"${millionths / 1e6:,.{4 if 0 < millionths < 100_000 else 2}f}"
