"""What the doctor found, and how a failure becomes one line of it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal

from adapters.errors import BadConfig, BadSetting, PlatformError
from bot.core.config.errors import ConfigError
from storage.database import StorageError

Level = Literal["ok", "warn", "FAIL"]
PATIENCE = 60


@dataclass
class Findings:
    show: Callable[[Level, str, str], None]
    """Takes each finding at once: its level, its key in the config, and what is so or how to fix it."""
    problems: list[tuple[Level, str]] = field(default_factory=list)

    def add(self, level: Level, key: str, text: str) -> None:
        self.problems += [(level, key)] if level != "ok" else []
        self.show(level, key, text)

    async def check(self, key: str, test: Awaitable[str]) -> None:
        """Run a test, which says what is well or raises. An adapter's warnings meanwhile are findings too."""
        async with self.watching(key):
            self.add("ok", key, await asyncio.wait_for(test, PATIENCE))

    @asynccontextmanager
    async def watching(self, key: str) -> AsyncIterator[None]:
        handler = _Relay(self, key)
        loggers = [logging.getLogger(name) for name in ("adapters", "bot.delivery")]
        for logger in loggers:
            logger.addHandler(handler)
        try:
            yield
        except ConfigError as error:
            for where, fix in error.problems:
                self.add("FAIL", where, fix)
        except BadSetting as error:
            self.add("FAIL", error.key if isinstance(error, BadConfig) else f"{key}.{error.key}", str(error))
        except PlatformError as error:
            self.add("FAIL", key, f"{str(error).rstrip('.')}. Check the address and the network.")
        except StorageError as error:
            self.add("FAIL", key, str(error))
        except TimeoutError:
            self.add("FAIL", key, f"no answer in {PATIENCE} s; check the address and the network")
        finally:
            for logger in loggers:
                logger.removeHandler(handler)


class _Relay(logging.Handler):
    def __init__(self, findings: Findings, key: str) -> None:
        super().__init__(logging.WARNING)
        self._findings, self._key = findings, key

    def emit(self, record: logging.LogRecord) -> None:
        self._findings.add("warn", self._key, record.getMessage())
