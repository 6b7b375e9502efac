"""Reading a checkout's files as a git tree. Everything blocks.

Files that differ from the base commit are copied out, following no link, and git sees only the copies.
"""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from skills.checkouts.checkout import Checkout, State, ignore_rules
from skills.checkouts.git import Git
from skills.checkouts.mirror import SUBMODULE, Tracked
from skills.space import NoSpace, leave_room
from skills.tool import ToolError
from storage import tree_copies, trees

LARGEST_CHANGE = 100_000_000
_RULE_FILES = (".gitignore", ".gitattributes")


@dataclass(frozen=True, slots=True)
class Snapshot:
    git: Git
    """The mirror, with the snapshot's objects laid over it. Nothing that it writes goes into the mirror."""
    base: str
    tree: str
    in_lfs: tuple[str, ...]
    """The changed files that the repository keeps in Git LFS."""

    @property
    def is_changed(self) -> bool:
        return self.tree != self.git.text("rev-parse", f"{self.base}^{{tree}}")

    def diff(self, since: str, *options: str) -> bytes:
        return self.git.run("diff-tree", "-r", *options, since, self.tree)

    def paths(self, since: str) -> list[str]:
        """A renamed file is listed under both its names."""
        return self.git.names("diff-tree", "-r", "--name-only", "-z", since, self.tree)

    def patch(self) -> bytes:
        return self.diff(self.base, "-p", "--binary", "--full-index")


@contextmanager
def snapshot(checkout: Checkout) -> Iterator[Snapshot]:
    with TemporaryDirectory(prefix="snapshot-", dir=checkout.notes) as scratch:
        yield take_snapshot(checkout, Path(scratch))


def take_snapshot(checkout: Checkout, scratch: Path) -> Snapshot:
    """It can be used for as long as the empty folder `scratch` is kept."""
    state, copies, objects = checkout.state, scratch / "files", scratch / "objects"
    mirror = checkout.mirror(state.mirror)
    for folder in (copies, objects):
        folder.mkdir()
    (scratch / "ignored").write_bytes(ignore_rules(state))
    git = mirror.git.using(
        GIT_OBJECT_DIRECTORY=objects, GIT_ALTERNATE_OBJECT_DIRECTORIES=_quoted(mirror.repository / "objects")
    )
    on_copies = Git(copies, git.variables, {"core.excludesFile": str(scratch / "ignored")}).using(
        GIT_WORK_TREE=copies, GIT_INDEX_FILE=scratch / "index"
    )
    tracked = mirror.files(state.base)
    same, differing = _compare(checkout.tree, tracked, state)
    rules = {path for path in (*same, *differing) if path.rpartition("/")[2] in _RULE_FILES}
    _copy(checkout.tree, copies, rules)
    changed = differing - _ignored(on_copies, differing - tracked.keys())
    _copy(checkout.tree, copies, changed - rules)
    deleted = [path for path, it in tracked.items() if it.mode != SUBMODULE and path not in same]
    on_copies.run("read-tree", state.base)
    on_copies.names("update-index", "--force-remove", "-z", "--stdin", given=set(deleted) - changed)
    on_copies.names("update-index", "--add", "--replace", "-z", "--stdin", given=changed)
    filters = on_copies.names("check-attr", "-z", "--stdin", "filter", given=changed)
    in_lfs = (path for path, value in zip(filters[::3], filters[2::3], strict=True) if value == "lfs")
    return Snapshot(git, state.base, on_copies.text("write-tree"), tuple(sorted(in_lfs)))


def _quoted(path: Path) -> str:
    """A colon would otherwise end an entry in git's list of paths."""
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _entries(tree: Path, closed: Iterable[str]) -> Iterator[trees.TreeEntry]:
    """The files and links that git could track, but for those at or under the `closed` paths."""
    closed = set(closed)
    for entry in trees.walk(tree, skip=lambda it: it.name.lower() == ".git" or it.path in closed):
        if entry.depth and (entry.is_file or stat.S_ISLNK(entry.stat.st_mode)):
            yield entry


def _compare(tree: Path, tracked: Mapping[str, Tracked], state: State) -> tuple[set[str], set[str]]:
    """The paths that are as the base commit has them, and those that are not."""
    submodules = (path for path, it in tracked.items() if it.mode == SUBMODULE)
    same, differing = set[str](), set[str]()
    for entry in _entries(tree, (*submodules, *state.installed)):
        known = tracked.get(path := entry.path)
        (same if known and _is_as_tracked(entry, known) else differing).add(path)
    return same, differing


def _is_as_tracked(entry: trees.TreeEntry, known: Tracked) -> bool:
    mode = "120000" if not entry.is_file else "100755" if entry.stat.st_mode & stat.S_IXUSR else "100644"
    if (mode, entry.stat.st_size) != (known.mode, known.size):
        return False
    digest = hashlib.new("sha1" if len(known.id) == 40 else "sha256", b"blob %d\0" % known.size)
    if not entry.is_file:
        digest.update(os.fsencode(entry.place.do(os.readlink, entry.name)))
    elif (file := entry.open()) is not None:
        with os.fdopen(file, "rb", buffering=0):
            for _, chunk in tree_copies.chunks(file, [(0, known.size)]):
                digest.update(chunk)
    return digest.hexdigest() == known.id


def _ignored(git: Git, paths: set[str]) -> set[str]:
    # Without the dot, a name that starts with a colon would be read as a pattern.
    given = (f"./{path}" for path in paths)
    found = (
        git.names("check-ignore", "--no-index", "-z", "--stdin", given=given, fine=(0, 1)) if paths else []
    )
    return {path.removeprefix("./") for path in found}


def _copy(tree: Path, copies: Path, paths: set[str]) -> None:
    wanted = paths | {str(folder) for path in paths for folder in Path(path).parents} | {""}
    size = 0
    with tree_copies.building(copies) as builder:
        for entry in trees.walk(tree, skip=lambda entry: entry.path not in wanted):
            if entry.is_folder or entry.path not in paths:
                continue
            if (size := size + entry.stat.st_size) > LARGEST_CHANGE:
                raise ToolError(
                    f"The changed files, with {entry.path}, are over {LARGEST_CHANGE // 1_000_000} MB. "
                    "Delete what does not belong in the repository, or add it to .gitignore."
                )
            try:
                leave_room(copies, 2 * entry.stat.st_size)
            except NoSpace as error:
                raise ToolError(f"The changed files cannot be read: {error}") from None
            builder.go(0, entry.place.names[1:])
            tree_copies.copy_entry(entry, builder)
