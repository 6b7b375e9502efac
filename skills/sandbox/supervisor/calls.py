"""Making, on a command's behalf, the system calls that Landlock cannot judge.

Landlock does not cover a file's mode, owner or times, and tells addresses apart only by their port. The
supervisor checks a copy of the arguments and makes the call itself, so the command cannot change them
after the check.
"""

import _socket
import ctypes
import errno
import os
import struct

from .kernel import NUMBERS, call, send_descriptor

_RECEIVE, _RESPOND, _STILL_WAITING, _PUT_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_LET_IT_RUN = _AT_THIS_NUMBER = 1
_HERE, _NO_FOLLOW, _EMPTY_PATH = -100, 0x100, 0x1000
_LONGEST_PATH = 4096
_NAMES = {number: name for name, number in NUMBERS.items()}
_ON_FILES = {
    # Each call's arguments, in order. The rest are the new mode, owner or times.
    "chmod": ("path", "mode"),
    "fchmod": ("start", "mode"),
    "fchmodat": ("start", "path", "mode"),
    "chown": ("path", "user", "group"),
    "lchown": ("path", "user", "group"),
    "fchown": ("start", "user", "group"),
    "fchownat": ("start", "path", "user", "group", "flags"),
    "utimensat": ("start", "path", "times", "flags"),
}


class Request:
    """A call in which one of the command's threads is waiting."""

    def __init__(self, listener: int) -> None:
        received = ctypes.create_string_buffer(80)
        call("ioctl", listener, _RECEIVE, received)
        self._id, self.thread, _, number, _, _, *self.arguments = struct.unpack("QIIiIQ6Q", received.raw)
        self._listener, self.name = listener, _NAMES[number]

    def read(self, address: int, most: int) -> bytes:
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            # Otherwise the thread has died, and its id may be another process's by now.
            call("ioctl", self._listener, _STILL_WAITING, struct.pack("Q", self._id))
            return os.pread(memory, most, address)
        except OverflowError:
            raise OSError(errno.EFAULT, "") from None
        finally:
            os.close(memory)

    def replace_descriptor(self, theirs: int, ours: int, flags: int) -> None:
        change = struct.pack("QIIiI", self._id, _AT_THIS_NUMBER, ours, theirs, flags)
        call("ioctl", self._listener, _PUT_DESCRIPTOR, change)

    def respond(self, error: int = 0, flags: int = 0) -> None:
        call("ioctl", self._listener, _RESPOND, struct.pack("QqiI", self._id, 0, -error, flags))


def answer(request: Request, writable: list[str], proxy: _socket.socket | None, port: int) -> None:
    if request.name in ("setsid", "setpgid"):  # They come here only so that they fail once it is over.
        return request.respond(flags=_LET_IT_RUN)
    try:
        if request.name == "connect":
            _connect(request, proxy, port)
        else:
            _change_file(request, writable)
    except OSError as error:
        return request.respond(error.errno or errno.EPERM)
    request.respond()


def _change_file(request: Request, writable: list[str]) -> None:
    given = dict(zip(_ON_FILES[request.name], request.arguments, strict=False))
    file = _open(request, given)
    try:
        handle = f"/proc/self/fd/{file}"
        if not f"{os.readlink(handle)}/".startswith(tuple(f"{folder}/" for folder in writable)):
            raise OSError(errno.EROFS, "")
        if "mode" in given:
            os.chmod(handle, given["mode"] & 0o7777)
        elif "user" in given:
            call("chown", handle.encode(), _signed(given["user"]), _signed(given["group"]))
        else:
            times = request.read(given["times"], 32).ljust(32, b"\xff") if given["times"] else None
            call("utimensat", _HERE, handle.encode(), times, 0)
    finally:
        os.close(file)


def _open(request: Request, given: dict[str, int]) -> int:
    """The file that a call names, found as the command would find it."""
    own, start = f"/proc/{request.thread}", _signed(given.get("start", _HERE))
    flags = _NO_FOLLOW if request.name == "lchown" else given.get("flags", 0)
    origin = f"{own}/cwd" if start == _HERE else f"{own}/fd/{start}"
    path = request.read(given["path"], _LONGEST_PATH).partition(b"\0")[0] if given.get("path") else None
    if path is None or (not path and flags & _EMPTY_PATH):
        return os.open(origin, os.O_PATH)
    if path.startswith(b"/proc/self/"):  # The C library changes a mode this way, to follow no link.
        path = own.encode() + path.removeprefix(b"/proc/self")
    folder = os.open("/" if path.startswith(b"/") else origin, os.O_PATH)
    try:
        return os.open(path, os.O_PATH | (os.O_NOFOLLOW if flags & _NO_FOLLOW else 0), dir_fd=folder)
    finally:
        os.close(folder)


def _connect(request: Request, proxy: _socket.socket | None, port: int) -> None:
    """Swaps the command's socket for one that is connected to the proxy, if that is what it dialled."""
    theirs, address = _signed(request.arguments[0]), request.read(request.arguments[1], 8)
    wanted = struct.pack("H", _socket.AF_INET) + struct.pack("!H4B", port, 127, 0, 0, 1)
    if not proxy or address != wanted:
        raise OSError(errno.ENETUNREACH, "")
    with open(f"/proc/{request.thread}/fdinfo/{theirs}", "rb") as about:
        flags = int(about.read().partition(b"flags:")[2].split()[0], 8)
    near, far = _tcp_pair()
    try:
        near.setblocking(not flags & os.O_NONBLOCK)
        send_descriptor(proxy, far)
        request.replace_descriptor(theirs, near.fileno(), flags & os.O_CLOEXEC)
    finally:
        near.close()
        os.close(far)


def _tcp_pair() -> tuple[_socket.socket, int]:
    """Two connected sockets. Programs set options that only TCP has, so a Unix pair would not do."""
    listener, near = _socket.socket(), _socket.socket()
    try:
        listener.bind(("127.0.0.1", 0))
        listener.listen(1)
        near.settimeout(5)
        near.connect(listener.getsockname())
        far = _socket.socket(fileno=call("accept", listener.fileno(), None, None))
        if far.getpeername() != near.getsockname():  # Another program on this machine was quicker.
            raise OSError(errno.ECONNREFUSED, "")
        return near, far.detach()
    finally:
        listener.close()


def _signed(argument: int) -> int:
    return ctypes.c_int(argument).value
