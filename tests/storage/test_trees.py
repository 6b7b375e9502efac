"""Folders are walked, measured and removed whatever a command has left in them."""

import os

import pytest

from storage import trees
from tests import litter


@pytest.fixture
def top(tmp_path):
    (tmp_path / "top").mkdir()
    with litter.permissions_apply():
        yield tmp_path / "top"
    trees.remove(tmp_path / "top")


def test_permissions_do_apply_in_these_tests(top):
    litter.unreadable(top)
    with pytest.raises(PermissionError):
        list(top.iterdir())


@pytest.mark.parametrize("leave", litter.KINDS)
def test_whatever_is_left_is_read_measured_and_removed(top, leave):
    (neighbour := top.with_name("neighbour")).write_text("mine")
    leave(top)
    modes = [entry.stat.st_mode for entry in trees.walk(top)]
    starts = set()
    for entry in trees.walk(top):
        if (file := entry.open()) is not None:
            starts.add(os.read(file, len(leave.__name__)).decode())
            os.close(file)
    assert starts == {leave.__name__}
    assert 0 < trees.size(top) < 6_000_000
    assert [entry.stat.st_mode for entry in trees.walk(top)] == modes
    trees.remove(top)
    assert list(top.parent.iterdir()) == [neighbour]


def test_a_walk_goes_by_name_and_finds_nothing_where_nothing_is(top):
    (top / "b").mkdir()
    for name in ("c", "b/x", "a"):
        (top / name).touch()
    assert [entry.path for entry in trees.walk(top)] == ["", "a", "b", "b/x", "c"]
    assert [entry.path for entry in trees.walk(top, folders_last=True)] == ["a", "b/x", "b", "c", ""]
    assert trees.size(top / "no") == trees.size(top / "no/such") == 0


def test_a_folder_that_moves_under_a_walk_does_not_lead_it_outside(top):
    (top / "a/b/c").mkdir(parents=True)
    for path in (top / "a/b/c/f", top / "z", top.with_name("z")):
        path.write_text(str(path))
    seen = {}
    for entry in trees.walk(top):
        seen[entry.path] = entry.stat.st_ino
        if entry.name == "f":
            (top / "a/b/c").rename(top / "c")
            trees.remove(top / "a")
    assert seen["z"] == (top / "z").stat().st_ino
