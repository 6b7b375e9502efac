"""The seccomp filter of the shell's sandbox. It denies the ways to hold memory that cannot be measured.

A denied call fails as if the kernel lacked it, on which programs use a file in /tmp or /dev/shm instead.
"""

import errno
import struct

_MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
"""As seccomp names them."""
_DENIED = {
    "memfd_create": {"x86_64": 319, "aarch64": 279},
    "memfd_secret": {"x86_64": 447, "aarch64": 447},
    "shmget": {"x86_64": 29, "aarch64": 194},
    "msgget": {"x86_64": 68, "aarch64": 186},
    "semget": {"x86_64": 64, "aarch64": 190},
    "io_uring_setup": {"x86_64": 425, "aarch64": 425},
    # In a user namespace of its own, a command could mount a tmpfs of any size.
    "mount": {"x86_64": 165, "aarch64": 40},
    "fsopen": {"x86_64": 430, "aarch64": 430},
}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER_AT, _MACHINE_AT = 0, 4
_X32_NUMBERS = 0x40000000
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.ENOSYS


def seccomp_filter(machine: str) -> bytes:
    """A classic BPF program. On a machine whose numbers are not listed, it allows everything."""
    deny = (_RETURN, 0, 0, _DENY)
    # A test's two middle values say how many instructions to skip if it holds, and if it does not.
    program = []
    if machine in _MACHINES:
        program += [(_LOAD, 0, 0, _MACHINE_AT), (_IF_EQUAL, 1, 0, _MACHINES[machine]), deny]
        program += [(_LOAD, 0, 0, _NUMBER_AT), (_IF_AT_LEAST, 0, 1, _X32_NUMBERS), deny]
        for numbers in _DENIED.values():
            program += [(_IF_EQUAL, 0, 1, numbers[machine]), deny]
    return b"".join(struct.pack("HBBI", *each) for each in (*program, (_RETURN, 0, 0, _ALLOW)))
