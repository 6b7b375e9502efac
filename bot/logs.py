"""The process's log, with secrets kept out."""

import logging

from storage.secrets import Secrets


class _Formatter(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.hide(super().format(record))


def set_up(secrets: Secrets, *, verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("adapters", "bot", "gate", "skills", "storage"):
        logging.getLogger(package).setLevel(logging.DEBUG if verbose else logging.INFO)
