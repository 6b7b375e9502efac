"""Two real tools, and what they leave behind: lines in a file, and perhaps processes."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

# The long sleep stands for whatever a tool starts. Only the bot's clean-up ends it.
_SCRIPT = 'sleep 900 > /dev/null 2>&1 & sleep 0.1; echo "$1" >> "$0"; sleep 0.3'


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        for name in ("effects", "reads"):
            (folder / name).touch()

    @property
    def tools(self) -> dict[str, Any]:
        parameters = {"properties": {"code": {"type": "string"}}, "required": ["code"]}
        return {
            name: {
                "description": f"Adds a line to the {file}.",
                "command": ["sh", "-c", _SCRIPT, str(self._folder / file), "{code}"],
                "parameters": parameters,
                "effect": effect,
            }
            for name, file, effect in (("pay", "effects", "irreversible"), ("peek", "reads", "read"))
        }

    @property
    def effects(self) -> list[str]:
        return (self._folder / "effects").read_text().split()

    @property
    def reads(self) -> list[str]:
        return (self._folder / "reads").read_text().split()

    def processes(self) -> list[psutil.Process]:
        """Those that a tool started and that still run."""
        return [
            process
            for process in psutil.process_iter(["name", "cwd"])
            if process.info["name"] == "sleep" and process.info["cwd"] == str(self._folder)
        ]

    def end_processes(self) -> None:
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
