"""Keeping what servers print, and what the SDK says about them, from flooding the log."""

import logging
import time

log = logging.getLogger(__name__)

PERIOD_SECONDS = 60
CHARACTERS = 50_000
"""That one source may add to the log in a period."""
LONGEST_LINE = 10_000
_AROUND_A_LINE = 100
"""What its time, level and name take."""
_SDK_LOGGERS = ("client", "mcp.client.client", "mcp.client.streamable_http", "mcp.shared.jsonrpc_dispatcher")


class Allowance(logging.Filter):
    """How much one source may log. A line is logged whole or not at all, as half a secret is not hidden."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._source, self._since, self._left = source, time.monotonic(), CHARACTERS

    @property
    def used_up(self) -> bool:
        if time.monotonic() - self._since >= PERIOD_SECONDS:
            self._since, self._left = time.monotonic(), CHARACTERS
        return self._left < 0

    def admits(self, length: int) -> bool:
        if self.used_up:
            return False
        self._left -= length + _AROUND_A_LINE
        if self._left < 0:
            log.warning(
                "%s says too much. For up to %d s, the rest is left out.", self._source, PERIOD_SECONDS
            )
        return self._left >= 0

    def filter(self, record: logging.LogRecord) -> bool:
        return not self.used_up and self.admits(len(logging.Formatter().format(record)))


class ServerLog:
    """One server's lines, through the bot's log, which hides the secrets that the server was given."""

    def __init__(self, name: str) -> None:
        self._name, self.allowance = name, Allowance(f"The {name} server")

    def add(self, line: bytes, remark: str = "") -> None:
        too_long = len(line) > LONGEST_LINE
        text = "[A very long line is left out.]" if too_long else line.decode(errors="replace")
        if (text := text.strip()) and self.allowance.admits(len(text)):
            log.info("%s%s: %s", self._name, remark, text)


_sdk = Allowance("The MCP client")


def limit_the_sdk() -> None:
    """Limit the SDK's log, which takes a traceback for each malformed message."""
    for name in _SDK_LOGGERS:
        logging.getLogger(name).addFilter(_sdk)
