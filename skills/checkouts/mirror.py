"""The bot's one copy of a repository, from which every task's checkout is made. No sandbox can reach it."""

import os
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from yarl import URL

from skills import processes
from skills.checkouts.git import Git
from skills.checkouts.locks import locked, to_the_end
from skills.tool import ToolError, Unsure
from storage.network.environment import proxy_for

TRANSFER_SECONDS = 600
SUBMODULE = "160000"

_SETTINGS = {
    "fetch.unpackLimit": "1",  # A few packs are copied faster than many loose objects.
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "gc.pruneExpire": "never",  # A checkout may stand on a commit that has left its branch.
    "core.quotePath": "false",
}


@dataclass(frozen=True, slots=True)
class Remote:
    url: str
    token: str = field(repr=False)

    @property
    def settings(self) -> dict[str, str]:
        credentials = b64encode(f"x-access-token:{self.token}".encode()).decode()
        authorities = {"http.sslCAInfo": "SSL_CERT_FILE", "http.sslCAPath": "SSL_CERT_DIR"}
        return {
            "http.extraHeader": f"Authorization: Basic {credentials}",
            "http.followRedirects": "false",
            "http.proxy": str(proxy_for(URL(self.url)) or ""),
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "90",
        } | {key: os.environ[name] for key, name in authorities.items() if os.environ.get(name)}


class Tracked(NamedTuple):
    """A file, link or submodule of a commit."""

    mode: str
    id: str
    size: int


@dataclass(frozen=True, slots=True)
class Mirror:
    """Its plain methods block."""

    folder: Path

    @property
    def repository(self) -> Path:
        return self.folder / "git"

    @property
    def git(self) -> Git:
        return Git(self.repository, {"GIT_DIR": str(self.repository)}, _SETTINGS)

    async def fetch(self, remote: Remote, object_format: str, further: Sequence[str] = ()) -> None:
        """Bring every branch and tag up to date, and these `further` refs."""
        refs = (f"+{ref}:{ref}" for ref in ("refs/heads/*", "refs/tags/*", *further))
        async with locked(self.folder):
            await to_the_end(self._prepare, object_format)
            ran = await _transfer(self.git, remote, "fetch", "--quiet", "--prune", remote.url, *refs)
        if ran.status != 0:
            raise ToolError(f"The repository could not be fetched. {ran.report[-1000:]}")

    def _prepare(self, object_format: str) -> None:
        os.utime(self.folder)  # Marks it as in use.
        for pattern in ("*.lock", "refs/**/*.lock", "objects/*.lock", "objects/pack/tmp_*"):
            for left_by_a_crash in self.repository.glob(pattern):
                left_by_a_crash.unlink()
        if not (attributes := self.repository / "info" / "attributes").exists():
            Git(self.folder).run("init", "--bare", "--template=", f"--object-format={object_format}", "git")
            attributes.parent.mkdir(exist_ok=True)
            attributes.write_text("* !diff\n")  # No file of the repository can hide a change from a diff.

    def commit(self, ref: str) -> str:
        """The id of the commit that a ref names. Empty if there is none."""
        words = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return self.git.text(*words, fine=(0, 1, 128))

    def common_ancestor(self, one: str, other: str) -> str:
        return self.git.text("merge-base", one, other, fine=(0, 1, 128))

    def is_on_a_branch(self, commit: str) -> bool:
        return bool(self.git.run("for-each-ref", "--count=1", f"--contains={commit}", "refs/heads"))

    def log(self, *revisions: str, most: int) -> str:
        rows = self.git.text("log", f"-{most}", "--format=%h %an: %s", *revisions, "--")
        return "\n".join(row[:200] for row in rows.splitlines())

    def files(self, commit: str) -> dict[str, Tracked]:
        found = {}
        for row in self.git.names("ls-tree", "-r", "-l", "-z", commit):
            details, _, path = row.partition("\t")
            mode, _, id, size = details.split()
            found[path] = Tracked(mode, id, 0 if mode == SUBMODULE else int(size))
        return found

    def read(self, commit: str, path: str) -> str:
        """A file's text, or nothing. A link is followed only within the commit."""
        answer = self.git.text(
            "cat-file", "--batch", "--follow-symlinks", stdin=f"{commit}:{path}\n".encode()
        )
        heading, _, content = answer.partition("\n")
        return content if " blob " in heading else ""


async def push(git: Git, remote: Remote, commit: str, branch: str) -> None:
    """Move a branch forward to this commit, or make it. The forge refuses to drop a commit."""
    ran = await _transfer(git, remote, "push", "--porcelain", remote.url, f"{commit}:refs/heads/{branch}")
    if ran.status == 0:
        return
    lines = ran.output.splitlines()
    if refusals := [line.split("\t")[-1] for line in lines if line.startswith("!\t") and "rejected]" in line]:
        said = [line.removeprefix("remote:").strip() for line in lines if line.startswith("remote:")]
        raise ToolError(f"Not pushed: the forge refused. {' '.join([*refusals, *said])[:1000]}")
    raise Unsure(f"The push did not end cleanly. {ran.report[-500:]}")


async def _transfer(git: Git, remote: Remote, *words: str) -> processes.Ran:
    environment = git.configured(remote.settings).environment
    return await processes.run(["git", *words], environment, git.folder, seconds=TRANSFER_SECONDS)
