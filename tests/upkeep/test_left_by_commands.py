"""Nothing that a command leaves in its folder gets in the way of backup, restore, branching or deletion."""

import asyncio
import errno
import json
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.app.upkeep import archive, deleting, housekeeping, restoring
from bot.core.config.load import load
from bot.core.workspace import opened
from bot.engine.tasks import branching
from storage import tasks, trees
from tests import litter
from tests.storage.rows import new_task


@pytest.fixture
async def folder(team, tmp_path):
    """Of a task that has ended. The bot is stopped, and from here on nothing has root's privileges."""
    await team.start(tables={"retention": {"task_days": 30}})
    team.model.will("Done.")
    await (await team.says("ann", "@helper build it")).sees("Done.")
    await team.idle()
    await team.bot.stop()
    [(id,)] = team.query("SELECT id FROM tasks")
    (folder := tmp_path / "data/tasks" / id).mkdir(parents=True, exist_ok=True)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())  # Its threads start without them.
    with litter.permissions_apply():
        yield folder
    trees.remove(tmp_path / "data")


def files(top):
    """Each file's size, start and middle."""
    found = {}
    for entry in trees.walk(top):
        if (file := entry.open()) is not None:
            size = entry.stat.st_size
            found[entry.path] = size, os.pread(file, 20, 0), os.pread(file, 20, size // 2)
            os.close(file)
    return found


async def test_it_all_comes_back_from_a_backup_and_goes_into_a_branch(team, folder, tmp_path):
    for leave in litter.KINDS:
        (folder / leave.__name__).mkdir()
        leave(folder / leave.__name__)
    folder.chmod(0)
    before, taken, loaded = files(folder), trees.size(folder), load(team.bot.path)

    async with opened(loaded) as workspace, workspace.store.reading() as tx:
        task = await tasks.get(tx, folder.name)
        await branching.copy_files(workspace, task, tasks.Task("b", *[""] * 7))
    branch = folder.with_name("b")
    assert files(branch) == before and trees.size(branch) < 2 * taken
    assert {"special/up", "special/loop"} < {entry.path for entry in trees.walk(branch)}
    trees.remove(branch)

    archive.write(loaded, tmp_path / "backup.zip")
    await restoring.restore(loaded, tmp_path / "backup.zip")
    assert files(folder) == before and trees.size(folder) < 2 * taken
    assert (tmp_path / "backup.zip").stat().st_size < 2_000_000


@pytest.mark.parametrize("how", ["command", "retention"])
async def test_it_all_goes_with_its_task(team, folder, how):
    for leave in litter.KINDS:
        (folder / leave.__name__).mkdir()
        leave(folder / leave.__name__)
    folder.chmod(0)
    team.query("UPDATE tasks SET updated_at = updated_at - 31 * 86400000")
    async with opened(load(team.bot.path)) as workspace:
        if how == "retention":
            await housekeeping.expire(workspace)
        else:
            async with workspace.store.reading() as tx:
                task = await tasks.get(tx, folder.name)
            await deleting.delete_task(workspace.store, workspace.paths.data, task)
    assert not os.listdir(folder.parent)  # noqa: PTH208


async def test_files_that_a_failed_deletion_left_go_at_the_next_start(team, folder, monkeypatch):
    def fail(path):
        raise OSError(errno.EIO, "Input/output error")

    (folder / "f").touch()
    async with opened(load(team.bot.path)) as workspace:
        async with workspace.store.reading() as tx:
            task = await tasks.get(tx, folder.name)
        with monkeypatch.context() as broken:
            broken.setattr(trees, "remove", fail)
            with pytest.raises(OSError, match=task.id):
                await deleting.delete_task(workspace.store, workspace.paths.data, task)
            await new_task(workspace.store)
            team.query("UPDATE tasks SET state = 'finished', updated_at = updated_at - 31 * 86400000")
            with pytest.raises(OSError, match="Input/output"):
                await housekeeping.expire(workspace)
            assert not team.query("SELECT 1 FROM tasks"), "retention goes on meanwhile"
        await housekeeping.expire(workspace)
    assert not folder.exists() and not team.query("SELECT 1 FROM notes WHERE name LIKE ?", f"%{task.id}%")


async def test_a_backup_by_the_last_release_opens_whatever_it_made_of_names(team, folder, tmp_path):
    """It wrote each byte that is not UTF-8 as the same three, so names could clash or grow too long."""
    archive.write(loaded := load(team.bot.path), backup := tmp_path / "backup.zip")
    names = ["\ufffd", "\ufffd/f", "\ufffd" * 200, "/".join(["n" * 250] * 30), "d/" * 900 + "f"]
    with zipfile.ZipFile(backup, "a") as released, pytest.warns(UserWarning, match="Duplicate"):
        for number, name in enumerate([*names, "\ufffd"]):
            released.writestr(f"tasks/{folder.name}/{name}", str(number))
    await restoring.restore(loaded, backup)
    assert sorted(start for _, start, _ in files(folder).values()) == [b"0", b"1", b"2", b"3", b"4", b"5"]


async def test_a_backup_cannot_write_outside_the_data_folder(team, cli, folder, tmp_path):
    archive.write(load(team.bot.path), backup := tmp_path / "backup.zip")
    line = {"shared": 0, "names": ["..", "..", "out"], "number": 0, "mode": 0, "size": 0, "extents": []}
    with zipfile.ZipFile(backup, "a") as forged:
        forged.writestr("unusual/0", "")
        forged.writestr("unusual/index.jsonl", json.dumps(line))
    assert "is damaged" in (await cli.run("restore", "backup.zip")).err
    assert not (tmp_path / "out").exists() and not list(tmp_path.glob("data/.restore*"))
