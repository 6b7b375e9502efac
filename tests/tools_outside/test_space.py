"""`limits.task_megabytes`, for each way in which a task's folder grows."""

import asyncio
import base64

import pytest

from skills.builtin import chat, files
from skills.settings import Shell
from skills.shell import shell_tool
from skills.space import Space
from skills.tool import ToolError
from tests.programs import program
from tests.stand_ins.model import call
from tests.tools import Bench
from tests.waiting import until

TOO_MUCH = r"would pass 2 MB \(limits\.task_megabytes\)"


@pytest.fixture
def task(folder):
    program("bwrap")
    return Bench(folder, [shell_tool(Shell()), *files.TOOLS, *chat.TOOLS], megabytes=2)


def length(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "command",
    [
        "head -c 3M /dev/zero > big",
        "for n in $(seq 50); do head -c 1M /dev/zero > big$n; done; sleep 100",
        "head -c 3M /dev/zero >> notes; chmod 400 notes",
        "mkdir many; cd many; touch $(seq 1000)",
        "mkdir -p $(printf 'd/%.0s' $(seq 1200))",
        "truncate -s 100M sparse",
        "fallocate --keep-size -l 3M notes",
        "head -c 1M /dev/zero > one; ln one two; ln one three",
        r"mkdir shut; head -c 3M /dev/zero > shut/$'\xff'; chmod 000 shut/* shut",
        "mv notes moved; head -c 3M /dev/zero > notes; rm -f other; ln moved other",
    ],
)
async def test_a_command_that_writes_too_much_fails_and_leaves_room_and_older_files(task, folder, command):
    await task.call("write_file", path="notes", content="Ship on Monday.")
    with pytest.raises(ToolError, match=TOO_MUCH):
        await task.call("shell", command=command)
    assert Space(folder).used() < 1_100_000
    assert await task.call("shell", command="cat moved 2>/dev/null || cat notes") == "Ship on Monday."
    assert await task.call("write_file", path="more", content="x" * 500_000) == "Saved more."


async def test_what_it_wrote_first_is_kept(task, folder):
    with pytest.raises(ToolError, match="latest writes were taken back"):
        await task.call("shell", command="echo done > report; sleep 0.05; head -c 3M /dev/zero > big")
    assert [file.name for file in folder.iterdir()] == ["report"]


async def test_a_stop_does_not_leave_too_much_either(task, folder, monkeypatch):
    monkeypatch.setattr(Space, "used", lambda self: 0)  # So that the stop comes before the next look.
    running = asyncio.create_task(task.call("shell", command="truncate -s 9M big; sleep 100"))
    await until(lambda: length(folder) > 2_000_000)
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled() and length(folder) == 0


async def test_a_folder_that_is_too_full_can_be_read_and_emptied_but_not_added_to(task, folder):
    folder.mkdir()
    for name in "ab":
        (folder / name).write_bytes(b"x" * 2_500_000)
    assert await task.call("shell", command="wc -c < a") == "2500000\n"
    for tool, arguments in (("shell", {"command": "touch c"}), ("write_file", {"path": "c", "content": ""})):
        with pytest.raises(ToolError, match=TOO_MUCH):
            await task.call(tool, **arguments)
    await task.call("write_file", path="a", content="shorter")
    await task.call("shell", command="rm b; touch c")
    assert sorted(file.name for file in folder.iterdir()) == ["a", "c"]


async def test_writes_at_the_same_time_cannot_all_take_the_last_room(task, folder):
    writes = (task.call("write_file", path=f"f{n}", content="x" * 900_000) for n in range(6))
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert sum(isinstance(result, ToolError) for result in results) == 4 and length(folder) == 1_800_000


async def test_the_copies_that_go_to_the_thread_have_the_same_limit(task):
    await task.call("write_file", path="big", content="x" * 1_500_000)
    await task.call("attach_file", path="big")
    with pytest.raises(ToolError, match=r"limits\.task_megabytes"):
        await task.call("attach_file", path="big")


async def test_attachments_and_results_that_do_not_fit_are_named_to_the_agent(team, odd):
    tables = {"limits": {"task_megabytes": 0.1}, "mcp": {"odd": {"command": odd("one"), "read": ["*"]}}}
    await team.start(tables=tables, mcp=["odd"])
    picture = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"x" * 40_000).decode()}
    team.model.will(
        call("odd__one", answer={"result": {"content": [picture]}}),
        call("odd__one", answer={"result": {"content": [{"type": "text", "text": "x" * 40_000}]}}),
        call("write_file", path="notes", content="x" * 40_000),
        "It is full.",
    )
    thread = await team.says("ann", "@helper look", files={"a.txt": b"a" * 70_000, "b.txt": b"b" * 70_000})
    await thread.sees("It is full.")
    assert len(team.model.requests) == 4
    assert all("would pass 0.1 MB (limits.task_megabytes)" in it.news for it in team.model.requests)
    assert length(team.bot.folder / "data" / "tasks") == 70_000
