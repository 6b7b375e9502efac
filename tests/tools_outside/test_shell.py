import asyncio
import sys

import pytest

from skills import shell
from skills.builtin import files
from skills.sandbox import run_sandboxed, sandbox_problem
from skills.settings import Shell
from skills.tool import ToolError
from tests.tools import Bench
from tests.tools_outside.processes import running, unique_seconds
from tests.tools_outside.sandboxes import python
from tests.waiting import until


async def test_a_command_works_in_the_tasks_folder_and_gets_no_secrets(either, sh, folder, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "hunter2-hunter2")
    assert await sh("printf '1\\n2\\n' > n; awk '{ s += $1 } END { print s }' n") == "3\n"
    assert (folder / "n").read_text() == "1\n2\n"
    assert "hunter2" not in await sh("env")
    with pytest.raises(ToolError, match=r"oh no\n(.*\n)?\[Exit status 3"):
        await sh("cat; echo oh no >&2; exit 3")


async def test_a_sandboxed_command_does_not_ask(sandboxed, folder):
    assert not await Bench(folder, [shell.shell_tool(Shell())]).asks("shell", command="ls")


async def test_with_bubblewrap_blocked_and_an_older_landlock_commands_ask(unconfined, folder):
    task = Bench(folder, [shell.shell_tool(Shell())])
    assert await task.asks("shell", command="ls")
    assert "bubblewrap does not work here (bwrap: No permissions" in sandbox_problem()
    assert "Landlock needs Linux 6.12" in sandbox_problem()
    with pytest.raises(ToolError, match="nobody approved"):
        await task.tools["shell"].run(task.plan("shell", command="ls"), {"command": "ls"})
    with pytest.raises(ToolError, match="There is no sandbox"):
        await run_sandboxed("ls", folder, Shell())


def test_the_description_says_what_is_installed_and_the_limits(tmp_path):
    (tmp_path / "tools" / "bin").mkdir(parents=True)
    for file in (tmp_path / "tools" / "bin" / "cargo", tmp_path / "php"):
        file.touch(0o755)
    (tmp_path / "tools" / "bin" / "php").symlink_to(tmp_path / "php")
    settings = Shell(mounts=[tmp_path / "tools"], allowed_hosts=["pypi.org"], timeout_seconds=90)
    description = shell.shell_tool(settings).description
    assert "cargo" in description and "php" not in description
    assert description.endswith("Reaches only pypi.org. Limits: 90 s, 1024 MB.")
    assert "No network." in shell.shell_tool(Shell()).description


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
    "a deleted file": """kept = [tempfile.TemporaryFile() for _ in range(10)]
for file in kept: file.write(bytes(10 * 2**20))""",
    "sockets": """pairs = [socket.socketpair() for _ in range(450)]
for pair in pairs: pair[0].send(bytes(150_000))""",
}


@pytest.mark.parametrize("way", HOARDS)
async def test_memory_outside_a_process_is_held_to_the_cap(either, sh, way):
    if (either, way) == ("unconfined", "a deleted file"):
        pytest.skip("it is on the machine's own disk")
    with pytest.raises(ToolError, match=r"used more than 64 MB|Function not implemented"):
        await sh(python(f"{HOARDS[way]}\ntime.sleep(10)"), memory_megabytes=64)


@pytest.mark.parametrize("place", ["$TMPDIR", "/dev/shm"])
async def test_the_sandboxs_scratch_folders_count_as_memory(sandboxed, sh, place):
    if (sandboxed, place) == ("Landlock", "/dev/shm"):
        with pytest.raises(ToolError, match=r"Permission denied\n\[This sandbox has .* no /dev/shm"):
            await sh("ls /dev/shm")
        return
    assert await sh(f"head -c 20M /dev/zero > {place}/a; sleep 0.5; echo fits", memory_megabytes=64)
    with pytest.raises(ToolError, match="used more than 64 MB"):
        await sh(f"head -c 100M /dev/zero > {place}/a; sleep 10", memory_megabytes=64)


async def test_the_sandbox_has_no_memory_that_cannot_be_measured(sandboxed, sh):
    calls = "c.memfd_create(b'', 0), c.shmget(0, 4096, 0o600), c.msgget(0, 0o600), c.semget(0, 1, 0o600)"
    assert await sh(python(f"c = ctypes.CDLL(None); print({calls})")) == "-1 -1 -1 -1\n"
    mount = "c.mount(b'more', b'.', b'tmpfs', 0, None); print(os.strerror(ctypes.get_errno()))"
    assert await sh(python(f"c = ctypes.CDLL(None, use_errno=True); {mount}")) == "Function not implemented\n"


async def test_bubblewrap_has_shared_memory_for_a_pool_of_processes(bubblewrap, sh):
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


async def test_a_command_dies_with_a_killed_bot(either, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    leaving = "" if either == "unconfined" else "touch $TMPDIR/a; setsid"
    seconds = unique_seconds()
    code = f"""import asyncio, pathlib, skills.shell as s, tests.tools as t
if {either == "unconfined"}: s.sandbox_in_use = lambda: None
task = t.Bench(pathlib.Path({str(folder)!r}), [s.shell_tool(s.Shell())])
asyncio.run(task.call("shell", command="{leaving} sleep {seconds} & wait"))"""
    bot = await asyncio.create_subprocess_exec(sys.executable, "-c", code)
    await until(lambda: running(seconds))
    bot.kill()
    await bot.wait()
    await until(lambda: not running(seconds), "the command to die", seconds=3)
    await until(lambda: not list(tmp_path.glob("threadwork-*")), "its scratch folder to go")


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
