"""What a sandboxed command can leave in its folder, and a way to meet it without root's privileges."""

import ctypes
import os
import socket
from contextlib import chdir, contextmanager
from pathlib import Path

PAST_PERMISSIONS = 1 << 1 | 1 << 2  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH
TERABYTE = 2**40


@contextmanager
def permissions_apply():
    """Root is held to a file's permissions like any owner, in this thread and those that it starts."""
    libc = ctypes.CDLL(None, use_errno=True)
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~PAST_PERMISSIONS
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        assert libc.capset(header, sets) == 0


def unreadable(folder):
    (folder / "locked").mkdir()
    (folder / "locked/f").write_text("unreadable")
    for path in (folder / "locked/f", folder / "locked", folder):
        path.chmod(0)


def read_only(folder):
    (folder / "cache").mkdir()
    (folder / "cache/f").write_text("read_only")
    (folder / "cache").chmod(0o555)


def _nest(folder, name, depth, text):
    with chdir(folder):
        for _ in range(depth):
            Path(name).mkdir()
            os.chdir(name)
        Path("f").write_text(text)


def deep(folder):
    _nest(folder, "d", 1200, "deep")


def long_path(folder):
    """Past what the system takes, and past what a zip file can name."""
    _nest(folder, "n" * 250, 300, "long_path")


def not_utf8(folder):
    for name in (b"\xff", b"\xfe"):
        (folder / os.fsdecode(name)).mkdir()
        (folder / os.fsdecode(name + b"/caf\xe9")).write_text("not_utf8")


def special(folder):
    (folder / "f").write_text("special")
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to("loop")
    (folder / "up").symlink_to("../..")
    with chdir(folder), socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")


def sparse(folder):
    with (folder / "f").open("wb") as file:
        file.write(b"sparse")
        file.seek(TERABYTE // 2)
        file.write(b"middle")
        file.truncate(TERABYTE)


def many_names(folder):
    (folder / "f").write_bytes(b"many_names" + os.urandom(1_000_000))
    for number in range(200):
        os.link(folder / "f", folder / f"f{number}")


KINDS = (unreadable, read_only, deep, long_path, not_utf8, special, sparse, many_names)
