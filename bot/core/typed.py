"""Reads a control that a person has typed as a whole message. Pure."""

import re
from dataclasses import dataclass
from typing import cast

from storage.chat import Control, State

_WORD = re.compile(
    r"(approve|reject)(?: all| them all| everything)?|(withdraw|happened|did not happen|stop|continue|revoke)"
)
_ALLOW = re.compile(r"allow(?: (?:it |this )?for (?:this|the) task)?")
_NUMBERS = re.compile(r"(approve|drop|reject)(?: only)? (\d{1,3}(?:(?:-|–|,? |,|,? and )\d{1,3})*)")
_REJECT = re.compile(r"reject(?: all(?=\s*[:,.—–-]))?[\s:,.—–-]+(.+)", re.IGNORECASE | re.DOTALL)
_EDIT = re.compile(r"edit\s+(?:(\d{1,3}):?\s+)?([\w.-]+=.*)", re.IGNORECASE | re.DOTALL)
_PAIR = re.compile(
    r"""([\w.-]+)=(?:["“]([^"“”]*)["”]|'([^']*)'|`([^`]*)`|(.*?))(?:,?\s(?=\s*[\w.-]+=)\s*|\Z)""", re.DOTALL
)
_NEARLY = re.compile(
    r"\W*(?:(?:please|i|we|it|that) )?(?:appr?ov|reject|withdr|allow|declin|accept|confirm|cancel|proceed"
    r"|(?:edit|drop|pick|skip|deny|denied|lgtm|ok|okay|yes|yep|yeah|sure|no|nope|go|do it|ship it|looks good"
    r"|happened|did not|didn['’]t|done)\b)"
    r"|\s*(?:[✅❌👍👎]|\+1|-1|:(?:\+1|-1|white_check_mark|x):)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Typed:
    control: Control
    reason: str = ""
    calls: tuple[int, ...] | None = None
    """The numbers that it names on a batch."""
    texts: dict[str, str] | None = None
    """The arguments that an edit gives."""


def typed_control(text: str, state: State | None) -> Typed | None:
    """The control that a message is. "Reject …" and "edit …" are sentences unless a proposal waits."""
    short = " ".join(text.lower().split()).strip('`“”"').rstrip(".!") if len(text) < 200 else ""
    if match := _WORD.fullmatch(short):
        return Typed(cast(Control, match[1] or match[2]))
    if (match := _NUMBERS.fullmatch(short)) and (state == "approval" or match[1] == "approve"):
        return Typed("approve" if match[1] == "approve" else "drop", calls=_numbers(match[2]))
    if state != "approval":
        return None
    if _ALLOW.fullmatch(short):
        return Typed("allow")
    if match := _EDIT.fullmatch(text[1:-1] if text[:1] == text[-1:] == "`" else text):
        texts = {name: "".join(value) for name, *value in _PAIR.findall(match[2])}
        return Typed("edit", calls=(int(match[1]),) if match[1] else None, texts=texts)
    return Typed("reject", match[1]) if (match := _REJECT.fullmatch(text)) else None


def looks_like_a_decision(text: str) -> bool:
    return bool(_NEARLY.match(text[:100]))


def _numbers(text: str) -> tuple[int, ...]:
    """Those that a list such as "1, 3 and 5-7" names."""
    spans = [
        sorted((int(first), int(last or first))) for first, last in re.findall(r"(\d+)(?:[-–](\d+))?", text)
    ]
    return tuple(number for first, last in spans for number in range(first, last + 1))
