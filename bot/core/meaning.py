"""Says what a message is to an agent: a request, a reply, a control or a word. Pure."""

import re
from dataclasses import dataclass
from typing import Literal

from bot.core.typed import Typed, typed_control
from storage.chat import Message, State
from storage.steps import Said

_DM_WORD = re.compile(
    r"(help|tasks|login|memory|schedules|settings|pause|resume)()[.!?]*"
    r"|(schedules) ((?:pause|resume|run|delete) \S+)"
    r"|(forget|share) `?([0-9a-f]{8})`?"
    r"|(settings) ((?:language|time zone|tags)\b.*)",
    re.IGNORECASE,
)
MOST_REFERRED = 5
KEEP_REASON = "remember this"
_THREAD_WORD = re.compile(rf"(branch|{KEEP_REASON})()[.!]*|(remember)[:,]? +(.*[^?\n])", re.IGNORECASE)
"""A line that ends in a question mark, as in "remember when…?", is a question."""


@dataclass(frozen=True, slots=True)
class Situation:
    handle: str
    me: str
    agents: set[str]
    """The ids of all of the workspace's agents on this platform."""
    thread: Literal["free", "mine", "taken"]
    state: State | None = None
    """Of the thread's task, or of a child of it whose card waits there."""
    needs_mention: bool = False
    answers_me: bool = False
    permitted: bool = True
    """Whether the agent's `members` and `rooms` allow the author here."""


@dataclass(frozen=True, slots=True)
class Start:
    here: bool


@dataclass(frozen=True, slots=True)
class Say:
    context: bool = False
    """It is only overheard, and wakes nothing."""


@dataclass(frozen=True, slots=True)
class Word:
    word: str
    rest: str = ""


@dataclass(frozen=True, slots=True)
class TurnAway:
    pass


Meaning = Start | Say | Typed | Word | TurnAway | None


def meaning(message: Message, at: Situation) -> Meaning:
    named, mine = at.me in message.mentions, at.thread == "mine"
    text = bare(message.text, at.handle)
    typed = typed_control(text, at.state) if mine else None
    # Who may use a control is for the gate to say, as it is for a button.
    if typed and typed.control != "continue" and message.author.standing == "member":
        return typed
    if message.author.standing != "member" or not at.permitted:
        if message.author.standing != "bot" and (named or message.direct):
            return TurnAway()
        return Say(context=True) if mine else None

    if mine:
        if message.mentions and not named and not message.direct:
            return Say(context=True)
        if typed and at.state == "working" and not message.attachments:
            return typed
        if word := thread_word(message, text):
            return word
        for_me = named or message.direct or at.answers_me or typed or at.state == "question"
        return Say(context=at.needs_mention and not for_me)

    if not (named or message.direct):
        return None
    if word := (message.direct and _word(_DM_WORD, message, text)) or thread_word(message, text):
        return word
    if not message.attachments and (typed := typed_control(text, None)):
        return typed
    first = next((id for id in message.mentions if id in at.agents), at.me)
    return Start(here=at.thread == "free" and (message.direct or first == at.me))


def thread_word(message: Message, text: str) -> Word | None:
    return _word(_THREAD_WORD, message, text)


def _word(pattern: re.Pattern[str], message: Message, text: str) -> Word | None:
    if message.attachments or not (match := pattern.fullmatch(text)):
        return None
    word, rest = (group for group in match.groups() if group is not None)
    return Word(word.lower(), rest)


def said(message: Message) -> Said:
    referred = dict.fromkeys(filter(None, [message.reply_to, *message.links_to]))
    return Said(
        message.room,
        message.id,
        message.author,
        message.text,
        "request",
        message.thread,
        message.attachments,
        refers_to=tuple(referred)[:MOST_REFERRED],
        sent=message.at,
    )


def bare(text: str, handle: str) -> str:
    """A message without the mention at its start or end."""
    mention = rf"@{re.escape(handle)}(?![\w-])[:,]?"
    return re.sub(rf"^{mention}|{mention}$", "", text.strip(), flags=re.IGNORECASE).strip()
