"""Calls to the kernel that Python has no function for."""

import _socket
import ctypes
import os
import sys

from .numbers import numbers_on

NUMBERS = numbers_on(os.uname().machine)
libc = ctypes.CDLL(None, use_errno=True)

Argument = int | bytes | ctypes.Array[ctypes.c_char] | None


def call(function: str, *arguments: Argument) -> int:
    """Call a function of the C library. A failure is raised as `OSError`."""
    widened = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(libc, function)(*widened)
    if result < 0:
        raise OSError(error := ctypes.get_errno(), os.strerror(error))
    return result


def system_call(name: str, *arguments: Argument) -> int:
    return call("syscall", NUMBERS[name], *arguments)


def send_descriptor(channel: _socket.socket, descriptor: int) -> None:
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor.to_bytes(4, sys.byteorder))
    channel.sendmsg([b"."], [rights])


def receive_descriptor(channel: _socket.socket) -> int | None:
    """None if the other end has closed."""
    _, rights, _, _ = channel.recvmsg(1, _socket.CMSG_SPACE(4))
    return int.from_bytes(rights[0][2], sys.byteorder) if rights else None
