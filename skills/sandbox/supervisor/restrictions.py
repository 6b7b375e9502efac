"""What a process gives up, for itself and all that it starts."""

import ctypes
import os
import struct

from .kernel import call, system_call

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER = 1, 2, 4, 8
_MAKE_DEVICES, _TRUNCATE, _CONTROL_DEVICES = 1 << 6 | 1 << 11, 1 << 14, 1 << 15
_EVERY_FILE_RIGHT = (1 << 16) - 1
_RIGHTS_ON_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_BINDING_AND_CONNECTING = _SIGNALS_AND_ABSTRACT_SOCKETS = 0b11
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_ASK_VERSION = _PATH_RULE = _SET_FILTER = 1
_WITH_LISTENER, _UNINTERRUPTED = 1 << 3, 1 << 5
_NO_NEW_PRIVILEGES, _CAPABILITIES_VERSION = 38, 0x20080522


def landlock_version() -> int:
    """0 if the kernel has no Landlock."""
    try:
        return system_call("landlock_create_ruleset", None, 0, _ASK_VERSION)
    except OSError:
        return 0


def drop_privileges() -> None:
    """After this, not even root has a capability, or can gain one by running a program."""
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    system_call("capset", struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24))


def apply_landlock(readable: list[str], writable: list[str]) -> None:
    """A kernel that does not know one of these restrictions refuses them all, and nothing is run."""
    handled = struct.pack("QQQ", _EVERY_FILE_RIGHT, _BINDING_AND_CONNECTING, _SIGNALS_AND_ABSTRACT_SOCKETS)
    rules = system_call("landlock_create_ruleset", handled, len(handled), 0)
    for paths, rights in (
        (readable, _EXECUTE | _READ_FILE | _READ_FOLDER),
        (writable, _EVERY_FILE_RIGHT & ~_MAKE_DEVICES & ~_CONTROL_DEVICES),
        (_DEVICES, _READ_FILE | _WRITE_FILE),
    ):
        for path in filter(os.path.exists, paths):
            place = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", rights if os.path.isdir(path) else rights & _RIGHTS_ON_A_FILE, place)
            system_call("landlock_add_rule", rules, _PATH_RULE, rule, 0)
            os.close(place)
    system_call("landlock_restrict_self", rules, 0)


def apply_filter(program: bytes) -> int:
    """Returns the descriptor on which the calls that the filter passes to the supervisor arrive."""
    instructions = ctypes.create_string_buffer(program)
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
    return system_call("seccomp", _SET_FILTER, _WITH_LISTENER | _UNINTERRUPTED, described)
