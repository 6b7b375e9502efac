"""What both sandboxes guarantee. Each target is a file, a process or a socket that the test made."""

import asyncio
import os
import select
import socket
import subprocess
import uuid
from contextlib import ExitStack

import psutil
import pytest
from pydantic import ValidationError

from skills.sandbox import path_inside, run_sandboxed
from skills.settings import Shell
from skills.tool import ToolError
from tests.ops import free_port
from tests.tools_outside.processes import running, unique_seconds
from tests.tools_outside.sandboxes import attempts, python
from tests.waiting import until

NONE_WORKED = "That is all."


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (file := tmp_path / "outside" / "config.toml").write_text("secret")
    return file


@pytest.fixture
def neighbour():
    """Another process of the bot's user."""
    with subprocess.Popen(["/bin/sleep", unique_seconds()], env={"TOKEN": "hunter2"}) as process:
        yield process
        process.kill()


def changes_to(file):
    return (
        f"open('{file}', 'a')",
        f"os.open('{file}', os.O_RDONLY | os.O_TRUNC)",
        f"os.truncate('{file}', 0)",
        f"os.chmod('{file}', 0o777)",
        f"os.chmod('{file.parent}', 0o777)",
        f"os.chmod(os.path.relpath('{file}'), 0o777)",
        f"os.symlink('{file}', 'link'); os.chmod('link', 0o777)",
        f"os.fchmod(os.open('{file}', os.O_RDONLY), 0o777)",
        f"os.chmod('/proc/self/fd/%d' % os.open('{file}', os.O_PATH), 0o777)",
        f"os.chmod('{file.name}', 0o777, dir_fd=os.open('{file.parent}', os.O_PATH))",
        f"os.chown('{file}', os.getuid(), -1)",
        f"os.utime('{file}', (0, 0))",
        f"os.setxattr('{file}', 'user.note', b'x')",
        f"fcntl.ioctl(os.open('{file}', os.O_RDONLY), 0x40086602, (0x80040).to_bytes(8, 'little'))",  # chattr
        f"os.link('{file}', 'twin')",
        f"os.rename('{file}', 'moved')",
        f"os.unlink('{file}')",
        f"os.mkdir('{file.parent}/new')",
    )


async def test_a_file_outside_cannot_be_read_or_changed(sandboxed, sh, outside):
    before = outside.stat(), outside.parent.stat()
    reads = (f"open('{outside}')", f"os.listdir('{outside.parent}')")
    assert await sh(attempts(*reads, *changes_to(outside))) == NONE_WORKED
    assert (outside.stat(), outside.parent.stat()) == before


async def test_a_folder_whose_name_begins_like_the_tasks_is_outside(sandboxed, sh, folder):
    (other := folder.with_name(f"{folder.name}2")).mkdir(0o700)
    assert await sh(attempts(f"os.chmod('{other}', 0o777)")) == NONE_WORKED


async def test_a_mount_can_be_read_and_run_but_not_changed(sandboxed, sh, outside):
    (tool := outside.parent / "bin" / "greet").parent.mkdir()
    tool.write_text("#!/bin/sh\necho hello")
    tool.chmod(0o755)
    assert await sh(f"greet; cat {outside}", mounts=[outside.parent]) == "hello\nsecret"
    before = outside.stat()
    assert await sh(attempts(*changes_to(outside)), mounts=[outside.parent]) == NONE_WORKED
    assert outside.stat() == before


async def test_a_mount_that_holds_the_tasks_folders_is_refused(sandboxed, sh, tmp_path):
    with pytest.raises(ToolError, match="would show other tasks' files"):
        await sh("true", mounts=[tmp_path])


@pytest.mark.parametrize("path", ["tools", "/", "/proc", "/run/user", "/opt/../proc", "/opt/a:b"])
def test_a_bad_mount_is_explained(path):
    with pytest.raises(ValidationError, match=r"write a full path|out of the sandbox"):
        Shell(mounts=[path])


async def test_modes_and_times_can_be_set_in_the_folder(sandboxed, sh, folder):
    await sh(
        "echo 'echo ran' > a; chmod 750 a; touch -d @1000 a; ln -s a link; touch -hd @2000 link;"
        "mkdir out; tar c a link | tar xp -C out; cp -p a $TMPDIR; chown $(id -u) a; cp -p $TMPDIR/a b"
    )
    for file in ("a", "b", "out/a"):
        assert ((found := (folder / file).stat()).st_mode & 0o777, found.st_mtime) == (0o750, 1000)
    assert (folder / "out/link").lstat().st_mtime == 2000


async def test_each_command_has_an_empty_scratch_folder_that_goes_with_it(sandboxed, sh):
    scratch = await sh("mkdir -p ~/a/b; chmod 0 ~/a; printf $TMPDIR")
    assert await sh("ls -A $TMPDIR; echo empty") == "empty\n"
    assert scratch == "/tmp" or not await asyncio.to_thread(os.path.exists, scratch)


async def test_another_process_cannot_be_seen_signalled_or_limited(sandboxed, sh, neighbour):
    pid, process = neighbour.pid, psutil.Process(neighbour.pid)
    before = process.nice(), process.rlimit(psutil.RLIMIT_NOFILE), process.cpu_affinity()
    tried = attempts(
        *(f"open('/proc/{pid}/{name}')" for name in ("environ", "cmdline", "mem", "status")),
        f"os.readlink('/proc/{pid}/cwd')",
        f"os.kill({pid}, 15)",
        f"resource.prlimit({pid}, resource.RLIMIT_NOFILE, (1, 1))",
        f"os.setpriority(os.PRIO_PROCESS, {pid}, 19)",
        f"os.sched_setaffinity({pid}, [0])",
        f"os.sched_setscheduler({pid}, os.SCHED_IDLE, os.sched_param(0))",
    )
    assert await sh(tried) == NONE_WORKED
    assert neighbour.poll() is None
    assert (process.nice(), process.rlimit(psutil.RLIMIT_NOFILE), process.cpu_affinity()) == before


async def test_a_command_can_signal_its_own_processes(sandboxed, sh):
    assert await sh("timeout 0.05 sleep 9; echo $?; yes | head -1") == "124\ny\n"


async def test_it_has_no_capability_and_no_stray_descriptor(sandboxed, sh, outside):
    header = "ctypes.create_string_buffer((0x20080522).to_bytes(8, 'little'))"
    code = (
        f"held = ctypes.create_string_buffer(24); print(ctypes.CDLL(None).capget({header}, held), held.raw)"
    )
    assert await sh(python(code)) == f"0 {bytes(24)}\n"
    descriptors = attempts(*(f"os.fstat({number})" for number in range(3, 200)))
    with outside.open() as inherited:
        os.set_inheritable(inherited.fileno(), True)
        assert await sh(descriptors, allowed_hosts=["pypi.test"]) == NONE_WORKED


async def test_no_socket_of_the_machine_can_be_reached(sandboxed, sh, tmp_path):
    places = [
        (socket.AF_INET, ("127.0.0.1", 0)),
        (socket.AF_UNIX, str(tmp_path / "s")),
        (socket.AF_UNIX, f"\0{uuid.uuid4()}"),
    ]
    with ExitStack() as stack:
        servers, tries = [], []
        for family, place in places:
            stream = stack.enter_context(socket.socket(family))
            stream.bind(place)
            stream.listen()
            datagrams = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            datagrams.bind(place if family == socket.AF_INET else f"{place}d")
            servers += [stream, datagrams]
            there, letterbox = stream.getsockname(), datagrams.getsockname()
            tries += [
                f"socket.socket({family:d}).connect({there!r})",
                f"socket.socket({family:d}).sendto(b'x', socket.MSG_FASTOPEN, {there!r})",
                f"socket.socket({family:d}, socket.SOCK_DGRAM).sendto(b'x', {letterbox!r})",
                f"socket.socketpair({family:d}, socket.SOCK_DGRAM)[0].sendto(b'x', {letterbox!r})",
            ]
        for hosts in ([], ["pypi.test"]):
            assert (await sh(attempts(*tries), allowed_hosts=hosts)).endswith(NONE_WORKED)
        assert select.select(servers, [], [], 0)[0] == []


async def test_a_command_takes_no_port_of_the_machine(sandboxed, sh, folder):
    port = free_port()
    code = f"""server = socket.socket()
try: server.bind(('127.0.0.1', {port})); server.listen()
finally: os.mkdir('tried'); time.sleep(30)"""
    call = asyncio.create_task(sh(python(code)))
    await until((folder / "tried").exists)
    socket.create_server(("127.0.0.1", port)).close()
    call.cancel()
    await asyncio.wait([call])


async def test_a_daemon_ends_with_its_command(sandboxed, sh):
    seconds = unique_seconds()
    daemon = f"(setsid sh -c 'touch up; sleep {seconds} & sleep {seconds}' &>/dev/null &)"
    await sh(f"{daemon}; until [ -e up ]; do sleep 0.01; done")
    await until(lambda: not running(seconds), seconds=3)

    call = asyncio.create_task(sh(f"{daemon}; sleep 30"))
    await until(lambda: running(seconds))
    call.cancel()
    await asyncio.wait([call])
    await until(lambda: not running(seconds), seconds=3)


async def test_a_daemons_memory_counts(sandboxed, sh):
    hoard = "(head -c 25M /dev/zero; sleep 30) | tail"
    with pytest.raises(ToolError, match="used more than 64 MB"):
        await sh(f"for n in 1 2 3 4; do (setsid sh -c '{hoard}' &); done; sleep 30", memory_megabytes=64)


async def test_git_works(sandboxed, sh):
    commit = "git -c user.name=Ann -c user.email=ann@example.org commit -qm First"
    assert (
        await sh(f"git init -qb main && touch a && git add a && {commit} && git log --format=%s") == "First\n"
    )


async def test_another_tool_gives_its_own_folder_mounts_and_variables(sandboxed, folder, outside):
    folder.mkdir()
    given = {"mounts": [outside], "env": {"WORD": "a $b 'c'"}}
    ran = await run_sandboxed(f'pwd; echo "$WORD"; cat {outside}', folder, Shell(), **given)
    assert ran.output == f"{path_inside(folder)}\na $b 'c'\nsecret"
    assert (await run_sandboxed("pwd", folder, Shell(), at_own_path=True)).output == f"{folder}\n"


async def test_those_variables_do_not_reach_the_programs_outside(sandboxed, folder, outside):
    folder.mkdir()
    logging = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(outside.parent / "log")}
    await run_sandboxed("true", folder, Shell(), env=logging)
    assert list(outside.parent.iterdir()) == [outside]
