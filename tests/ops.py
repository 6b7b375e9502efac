"""The test's side of `ops_server.py`."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from itertools import cycle
from pathlib import Path

from tests.waiting import until

SCRIPT = str(Path(__file__).with_name("ops_server.py"))
CLASSES = {"read": ["lookup"], "write": ["annotate"]}


@cache
def _ports_of(pid):
    """Each process has its own, since a port is not taken until its server starts.

    They lie below the range for outgoing connections, for the same reason.
    """
    block = int(os.environ.get("PYTEST_XDIST_WORKER", "").removeprefix("gw") or pid) % 44
    return cycle(range(10_000 + block * 500, 10_500 + block * 500))


def free_port():
    for port in _ports_of(os.getpid()):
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
