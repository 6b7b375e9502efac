"""A repository on the allow-list, and the requests that several tools make of it."""

import re
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from skills.forge.client import Forge, Missing
from skills.tool import ToolError
from storage.chat import Json

LARGEST_FILE = 5_000_000


def quoted(path: str) -> str:
    """A file's path or a ref as part of a URL, from which it cannot lead anywhere else."""
    if {"", ".", ".."} & set(path.split("/")):
        raise ToolError(f"“{path}” is not a plain path. Write it with no .. and no slash at either end.")
    return quote(path, errors="replace")


def allowed(forges: Sequence[Forge], repo: str) -> tuple[Forge, str]:
    """The forge that `OWNER/NAME` or `FORGE:OWNER/NAME` is on, and the name without the forge."""
    prefix, _, name = repo.rpartition(":")
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name, re.ASCII):
        raise ToolError(f"Name the repository as OWNER/NAME, not “{repo}”. list_repos shows them.")
    fitting = [forge for forge in forges if prefix in ("", forge.name) and forge.settings.allows(name)]
    if len(fitting) > 1:
        raise ToolError(f"Say which: {' or '.join(f'{forge.name}:{name}' for forge in fitting)}.")
    if not fitting:
        patterns = ", ".join(pattern for forge in forges for pattern in forge.settings.repos)
        raise ToolError(f"{repo} is not among the repositories you may use: {patterns}.")
    return fitting[0], name


@dataclass(frozen=True, slots=True)
class File:
    sha: str
    text: str


@dataclass(frozen=True, slots=True)
class Repo:
    forge: Forge
    about: Json

    @classmethod
    async def open(cls, forges: Sequence[Forge], repo: str) -> "Repo":
        forge, name = allowed(forges, repo)
        try:
            opened = cls(forge, await forge.get(f"repos/{quoted(name)}"))
        except Missing:
            raise ToolError(f"{forge.name} has no repository {name} that its token may see.") from None
        if not forge.settings.allows(opened.name):
            raise ToolError(f"{name} has moved to a repository that you may not use.")
        return opened

    @property
    def name(self) -> str:
        return str(self.about["full_name"])

    @property
    def default_branch(self) -> str:
        return str(self.about["default_branch"])

    @property
    def public(self) -> bool:
        return not self.about["private"]

    @property
    def github(self) -> bool:
        return self.forge.github

    def at(self, path: str) -> str:
        return f"repos/{quoted(self.name)}/{path}"

    async def get(self, path: str, /, **query: str | int) -> Any:
        return await self.forge.get(self.at(path), **query)

    async def find(self, path: str, /, **query: str | int) -> Any:
        """Fetch something, or None if there is no such thing."""
        try:
            return await self.get(path, **query)
        except Missing:
            return None

    async def all(self, path: str, inside: str = "", /, **query: str | int) -> list[Json]:
        return await self.forge.all(self.at(path), inside, **query)

    async def write(self, method: str, path: str, /, **body: Any) -> Any:
        return await self.forge.write(method, self.at(path), body)

    async def issue(self, number: int) -> Json:
        """Or a pull request, as far as it is like an issue."""
        if not (issue := await self.find(f"issues/{number}")):
            raise ToolError(f"{self.name} has no issue or pull request #{number}. search_issues lists them.")
        return dict(issue)

    async def pull(self, number: int) -> Json:
        if not (pull := await self.find(f"pulls/{number}")):
            raise ToolError(f"{self.name} has no pull request #{number}. search_issues lists them.")
        return dict(pull)

    async def commits(self, ref: str, path: str = "", page: int = 1) -> tuple[list[Json], bool]:
        """A page of commits, newest first. There are none if the ref does not exist."""
        brief = {} if self.github else dict.fromkeys(("stat", "verification", "files"), "false")
        try:
            return await self.forge.page(
                self.at("commits"), page, "", sha=ref or self.default_branch, path=path, **brief
            )
        except Missing:
            return [], False

    async def head(self, ref: str) -> Json:
        """The commit that a branch, tag or id names."""
        commits, _ = await self.commits(ref)
        if not commits:
            raise ToolError(f"{self.name} has no branch, tag or commit {ref or self.default_branch}.")
        return commits[0]

    async def contents(self, path: str, ref: str) -> Any:
        """A list for a folder, an object for anything else, and None if there is nothing."""
        return await self.find(f"contents/{quoted(path)}" if path else "contents", ref=ref)

    async def file(self, path: str, ref: str) -> File | None:
        if (entry := await self.contents(path, ref)) is None:
            return None
        if isinstance(entry, list) or entry["type"] != "file" or entry["path"] != path:
            raise ToolError(f"{path} is a folder or a link, not a plain file.")
        return File(entry["sha"], await self.text(entry))

    async def text(self, entry: Json) -> str:
        if entry["size"] > LARGEST_FILE:
            raise ToolError(f"{entry['path']} is over {LARGEST_FILE // 1_000_000} MB.")
        # GitHub leaves out the content of a file over 1 MB.
        is_whole = entry.get("content") or not entry["size"]
        blob = entry if is_whole else await self.get(f"git/blobs/{entry['sha']}")
        if b"\0" in (content := b64decode(blob.get("content") or "")):
            raise ToolError(f"{entry['path']} is not text.")
        return content.decode(errors="surrogateescape")


def subject(commit: Json) -> str:
    return f"{commit['sha'][:10]} {commit['commit']['message'].partition(chr(10))[0]}"


def login(user: Json | None) -> str:
    return user["login"] if user else "a deleted user"
