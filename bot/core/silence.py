"""The word with which an agent says nothing, however a model dresses it up. Pure."""

import re

SILENCE = "NO_REPLY"
_MARKS = r"[*_`~\"'“”‘’«»\[\](){}<>/.!#]{0,9}"
_WORD = rf"{_MARKS}(?:(?i:no\\?[_-]reply)|NO ?REPLY){_MARKS}"
_ALONE = re.compile(rf"(?:```\w*\n)?[\s>#-]{{0,9}}{_WORD}\s*(?:\([^()\n]*\)\.?|```|[^\w\s]{{1,3}})?")
_EXACT = rf"{_MARKS}NO\\?_REPLY{_MARKS}"
_BEFORE_TEXT = re.compile(rf"{_EXACT}(?: *\n|:| [-–—] )")
_AFTER_TEXT = re.compile(rf"(?:\n|(?<=[.!?]) ) *{_EXACT}\Z")
_BEGUN = re.compile(rf"(?:\A|\n|(?<=[.!?]) ){_MARKS}(?:N(?:O(?:\\?_?(?:R(?:E(?:PL?)?)?)?)?)?)?\Z")
_END = 60
"""How much of a text's end can hold the word."""


def is_silence(text: str) -> bool:
    """Whether an answer is the word alone, in any markup, with at most an aside in brackets."""
    return bool(_ALONE.fullmatch(text.strip()))


def without_the_word(text: str) -> str:
    """What an answer says besides the word. Beside other text the word hides nothing."""
    if is_silence(text := text.strip()):
        return ""
    if before := _BEFORE_TEXT.match(text):
        text = text[before.end() :]
    return _cut_at(_AFTER_TEXT, text)


def without_its_beginning(draft: str) -> str:
    """What a partial answer says besides the word, leaving out an end that may turn out to be the word."""
    return _cut_at(_BEGUN, without_the_word(draft))


def _cut_at(ending: re.Pattern[str], text: str) -> str:
    found = ending.search(text, max(0, len(text) - _END))
    return (text[: found.start()] if found else text).strip()
