"""The seccomp filters of the two sandboxes, as classic BPF programs. Pure."""

import errno
import socket
import struct
from collections.abc import Iterable, Mapping
from functools import cache

from skills.sandbox.supervisor.numbers import FIRST_UNKNOWN, numbers_on

MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
"""As seccomp names them."""

Program = list[tuple[int, int, int, int]]
"""A test's two middle values say how many instructions to skip if it holds, and if it does not."""

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER_AT, _MACHINE_AT, _ARGUMENTS_AT = 0, 4, 16
_X32_NUMBERS = 0x40000000
_ALLOW: Program = [(_RETURN, 0, 0, 0x7FFF0000)]
_ASK_THE_SUPERVISOR: Program = [(_RETURN, 0, 0, 0x7FC00000)]
_FAST_OPEN = 0x20000000

_UNMEASURABLE = "memfd_create memfd_secret shmget msgget semget io_uring_setup mount fsopen"
"""Ways to hold memory that cannot be measured. In a user namespace, a command could mount any tmpfs."""
_SHARED_WITH_THE_HOST = (
    "shmat shmctl msgsnd msgrcv msgctl semop semtimedop semctl mq_open mq_unlink add_key request_key keyctl "
    "inotify_add_watch fanotify_init bpf perf_event_open userfaultfd syslog"
)
_SUPERVISED = "chmod fchmod fchmodat chown fchown lchown fchownat utimensat connect setsid setpgid"
_OUTDATED = "utime utimes futimesat"
_ON_ANY_PROCESS = "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler"
_ON_ATTRIBUTES = " ".join(
    f"{prefix}{verb}xattr" for prefix in ("", "l", "f") for verb in ("get", "list", "set", "remove")
)


@cache
def filter_for_bubblewrap(machine: str) -> bytes:
    """On a machine whose numbers are not listed, it allows everything."""
    if machine not in MACHINES:
        return _packed(_ALLOW)
    return _filter(machine, _X32_NUMBERS, {_UNMEASURABLE: _fail(errno.ENOSYS)})


@cache
def filter_for_landlock(machine: str) -> bytes:
    """Closes what Landlock leaves open, and what namespaces would have hidden."""
    a_stream = _only(1, [socket.SOCK_STREAM], mask=0xF)
    rules = {
        # Programs do without a call that the kernel seems to lack.
        f"{_UNMEASURABLE} {_SHARED_WITH_THE_HOST} {_OUTDATED}": _fail(errno.ENOSYS),
        _ON_ATTRIBUTES: _fail(errno.EOPNOTSUPP),
        _SUPERVISED: _ASK_THE_SUPERVISOR,
        _ON_ANY_PROCESS: _only(0, [0]),
        "setpriority": _only(0, [0]) + _only(1, [0]),
        "ioprio_set": _only(0, [1]) + _only(1, [0]),
        # Those for terminals and descriptors. Others change a file that is open only for reading.
        "ioctl": _only(1, [0x5400], mask=0xFF00, error=errno.ENOTTY),
        "socket": _only(0, [socket.AF_INET, socket.AF_INET6]) + a_stream + _only(2, [0, socket.IPPROTO_TCP]),
        # One of a pair of datagram sockets can send to any address.
        "socketpair": _only(0, [socket.AF_UNIX]) + _only(1, [socket.SOCK_STREAM, socket.SOCK_SEQPACKET], 0xF),
        "bind listen": _fail(errno.EACCES),
        # With this flag, sending makes a connection.
        "sendto sendmmsg": _only(3, [0], mask=_FAST_OPEN),
        "sendmsg": _only(2, [0], mask=_FAST_OPEN),
    }
    return _filter(machine, FIRST_UNKNOWN, rules)


def _filter(machine: str, first_unknown: int, rules: Mapping[str, Program]) -> bytes:
    """Each rule is for the calls that its key names. A call that gets past its rule is allowed."""
    absent, numbers = _fail(errno.ENOSYS), numbers_on(machine)
    program = [(_LOAD, 0, 0, _MACHINE_AT), (_IF_EQUAL, 1, 0, MACHINES[machine]), *absent]
    program += [(_LOAD, 0, 0, _NUMBER_AT), (_IF_AT_LEAST, 0, 1, first_unknown), *absent]
    for names, rule in rules.items():
        for name in names.split():
            if (number := numbers[name]) is not None:
                program += [(_IF_EQUAL, 0, len(rule) + 1, number), *rule, *_ALLOW]
    return _packed(program + _ALLOW)


def _fail(error: int) -> Program:
    return [(_RETURN, 0, 0, 0x00050000 | error)]


def _only(argument: int, values: Iterable[int], mask: int = 0xFFFFFFFF, error: int = errno.EPERM) -> Program:
    """Fails the call unless the masked argument is one of these values."""
    tests = [(_IF_EQUAL, skipped, 0, value) for skipped, value in enumerate(values, 1)]
    return [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * argument), (_AND, 0, 0, mask), *tests[::-1], *_fail(error)]


def _packed(program: Program) -> bytes:
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
