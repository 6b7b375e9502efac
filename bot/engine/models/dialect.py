"""How a server's API differs from the usual, as its refusals tell. Pure."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum


class Quirk(Enum):
    """A change to the request. Its value matches the refusals that call for it."""

    NEW_NAME_FOR_LIMIT = r"use .max_completion_tokens|unsupported parameter: .?max_tokens"
    NO_STREAM_OPTIONS = "stream_options"
    NO_TOOL_CHOICE = "tool_choice"
    NO_EFFORT = (
        r"(parameters?|arguments?( supplied)?)\W+reasoning.effort"
        r"|effort\W+(extra inputs|is (not |un)supported)"
        r"|does not support (thinking|the effort)|expected .thinking. or .redacted_thinking"
    )
    NO_SYSTEM_ROLE = "system role not supported|developer instruction is not enabled"
    NO_EMPTY_CONTENT = "content.{0,40}(non-empty|not be empty|at least 1 character)"
    NINE_CHARACTER_IDS = "tool.?call.?id.*length (of )?9"
    NO_USER_AFTER_TOOL = "role .user. after role .tool|roles must alternate"
    NO_THOUGHTS_BACK = r"reasoning_content\W+(extra inputs|is (not |un)supported)"
    ALWAYS_THOUGHTS_BACK = "reasoning_content.*(must be passed back|is missing)|missing .reasoning_content"
    SIGNED_CALLS = "missing a .?thought_signature"
    NO_ENCRYPTED_REASONING = "encrypted content is not supported"
    NO_SUMMARIES = "reasoning.summar(y|ies)"
    NO_MOVING_CACHE_MARK = r"cache_control\W+extra inputs"
    NO_ADAPTIVE_THINKING = "adaptive thinking is not supported|tag .adaptive|adaptive.{0,3} is not supported"
    NO_DISABLED_THINKING = "disabled.{0,3} is not supported"


_LONGEST_REPLY = re.compile(
    r"max_(?:\w+_)?tokens.*?(?:is \[1, |at most |less than or equal to `?|\d > (?=\d+, which))(\d{3,9})"
)
_WINDOW = re.compile(r"maximum context length is (\d{3,9}) tokens")


@dataclass(frozen=True, slots=True)
class Dialect:
    max_tokens: int
    quirks: frozenset[Quirk] = frozenset()

    def __contains__(self, quirk: Quirk) -> bool:
        return quirk in self.quirks

    def __or__(self, other: "Dialect") -> "Dialect":
        return Dialect(min(self.max_tokens, other.max_tokens), self.quirks | other.quirks)

    def after(self, refusal: str, possible: Iterable[Quirk]) -> "Dialect":
        """This dialect, with whatever change a refusal asks for."""
        refusal, most = refusal[:2000], self.max_tokens
        if longest := _LONGEST_REPLY.search(refusal):
            most = int(longest[1])
        elif window := _WINDOW.search(refusal):  # vLLM keeps room for the longest reply out of the window.
            most = int(window[1]) // 4
        asked = frozenset(quirk for quirk in possible if re.search(quirk.value, refusal, re.IGNORECASE))
        return self | Dialect(most or self.max_tokens, asked)
