"""The installed bot, with its `data_dir` on a tmpfs of 64 MB in a mount namespace of its own."""

import asyncio
import shutil
from pathlib import Path

import psutil
import pytest

from tests.bots import COMMAND
from tests.programs import program
from tests.stand_ins.model import call
from tests.waiting import until

MOUNTED = 'mount -t tmpfs -o size=64m,nr_inodes=2000,mode=700 volume "$0" && exec "$@"'


@pytest.fixture
async def team(real_team, request):
    if request.config.getoption("fleet"):
        pytest.skip("the volume is one process's own")
    program("bwrap")
    (data := real_team.bot.folder / "data").mkdir()
    real_team.bot.command = (program("unshare"), "-Urm", "sh", "-c", MOUNTED, data, COMMAND)
    await real_team.start(provider="openai")
    real_team.volume = Path(f"/proc/{real_team.bot.process.pid}/root{data}")
    return real_team


async def threadwork(team, *words):
    inside = (program("nsenter"), "--preserve-credentials", "-U", "-m", "-t", str(team.bot.process.pid))
    process = await asyncio.create_subprocess_exec(*inside, COMMAND, *words, "--config", team.bot.path)
    return await process.wait()


async def healthz(team, status, text):
    async def says_so():
        answer = await team.bot.health()
        return answer[0] == status and text in answer[1]

    await until(says_so, f"/healthz to answer {status}")


async def test_no_task_can_take_what_is_kept_for_the_database(team):
    floods = (
        "cat /dev/zero > big",
        "for n in $(seq 99); do fallocate -l 10M $n; done; sleep 100",
        "touch $(seq 5000)",
        "exec 3> unseen; rm unseen; head -c 55M /dev/zero >&3; sleep 100",
    )
    team.model.will(*(call("shell", command=flood) for flood in floods), "It does not fit.")
    await (await team.says("ann", "@helper fill it")).sees("It does not fit.", seconds=40)
    assert [("disk is nearly full" in it.news) for it in team.model.requests[1:]] == [True] * 4
    assert shutil.disk_usage(team.volume).free > 16_000_000
    await healthz(team, 200, "ok")

    team.model.will(call("shell", command="wc -c < inbox/a.txt"), "Counted.")
    await (await team.says("bob", "@helper count", files={"a.txt": b"a" * 100_000})).sees("Counted.")
    assert team.model.requests[-1].results == ["100000\n"]


async def test_stop_and_delete_work_on_a_volume_that_something_else_has_filled(team):
    team.model.will(call("shell", command="head -c 25M /dev/zero > big"), call("ops__deploy", service="api"))
    thread = await team.says("ann", "@helper build and ship it")
    await thread.card()
    (folder,) = (team.volume / "tasks").iterdir()
    with (team.volume / "other").open("wb", buffering=0) as other:
        other.write(bytes(shutil.disk_usage(team.volume).free))
    await healthz(team, 503, "MB free")

    team.model.will("I built it, and shipped nothing.")
    await thread.reply("ann", "stop")
    await thread.sees("Stopped", seconds=60)
    team.model.will(call("write_file", path="notes", content="x"), "No room.")
    await (await team.says("bob", "@helper take notes")).sees("No room.")
    assert "disk is nearly full" in team.model.requests[-1].news
    await thread.reply("ann", "branch")
    await thread.sees("disk is nearly full")

    assert await threadwork(team, "delete", "task", folder.name, "--yes") == 0
    assert not folder.exists()
    await healthz(team, 200, "ok")


async def test_healthz_says_when_the_database_cannot_be_written(real_team, request):
    if request.config.getoption("fleet"):
        pytest.skip("it limits the size of the SQLite file")
    team = await real_team.start(provider="openai")
    process = psutil.Process(team.bot.process.pid)
    _, unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (100_000, unlimited))
    team.model.will("Hello.")
    await team.says("bob", "@helper hello")
    await healthz(team, 503, "storage: The database cannot be used: disk I/O error")
    process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
    await healthz(team, 200, "ok")
