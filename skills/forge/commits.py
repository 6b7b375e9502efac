"""Committing to a branch, and publishing a document."""

import re
from asyncio import to_thread
from base64 import b64encode
from dataclasses import dataclass
from difflib import unified_diff
from typing import Any

from skills.forge.repo import File, Repo, quoted
from skills.forge.scope import Scope, Words, preview
from skills.tool import ToolError, tool
from storage.parts import Preview

_CI_FILE = re.compile(
    r"\.(github|gitea|forgejo)/(workflows|actions)(/|$)"
    r"|\.(github|gitea|forgejo)$"
    r"|\.(woodpecker|drone|gitlab-ci|circleci|buildkite|travis|cirrus)"
    r"|(.*/)?(action\.ya?ml$|jenkinsfile|azure-pipelines)",
    re.IGNORECASE,
)


def steers_ci(path: str) -> bool:
    return bool(_CI_FILE.match(path))


@dataclass(frozen=True, slots=True)
class Change:
    repo: Repo
    branch: str
    path: str
    before: File | None
    after: str | None
    """None to delete the file."""
    starts_from: str = ""
    """The commit at which to create the branch, if it is new."""

    @property
    def pin(self) -> str:
        return self.before.sha if self.before else "no file"

    async def preview(self, message: str) -> Preview:
        old, new = self.before.text if self.before else "", self.after or ""
        lines = await to_thread(lambda: [*unified_diff(old.splitlines(), new.splitlines(), lineterm="")])
        verb = "Deletes" if self.after is None else "Changes" if self.before else "Adds"
        facts = [
            ("Branch", self.branch + " (new)" * bool(self.starts_from)),
            ("Commit", message),
            ("Effect", f"{verb} a file{' that decides what CI runs' * steers_ci(self.path)}"),
        ]
        return preview(self.repo, self.path, *facts, diff="\n".join(lines[2:]), pin=self.pin)

    async def commit(self, scope: Scope, message: str) -> str:
        repo = self.repo
        if scope.pin not in ("", self.pin):
            raise ToolError(f"Not committed: {self.path} has changed since the approval.")
        if self.starts_from and repo.github:
            await repo.write("POST", "git/refs", ref=f"refs/heads/{self.branch}", sha=self.starts_from)
        elif self.starts_from:
            await repo.write("POST", "branches", new_branch_name=self.branch, old_ref_name=self.starts_from)
        # With the old file's id, the forge refuses to overwrite a change that came in between.
        fields = {"sha": self.before.sha} if self.before else {}
        if self.after is not None:
            fields["content"] = b64encode(self.after.encode(errors="surrogateescape")).decode()
        method = "DELETE" if self.after is None else "PUT" if self.before or repo.github else "POST"
        message = f"{message}\n\n{scope.marker}"
        done = await repo.write(
            method, f"contents/{quoted(self.path)}", branch=self.branch, message=message, **fields
        )
        page = done.get("content") or done["commit"]
        return f"Committed {done['commit']['sha'][:10]} to {self.branch}: {page['html_url']}"


async def _is_on(scope: Scope, repo: Repo, branch: str) -> bool | None:
    commits, more = await repo.commits(branch)
    if any(scope.marker in commit["commit"]["message"] for commit in commits):
        return True
    could_be_older = more and commits[-1]["commit"]["committer"]["date"] > scope.since
    return None if could_be_older else False


def _plain(path: str) -> str:
    """Refuse an odd path. A forge would tidy it, and write somewhere other than was checked."""
    quoted(path)
    if re.search(r"[\\\x00-\x1f]|(^|/)\s|\s(/|$)", path):
        raise ToolError(f"{path!r} has a backslash, a control character or a stray space. Take it out.")
    return path


def edited(file: File | None, path: str, content: str | None, old: str) -> str | None:
    if not file and (old or content is None):
        raise ToolError(f"There is no file {path}.")
    if not file or content is None:
        return content
    if "\r\n" in file.text:  # The model sees bare newlines.
        old, content = (re.sub("\r?\n", "\r\n", text) for text in (old, content))
    if old and (count := file.text.count(old)) != 1:
        raise ToolError(f"`old` occurs {count} times in {path}. It must occur exactly once.")
    if (text := file.text.replace(old, content) if old else content) == file.text:
        raise ToolError(f"{path} is like that already.")
    return text


async def other_branch(repo: Repo, branch: str) -> bool:
    """Refuse the default branch, by any name. Returns whether this one exists."""
    if re.search(r"^(refs/|heads/|-|HEAD$|@$)|[\0-\x20\s~^:?*\[\\]|@\{|\.\.|(^|/)\.|\.(lock)?(/|$)", branch):
        raise ToolError(f"Give a plain branch name, not “{branch}”.")
    existing = await repo.find(f"branches/{quoted(branch)}")
    # A renamed branch answers under its old name too.
    if repo.default_branch.lower() in (branch.lower(), existing and existing["name"].lower()):
        raise ToolError(f"{branch} is the default branch. Commit to another, and open a pull request.")
    return bool(existing)


async def _change(
    scope: Scope, repo: str, branch: str, path: str, content: str | None, old: str, delete: bool
) -> Change:
    if delete == (content is not None) or (delete and old):
        raise ToolError("Give either `content`, or `delete`.")
    opened, path = await scope.repo(repo), _plain(path)
    starts_from = "" if await other_branch(opened, branch) else (await opened.head(""))["sha"]
    before = await opened.file(path, starts_from or branch)
    return Change(opened, branch, path, before, edited(before, path, content, old), starts_from)


async def _commit_asks(scope: Scope, repo: str, path: str, **_: object) -> bool:
    return steers_ci(path) or (await scope.repo(repo)).public


async def _commit_preview(scope: Scope, message: str, **arguments: Any) -> Preview:
    return await (await _change(scope, **arguments)).preview(message)


async def _was_committed(scope: Scope, repo: str, branch: str, **_: object) -> bool | None:
    return await _is_on(scope, await scope.repo(repo), branch)


@tool(
    "write",
    "Commit {path} to {branch} in {repo}",
    preview=_commit_preview,
    asks=_commit_asks,
    check=_was_committed,
    opt_in=True,
)
async def commit_file(
    scope: Scope,
    repo: str,
    branch: Words,
    path: Words,
    message: Words,
    content: str | None = None,
    old: str = "",
    delete: bool = False,
) -> str:
    """Commit one file to a branch other than the default one, from which a new branch starts. `content` is
    the whole file, or with `old` replaces the one occurrence of that text."""
    return await (await _change(scope, repo, branch, path, content, old, delete)).commit(scope, message)


async def _place(scope: Scope, name: str, repo: str) -> tuple[Repo, str]:
    named = {forge.name: forge.settings.documents_place for forge in scope.forges if forge.settings.documents}
    places = {f"{name}:{repo}": folder for name, (repo, folder) in named.items()}
    fitting = [place for place in places if repo in ("", place, place.partition(":")[2])]
    if len(fitting) != 1:
        raise ToolError(f"Give `repo` as one of: {', '.join(places)}.")
    return await scope.repo(fitting[0]), _plain(f"{places[fitting[0]]}/{name}")


async def _document(scope: Scope, name: str, content: str, repo: str) -> Change:
    opened, path = await _place(scope, name, repo)
    if steers_ci(path):
        raise ToolError(f"{path} would decide what CI runs, so it is no document.")
    before = await opened.file(path, opened.default_branch)
    return Change(opened, opened.default_branch, path, before, edited(before, path, content, ""))


async def _publish_preview(scope: Scope, name: str, content: str, repo: str) -> Preview:
    return await (await _document(scope, name, content, repo)).preview(f"Publish {name}")


async def _was_published(scope: Scope, name: str, repo: str, **_: object) -> bool | None:
    opened, _path = await _place(scope, name, repo)
    return await _is_on(scope, opened, opened.default_branch)


@tool("irreversible", "Publish {name}", preview=_publish_preview, check=_was_published)
async def publish_document(scope: Scope, name: Words, content: Words, repo: str = "") -> str:
    """Add or replace a file, such as 2027-01-digest.md, in the team's folder of published documents."""
    return await (await _document(scope, name, content, repo)).commit(scope, f"Publish {name}")


TOOLS = (commit_file, publish_document)
