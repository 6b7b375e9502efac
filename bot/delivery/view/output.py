"""The latest output of a running command, as the reply shows it. Pure."""

import re

from adapters.markdown import fenced
from bot.core.words import clipped, unmasked
from storage.secrets import Secrets

LINES_SHOWN = 6
LONGEST_LINE = 160
_BYTES_READ = 2**14
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*([@-~]|\Z)")


def latest_output(printed: bytes | bytearray, secrets: Secrets) -> str:
    """A code block, or nothing. Secrets are hidden after colours have gone and before lines are cut."""
    text = secrets.hide_so_far(_TERMINAL_CODE.sub("", printed[-_BYTES_READ:].decode(errors="replace")))
    # A progress bar draws over its own line.
    lines = [line.rstrip().rpartition("\r")[2] for line in text.split("\n") if line.strip()]
    shown = [clipped(unmasked(line), LONGEST_LINE) for line in lines[-LINES_SHOWN:]]
    return fenced("\n".join(shown)) if shown else ""
