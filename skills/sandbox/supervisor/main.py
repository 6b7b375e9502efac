"""The life of one command: confine it, answer it until it or the bot ends, then leave nothing of it."""

import _socket
import os
import select
import sys

from . import calls, restrictions
from .kernel import call, libc, receive_descriptor, send_descriptor

_KILL, _BROKEN_PIPE, _FILE_TOO_LARGE = 9, 13, 25
_ADOPT_ORPHANS = 36
_REAP_MILLISECONDS = 100


def main(arguments: list[str]) -> None:
    """Its input is the seccomp filter. It exits with the command's status."""
    folder, scratch, channel, port, *rest, parent = arguments
    readable, command = rest[: rest.index("--")], rest[rest.index("--") + 1 :]
    program = sys.stdin.buffer.read()
    proxy = _socket.socket(fileno=int(channel)) if channel else None
    if proxy:
        os.set_inheritable(proxy.fileno(), False)
        proxy.setblocking(False)
    os.setsid()
    parent_ended = os.pidfd_open(int(parent))
    if os.getppid() != int(parent):
        return
    call("prctl", _ADOPT_ORPHANS, 1, 0, 0, 0)
    restrictions.drop_privileges()
    os.mkdir(scratch, 0o700)
    writable = [folder, os.path.realpath(scratch)]
    try:
        pid, listener = _start(command, readable, writable, program)
        try:
            status = _supervise(pid, listener, parent_ended, writable, proxy, int(port))
        finally:
            os.close(listener)
    finally:
        _end_descendants()
        _remove(scratch)
    os._exit(status)


def _start(command: list[str], readable: list[str], writable: list[str], program: bytes) -> tuple[int, int]:
    """Returns the command's process id, and the descriptor on which its calls arrive."""
    ours, theirs = _socket.socketpair()
    if not (pid := os.fork()):
        try:
            os.setsid()
            for number in (_BROKEN_PIPE, _FILE_TOO_LARGE):  # Python ignores them, and that is inherited.
                libc.signal(number, None)
            restrictions.apply_landlock(readable, writable)
            send_descriptor(theirs, restrictions.apply_filter(program))
            os.execv(command[0], command)
        except OSError as error:
            print(f"The sandbox could not be set up: {error.strerror}.", file=sys.stderr, flush=True)
        finally:
            os._exit(126)
    theirs.close()
    if (listener := receive_descriptor(ours)) is None:
        sys.exit(126)
    return pid, listener


def _supervise(
    pid: int, listener: int, parent_ended: int, writable: list[str], proxy: _socket.socket | None, port: int
) -> int:
    events = select.poll()
    for descriptor in (listener, parent_ended, os.pidfd_open(pid)):
        events.register(descriptor, select.POLLIN)
    while parent_ended not in (ready := dict(events.poll(_REAP_MILLISECONDS))):
        if ready.get(listener, 0) & select.POLLIN:
            try:  # noqa: SIM105
                calls.answer(calls.Request(listener), writable, proxy, port)
            except FileNotFoundError:  # The thread was killed while it waited.
                pass
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == pid:
                status = os.waitstatus_to_exitcode(ended[1])
                return status if status >= 0 else 128 - status
    return 128 + _KILL


def _end_descendants() -> None:
    """Every orphan becomes a child of this process. None can change its group now, so none can slip away."""
    try:
        while True:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            for group in _groups_of_children():
                libc.killpg(group, _KILL)
            select.select([], [], [], 0.001)
    except ChildProcessError:
        return


def _groups_of_children() -> set[int]:
    groups = set[int]()
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as about:
                _, parent, group, *_ = about.read().rpartition(b")")[2].split()
        except (OSError, ValueError):
            continue
        if int(parent) == os.getpid():
            groups.add(int(group))
    return groups - {os.getpgrp()}


def _remove(scratch: str) -> None:
    try:
        os.rmdir(scratch)
    except OSError:
        os.spawnl(os.P_WAIT, "/bin/sh", "sh", "-c", 'chmod -R u+rwX "$1"; rm -rf "$1"', "sh", scratch)
