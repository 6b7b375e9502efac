"""Lists and reads the files that a `[knowledge]` table names, in a folder or in a repository."""

import asyncio
import os
from base64 import b64decode
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from skills.reading.converting import Unreadable, check_size
from skills.tool import ToolError

if TYPE_CHECKING:
    from skills.forge.repo import Repo


class Collection(Protocol):
    async def edition(self) -> str:
        """Gives a value that changes whenever a file does, or "" if only listing them can tell."""

    async def versions(self) -> dict[str, str]:
        """Maps each file's path to a value that changes with its content. Hidden files are left out."""

    async def read(self, path: str) -> bytes: ...


@dataclass(frozen=True, slots=True)
class Folder:
    root: Path
    private: Path
    """The bot's own data, which a folder around it does not take in."""

    @classmethod
    def at(cls, base: Path, path: str, private: Path) -> "Folder":
        return cls((base / Path(path).expanduser()).resolve(), private.resolve())

    async def edition(self) -> str:
        return ""

    async def versions(self) -> dict[str, str]:
        return await asyncio.to_thread(self._versions)

    async def read(self, path: str) -> bytes:
        return await asyncio.to_thread(self._read, path)

    def _versions(self) -> dict[str, str]:
        if not os.access(self.root, os.R_OK | os.X_OK) or not self.root.is_dir():
            raise ToolError("Its folder is missing or closed to the bot. An admin should check its path.")
        found = {}
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name[0] != "." and Path(folder, name) != self.private]
            for file in (Path(folder, name) for name in names if name[0] != "." and name.isprintable()):
                try:
                    about = file.stat()
                except OSError:  # It has just gone, or is a link to nothing.
                    continue
                if file.is_file() and (not file.is_symlink() or self._holds(file)):
                    version = f"{about.st_ino} {about.st_size} {about.st_mtime_ns} {about.st_ctime_ns}"
                    found[file.relative_to(self.root).as_posix()] = version
        return found

    def _holds(self, file: Path) -> bool:
        real = file.resolve()
        return real.is_relative_to(self.root) and (
            self.root.is_relative_to(self.private) or not real.is_relative_to(self.private)
        )

    def _read(self, path: str) -> bytes:
        try:
            if not self._holds(file := self.root / path):
                raise Unreadable("it leads out of the folder")
            check_size(file.stat().st_size)
            return file.read_bytes()
        except OSError as error:
            raise Unreadable(str(error.strerror).lower()) from None


@dataclass(frozen=True, slots=True)
class Repository:
    repo: "Repo"
    folder: str
    commit: str
    _blobs: dict[str, tuple[str, int]] = field(default_factory=dict)

    async def edition(self) -> str:
        return f"{self.repo.name} {self.commit} {self.folder}"

    async def versions(self) -> dict[str, str]:
        folders = [self.folder]
        for folder in folders:
            if not isinstance(entries := await self.repo.contents(folder, self.commit), list):
                raise ToolError(f"{self.repo.name} has no folder {folder}. An admin should check its path.")
            for entry in (entry for entry in entries if entry["name"][0] != "."):
                if entry["type"] == "dir":
                    folders.append(entry["path"])
                elif entry["type"] == "file":
                    self._blobs[entry["path"]] = entry["sha"], entry["size"]
        return {path: sha for path, (sha, _) in self._blobs.items()}

    async def read(self, path: str) -> bytes:
        from skills.forge.repo import LARGEST_FILE

        sha, size = self._blobs[path]
        if size > LARGEST_FILE:
            raise Unreadable(f"it is over {LARGEST_FILE // 1_000_000} MB")
        return b64decode((await self.repo.get(f"git/blobs/{sha}")).get("content") or "")
