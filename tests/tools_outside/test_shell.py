import asyncio
import shlex
import sys
from pathlib import Path

import pytest

from skills import shell
from skills.builtin import files
from skills.settings import Shell
from skills.tool import ToolError
from tests.programs import program
from tests.tools import Bench
from tests.tools_outside.processes import running, unique_seconds
from tests.waiting import until


@pytest.fixture(params=["sandboxed", "unconfined"])
def either(request):
    request.getfixturevalue(request.param)


@pytest.fixture
def sandboxed():
    program("bwrap")
    assert shell.sandbox_problem() is None


@pytest.fixture
def unconfined(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    shell.sandbox_problem.cache_clear()
    yield
    shell.sandbox_problem.cache_clear()


@pytest.fixture
def sh(folder):
    return lambda command, **limits: Bench(folder, [shell.shell_tool(Shell(**limits))]).call(
        "shell", command=command
    )


async def test_a_command_works_in_the_tasks_folder_and_gets_no_secrets(either, sh, folder, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "hunter2-hunter2")
    assert await sh("printf '1\\n2\\n' > n; awk '{ s += $1 } END { print s }' n") == "3\n"
    assert (folder / "n").read_text() == "1\n2\n"
    assert "hunter2" not in await sh("env")
    with pytest.raises(ToolError, match=r"oh no\n\[Exit status 3"):
        await sh("cat; echo oh no >&2; exit 3")


async def test_the_sandbox_has_no_other_files_and_no_network(sandboxed, sh, tmp_path, site):
    (tmp_path / "config.toml").write_text("secret")
    for command in (f"cat {tmp_path}/config.toml", "cat ../config.toml", "touch /new", "touch /dev/new"):
        with pytest.raises(ToolError, match=r"No such file|Read-only"):
            await sh(command)
    with pytest.raises(ToolError, match=r"refused|unreachable"):
        await sh(f"echo > /dev/tcp/{site.host.replace(':', '/')}")


async def test_only_an_unconfined_command_asks(sandboxed, folder, request):
    task = Bench(folder, [shell.shell_tool(Shell())])
    assert not await task.asks("shell", command="ls")
    request.getfixturevalue("unconfined")
    assert await task.asks("shell", command="ls")
    assert "not installed" in shell.sandbox_problem()
    with pytest.raises(ToolError, match="nobody approved"):
        await task.tools["shell"].run(task.plan("shell", command="ls"), {"command": "ls"})


def test_a_sandbox_that_does_not_work_is_explained(unconfined, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho no permission >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    assert "does not work here (no permission)" in shell.sandbox_problem()


@pytest.mark.parametrize(
    ("command", "limits", "complaint"),
    [
        ("echo so far; sleep 30", {"timeout_seconds": 1}, r"so far\n\[Stopped: it took more than 1 s"),
        ("yes", {}, "printed more than 2 MB"),
        ("head -c 3M /dev/zero > big", {"file_megabytes": 1}, "size limit"),
        ("head -c 200M /dev/zero | tail", {"memory_megabytes": 64}, "memory"),
        (
            "for n in 1 2 3 4; do (head -c 25M /dev/zero; sleep 30) | tail & done; wait",
            {"memory_megabytes": 64},
            "used more than 64 MB",
        ),
        ("for n in $(seq 300); do sleep 30 & done; wait", {}, "more than 256 processes"),
    ],
)
async def test_limits(either, sh, command, limits, complaint):
    with pytest.raises(ToolError, match=complaint):
        await sh(command, **limits)


HOARDS = {
    "memfd": "for _ in range(100): os.write(os.memfd_create(''), bytes(2**20))",
    "a shared mapping that it lets go of": """kept = mmap.mmap(-1, 100 * 2**20)
for _ in range(100): kept.write(bytes(2**20)); kept.madvise(mmap.MADV_DONTNEED)""",
    "sockets": """pairs = [socket.socketpair() for _ in range(450)]
for pair in pairs: pair[0].send(bytes(150_000))""",
}


def python(code):
    if not Path("/usr/bin/python3").exists():
        pytest.skip("the sandbox has no Python")
    return "python3 -c " + shlex.quote(f"import ctypes, mmap, os, socket, time\n{code}")


@pytest.mark.parametrize("way", HOARDS)
async def test_memory_outside_a_process_is_held_to_the_cap(either, sh, way):
    with pytest.raises(ToolError, match=r"used more than 64 MB|Function not implemented"):
        await sh(python(f"{HOARDS[way]}\ntime.sleep(10)"), memory_megabytes=64)


@pytest.mark.parametrize("place", ["/tmp", "/dev/shm"])
async def test_the_sandboxs_scratch_folders_count_as_memory(sandboxed, sh, place):
    assert await sh(f"head -c 20M /dev/zero > {place}/a; sleep 0.5; echo fits", memory_megabytes=64)
    with pytest.raises(ToolError, match="used more than 64 MB"):
        await sh(f"head -c 100M /dev/zero > {place}/a; sleep 10", memory_megabytes=64)


async def test_the_sandbox_has_no_memory_that_cannot_be_measured(sandboxed, sh):
    calls = "c.memfd_create(b'', 0), c.shmget(0, 4096, 0o600), c.msgget(0, 0o600), c.semget(0, 1, 0o600)"
    assert await sh(python(f"c = ctypes.CDLL(None); print({calls})")) == "-1 -1 -1 -1\n"
    mount = "c.mount(b'more', b'/tmp', b'tmpfs', 0, None); print(os.strerror(ctypes.get_errno()))"
    assert await sh(python(f"c = ctypes.CDLL(None, use_errno=True); {mount}")) == "Function not implemented\n"
    pool = "from multiprocessing import Pool; print(Pool(2).map(abs, [-1, -2]))"
    assert await sh(python(pool)) == "[1, 2]\n"


async def test_nothing_is_left_running_after_an_end_or_a_stop(either, sh):
    seconds = unique_seconds()
    assert await sh(f"sleep {seconds} & echo started") == "started\n"
    assert not running(seconds)

    call = asyncio.create_task(sh(f"sleep {seconds} & wait"))
    await until(lambda: running(seconds))
    call.cancel()
    await asyncio.wait([call], timeout=1)
    assert call.cancelled() and not running(seconds)


async def test_a_command_dies_with_a_killed_bot(either, folder):
    seconds = unique_seconds()
    code = f"""import asyncio, pathlib, skills.shell as s, tests.tools as t
task = t.Bench(pathlib.Path({str(folder)!r}), [s.shell_tool(s.Shell())])
asyncio.run(task.call("shell", command="sleep {seconds} & wait"))"""
    bot = await asyncio.create_subprocess_exec(sys.executable, "-c", code)
    await until(lambda: running(seconds))
    bot.kill()
    await bot.wait()
    await until(lambda: not running(seconds), "the command to die", seconds=3)


async def test_the_file_tools_are_not_fooled_by_what_a_command_leaves(sandboxed, sh, folder, tmp_path):
    (tmp_path / "config.toml").write_text("secret")
    await sh("ln -s ../config.toml link; ln -s .. up; mkfifo pipe")
    task = Bench(folder, files.TOOLS)
    for path in ("link", "up/config.toml", "pipe"):
        with pytest.raises(ToolError):
            await task.call("read_file", path=path)
    with pytest.raises(ToolError):
        await task.call("write_file", path="up/new", content="x")
    assert await task.call("search_files", text="secret") == "[No line has that.]"


async def test_nor_by_a_link_that_leads_to_itself(sandboxed, sh, folder, tmp_path):
    (tmp_path / "config.toml").write_text("secret")
    await sh("ln -s loop loop; ln -s ../config.toml link")
    with pytest.raises(ToolError):
        await Bench(folder, files.TOOLS).call("read_file", path="loop/../link")


async def test_nor_stopped_by_folders_that_are_nested_very_deeply(sandboxed, sh, folder):
    await sh("echo found > notes; mkdir -p $(printf 'd/%.0s' $(seq 1200))")
    try:
        assert await Bench(folder, files.TOOLS).call("search_files", text="found") == "notes:1: found"
    finally:
        await sh("rm -r d")
