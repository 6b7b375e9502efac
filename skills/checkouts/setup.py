"""Running a repository's setup command once, and copying what it made into each checkout.

The copy is the task's own, so it can be changed like any other file. Virtual environments and editable
installs name the folder that they were made in, so that path is rewritten in each copy.
"""

import hashlib
import json
import os
import stat
from asyncio import to_thread
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath

from skills.checkouts import building
from skills.checkouts.checkout import State
from skills.checkouts.locks import locked, to_the_end
from skills.checkouts.mirror import Mirror, Tracked
from skills.checkouts.settings import Setup
from skills.folder import save
from skills.growth import Growth
from skills.sandbox import run_sandboxed
from skills.settings import Shell
from skills.space import Space
from skills.tool import Context, ToolError
from storage import tree_copies, trees

LARGEST_REWRITTEN = 2_000_000
"""Scripts and lists of paths are small. A larger file is copied as it is."""


@dataclass(frozen=True, slots=True)
class Made:
    """What a setup command left behind."""

    origin: str
    """The folder that it ran in."""
    paths: list[str]
    """The new files and folders, which the cache holds under their numbers."""
    naming_origin: list[str]
    """The links and text files in the cache that hold the path of `origin`."""
    size: int


def lock_files(setup: Setup, files: Mapping[str, Tracked]) -> dict[str, str]:
    """Each one's path and id. A pattern is matched against the whole path, and against the name alone."""
    return {
        path: it.id
        for path, it in files.items()
        if any(fnmatchcase(form, p) for p in setup.lock_files for form in (path, path.rpartition("/")[2]))
    }


@dataclass(frozen=True, slots=True)
class Cache:
    """The result of one setup command on one set of lock files."""

    setup: Setup
    shell: Shell
    mirror: Mirror
    locks: Mapping[str, str]

    @property
    def folder(self) -> Path:
        key = json.dumps([self.setup.command, self.locks, list(map(str, self.shell.mounts))], sort_keys=True)
        return self.mirror.folder / "setups" / hashlib.sha256(key.encode()).hexdigest()[:24]

    async def filled(self, default: State, url: str, context: Context) -> Made:
        """Run the command on the `default` branch's files unless that has been done. Raises if it fails."""
        async with locked(folder := self.folder):
            await to_thread(os.utime, folder)  # Marks it as in use.
            if not await to_thread((folder / "made.json").exists):
                try:
                    await self._run(default, url, Space(folder / "work", context.megabytes), context.printed)
                    await to_the_end(self._keep, default.base)
                finally:
                    await to_the_end(trees.remove, folder / "work")
            return Made(**json.loads(await to_thread((folder / "made.json").read_bytes)))

    async def _run(self, default: State, url: str, space: Space, printed: bytearray) -> None:
        await to_the_end(trees.remove, space.folder)
        async with locked(self.mirror.folder):
            await to_the_end(building.clone, self.mirror, default, url, space.folder)
        growth = await to_thread(Growth, space)
        ran = await run_sandboxed(
            self.setup.command,
            space.folder,
            self.shell.model_copy(update={"timeout_seconds": self.setup.timeout_seconds}),
            allowed_hosts=self.setup.hosts,
            at_own_path=True,
            printed=printed,
            watches=(growth.watch_folder, growth.watch_volume),
        )
        if ran.status != 0:
            raise ToolError(ran.report[-3000:])

    def _keep(self, commit: str) -> None:
        work, kept = self.folder.resolve() / "work", self.folder / "kept"
        trees.remove(kept)
        kept.mkdir()
        paths = _take_new(work, self.mirror.files(commit), kept)
        origin = os.fsencode(work)
        naming = [entry.path for entry in trees.walk(kept) if origin in _text(entry)]
        os.sync()  # The list must not reach the disk before the files that it vouches for.
        save(
            self.folder / "made.json",
            json.dumps(asdict(Made(str(work), paths, naming, Space(kept).used()))).encode(),
        )

    def install(self, made: Made, repository: Path, seen_as: Path) -> tuple[str, ...]:
        """Copy it into a clone that commands will find at `seen_as`. Returns the paths added. It blocks."""
        tree_copies.copy(self.folder / "kept", copy := repository.with_name("installed"))
        for path in made.naming_origin:
            _rewrite(copy / path, made.origin, str(seen_as))
        numbered = enumerate(made.paths)
        return tuple(path for number, path in numbered if _move(copy / str(number), repository, path))


def _take_new(work: Path, tracked: Collection[str], kept: Path) -> list[str]:
    """Move out whatever the commit does not have. Returns where each thing was."""
    folders = {str(folder) for path in tracked for folder in PurePosixPath(path).parents} | {""}
    paths: list[str] = []
    for entry in trees.walk(work, skip=lambda it: it.name in (".git", "__pycache__") or it.path in tracked):
        if entry.path not in folders and entry.path.isprintable():
            # The walk finds it gone, and so does not go into it.
            entry.place.allowed(
                partial(os.rename, entry.name, kept / str(len(paths)), src_dir_fd=entry.place.folder)
            )
            paths.append(entry.path)
    return paths


def _text(entry: trees.TreeEntry) -> bytes:
    """Where a link leads, or what a small text file holds."""
    if stat.S_ISLNK(entry.stat.st_mode):
        return os.fsencode(entry.place.do(os.readlink, entry.name))
    if entry.stat.st_size > LARGEST_REWRITTEN or (file := entry.open()) is None:
        return b""
    with os.fdopen(file, "rb") as opened:
        return b"" if b"\0" in (content := opened.read()) else content


def _rewrite(path: Path, old: str, new: str) -> None:
    """Only real folders lead to `path`, since a walk found it and no command has touched the copy."""
    if path.is_symlink():
        target = str(path.readlink())
        path.unlink()
        path.symlink_to(target.replace(old, new))
    else:
        mode = path.stat().st_mode
        path.chmod(mode | stat.S_IRUSR | stat.S_IWUSR)
        path.write_bytes(path.read_bytes().replace(os.fsencode(old), os.fsencode(new)))
        path.chmod(mode)


def _move(source: Path, repository: Path, path: str) -> bool:
    """Put it at this path, unless the commit has something there or has no such folder."""
    *folders, name = path.split("/")
    with trees.unless_gone(), closing(trees.Cursor(repository)) as place:
        for folder in folders:
            place.down(folder)
        with suppress(FileNotFoundError):
            place.do(os.lstat, name)
            return False
        os.rename(source, name, dst_dir_fd=place.folder)
        return True
    return False
