"""The process's log, with secrets kept out."""

import json
import logging
from collections.abc import Sequence
from datetime import UTC, datetime

from storage.secrets import Secrets


class _Formatter(logging.Formatter):
    def __init__(self, secrets: Sequence[Secrets], as_json: bool) -> None:
        super().__init__()
        self._secrets, self._as_json = secrets, as_json

    def format(self, record: logging.LogRecord) -> str:
        message, at = super().format(record), datetime.fromtimestamp(record.created, UTC)
        for secrets in self._secrets:
            message = secrets.hide(message)
        if self._as_json:
            entry = {"at": at.isoformat(), "level": record.levelname.lower(), "logger": record.name}
            return json.dumps(entry | {"message": message})
        # A further line is indented, so that quoted text cannot pass for an entry.
        indented = "\n    ".join(message.splitlines())
        return f"{at.astimezone():%Y-%m-%d %H:%M:%S} {record.levelname:7} {indented}"


def set_up(secrets: Sequence[Secrets], *, as_json: bool = False, verbose: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(secrets, as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("adapters", "bot", "gate", "skills", "storage"):
        logging.getLogger(package).setLevel(logging.DEBUG if verbose else logging.INFO)
