"""The test's side of `ops_server.py`."""

import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.waiting import until

SCRIPT = str(Path(__file__).with_name("ops_server.py"))
CLASSES = {"read": ["lookup"], "write": ["annotate"]}


def free_port():
    """Below the range for outgoing connections, one of which could take it before its server does."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


@contextmanager
def listening(command, port, **options):
    """A server process, from when it takes connections."""
    with subprocess.Popen(command, **options) as process:
        try:
            deadline = time.monotonic() + 90
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None and time.monotonic() < deadline, f"{command} did not start"
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


class Ops:
    def __init__(self, folder, port=None):
        self.folder, self.port = folder, port
        self.reset()

    def reset(self):
        (self.folder / "ledger").write_text("")
        (self.folder / "hold").unlink(missing_ok=True)

    @property
    def command(self):
        return [sys.executable, SCRIPT, str(self.folder), *([str(self.port)] if self.port else [])]

    @property
    def config(self):
        return CLASSES | (
            {"url": f"http://127.0.0.1:{self.port}/mcp"} if self.port else {"command": self.command}
        )

    @property
    def ledger(self):
        return (self.folder / "ledger").read_text().splitlines()

    async def started(self, line):
        await until(lambda: line in self.ledger, f"{line} to start")

    @contextmanager
    def holding(self):
        (self.folder / "hold").touch()
        try:
            yield
        finally:
            (self.folder / "hold").unlink()
