"""Finding the part of a CI log that says what went wrong. Pure."""

import re

LONGEST_EXCERPT = 5_500
LONGEST_LINE = 400
ENDING = 30
"""Lines shown from before the point at which the job failed."""

_STAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_GAVE_UP = re.compile(r"##\[error\]Process completed|❌ +Failure|^exitcode '\d+'")
_STEP = re.compile(r"##\[group\]Run |::group::Run |⭐ +Run ")
_TROUBLE = re.compile(
    r"(?i:\b(?:error|fatal|panic|exception)(?:\[\w+\]| [A-Z]+\d+)?:)|\w(?:Error|Exception)\b"
    r"|##\[error\]|::error"
    r"|\b(?:FAIL|FAILED|ERROR|Killed)\b|ERR!|^E   |^Traceback |^not ok|panicked at|Segmentation fault|[✗✕●] "
)


def tidy(log: bytes) -> list[str]:
    """Its lines as a terminal would leave them, without time stamps."""
    lines = log.decode(errors="replace").removesuffix("\n").split("\n")
    return [_COLOUR.sub("", _STAMP.sub("", line)).rstrip().rpartition("\r")[2] for line in lines]


def failing_part(lines: list[str]) -> str:
    """The first errors of the step that failed, then its last lines. Later errors often only follow."""
    end = next((at + 1 for at, line in enumerate(lines) if _GAVE_UP.search(line)), len(lines))
    start = next((at for at in reversed(range(end)) if _STEP.search(lines[at])), 0)
    ending = _within(LONGEST_EXCERPT // 2, lines, list(reversed(range(start, end)[-ENDING:])))
    troubles = [at for at in range(start, end) if _TROUBLE.search(lines[at][:LONGEST_LINE])][:20]
    around = (near for at in troubles for near in range(max(start, at - 3), min(end, at + 6)))
    errors = _within(LONGEST_EXCERPT // 2, lines, list(dict.fromkeys([start, *around])))
    shown = errors | ending
    return "\n".join(("…\n" if at and at - 1 not in shown else "") + shown[at] for at in sorted(shown))


def _within(room: int, lines: list[str], wanted: list[int]) -> dict[int, str]:
    rows = {}
    for at in wanted:
        row = f"{at + 1}\t{lines[at][:LONGEST_LINE]}"
        if (room := room - len(row) - 3) < 0:
            break
        rows[at] = row
    return rows
