"""Pushing a checkout's files as one commit."""

import re
from asyncio import to_thread
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from skills.checkouts import mirror
from skills.checkouts.commands import last_command
from skills.checkouts.locks import locked, to_the_end
from skills.checkouts.snapshot import Snapshot, take_snapshot
from skills.forge.clones import Clone
from skills.forge.commits import other_branch, steers_ci
from skills.forge.scope import Scope, Words, preview
from skills.tool import ToolError, tool
from storage import trees
from storage.parts import Preview
from storage.record import Use
from storage.secrets import Secrets, storable

LARGEST_CARD = 2_000_000
MOST_FILES_LISTED = 40


@dataclass(frozen=True, slots=True)
class Push:
    """One that has passed every check. Its methods block."""

    clone: Clone
    branch: str
    is_new: bool
    files: Snapshot
    since: str
    """The last commit under the push that the repository's own branches hold. A fork's commits follow it."""

    @property
    def pin(self) -> str:
        return f"{self.files.base} {self.files.tree}"

    @property
    def steers_ci(self) -> bool:
        return any(map(steers_ci, self.files.paths(self.since)))

    def asks(self) -> bool:
        return self.clone.repo.public or self.steers_ci

    def preview(self, scope: Scope, message: str) -> Preview:
        if len(diff := self.files.diff(self.since, "-p", "-M")) > LARGEST_CARD:
            raise ToolError(
                f"A diff over {LARGEST_CARD // 1_000_000} MB cannot be approved. Push less at once."
            )
        size = self.files.diff(self.since, "--shortstat", "-M").decode().strip()
        brings = ", with commits that no branch has yet" * (self.since != self.files.base)
        return preview(
            self.clone.repo,
            f"{size}{', including what CI runs,' * self.steers_ci}",
            ("Branch", f"{self.branch}{' (new)' * self.is_new}, after {self.files.base[:10]}{brings}"),
            ("Commit", message),
            ("Last run on these files", self.tested(scope)),
            diff=diff.decode(errors="replace").rstrip("\n"),
            pin=self.pin,
        )

    def tested(self, scope: Scope) -> str:
        return _outcome(last_command(scope.context, self.clone.checkout, self.files.tree))

    def commit(self, scope: Scope, message: str, name: str, email: str) -> str:
        """Make the commit, and note it as sent so that it is recognised whatever happens next."""
        requester = scope.context.task.requester
        credit = f"Requested-by: {' '.join(requester.name.split())} ({requester.platform})"
        git = self.files.git.configured({"user.name": name, "user.email": email})
        text = storable(f"{message.strip()}\n\n{credit}\n{scope.marker}\n")
        commit = git.text("commit-tree", "-p", self.files.base, self.files.tree, stdin=text.encode())
        self.clone.checkout.save(replace(self.clone.checkout.state, sent=(commit, self.branch)))
        return commit

    def summary(self) -> str:
        return self.files.diff(self.since, "-M", f"--stat=120,100,{MOST_FILES_LISTED}").decode(
            errors="replace"
        )


def _outcome(use: Use | None) -> str:
    """The status comes first, since a card cuts a long command."""
    if not use or not use.result:
        return "No command"
    passed = use.result.outcome == "succeeded"
    ending = "Exit status 0" if passed else use.result.text.rpartition("\n")[2].strip("[].")
    return f"{ending}: {use.call.arguments['command']}"


@asynccontextmanager
async def _planned(scope: Scope, repo: str, branch: str, message: str) -> AsyncIterator[Push]:
    """No other call changes the checkout's base while the block runs."""
    clone = await Clone.open(scope, repo)
    await other_branch(clone.repo, branch)
    if not await to_thread(lambda: clone.checkout.is_present):
        raise ToolError(f"{clone.repo.name} is not checked out in this task. Call checkout first.")
    async with locked(clone.checkout.notes):
        await clone.fetch()
        try:
            yield await to_the_end(_plan, clone, branch, message, scope.context.store.secrets)
        finally:
            await to_the_end(trees.remove, clone.checkout.notes / "workshop")


def _plan(clone: Clone, branch: str, message: str, secrets: Secrets) -> Push:
    copy, base = clone.mirror, clone.checkout.state.base
    if (head := copy.commit(f"refs/heads/{branch}")) not in ("", base):
        newer = copy.log(f"{base}..{head}", most=10) or "[None: it is behind your files.]"
        raise ToolError(
            f"Not pushed: {branch} is at {head[:10]}, and your files started from {base[:10]}. Call checkout "
            f'with ref="{branch}" to carry your changes onto it and test again, or push to a new branch. '
            f"The commits that you lack:\n{newer}"
        )
    files = take_snapshot(clone.checkout, clone.checkout.fresh_workshop())
    if not files.is_changed:
        raise ToolError(f"Nothing to push: {clone.checkout.name}/ is the same as commit {base[:10]}.")
    if files.in_lfs:
        raise ToolError(
            f"Not pushed: {files.in_lfs[0]} belongs in Git LFS, to which nothing can be uploaded."
        )
    if where := _holding_a_secret(files, message, secrets):
        raise ToolError(f"Not pushed: {where} holds one of the bot's secrets. Take it out.")
    default = f"refs/heads/{clone.repo.default_branch}"
    if not (since := base if copy.is_on_a_branch(base) else copy.common_ancestor(base, default)):
        raise ToolError(f"Not pushed: {base[:10]} shares no history with {clone.repo.default_branch}.")
    return Push(clone, branch, not head, files, since)


def _holding_a_secret(files: Snapshot, message: str, secrets: Secrets) -> str:
    """The first place at which the commit would add a secret. One that it removes or leaves is no bar."""
    added = {"the message": message, "a file's name": "\n".join(files.paths(files.base))}
    diff = files.diff(files.base, "-p", "-U0", "--text", "-M").decode(errors="replace")
    for part in re.split(r"(?m)^diff --git ", diff)[1:]:
        heading, _, lines = part.partition("\n@@")
        name = heading.rpartition("\n+++ ")[2].strip().removeprefix("b/")
        added[f"the file {name}"] = "\n".join(re.findall(r"(?m)^\+(.*)", lines))
    return next((place for place, text in added.items() if secrets.hide(text) != storable(text)), "")


async def _asks(scope: Scope, repo: str, branch: str, message: str) -> bool:
    async with _planned(scope, repo, branch, message) as push:
        return await to_the_end(push.asks)


async def _preview(scope: Scope, repo: str, branch: str, message: str) -> Preview:
    async with _planned(scope, repo, branch, message) as push:
        return await to_the_end(push.preview, scope, message)


async def _was_pushed(scope: Scope, repo: str, **_: object) -> bool:
    clone = await Clone.open(scope, repo)
    async with locked(clone.checkout.notes):
        await clone.fetch()
    search = ("rev-list", "-1", "--all", "--fixed-strings", f"--grep={scope.marker}")
    return bool(await to_thread(clone.mirror.git.run, *search))


@tool(
    "write",
    "Push changes to {branch} in {repo}",
    preview=_preview,
    asks=_asks,
    check=_was_pushed,
    opt_in=True,
)
async def push_changes(scope: Scope, repo: str, branch: Words, message: Words) -> str:
    """Commit every change in a checkout and push it to a branch other than the default one. That creates the
    branch if it is new. Run the tests last before it. No git add or git commit is needed."""
    async with _planned(scope, repo, branch, message) as push:
        if scope.pin not in ("", push.pin):
            raise ToolError("Not pushed: the files have changed since the approval.")
        if not scope.pin and await to_the_end(push.asks):
            raise ToolError("Not pushed: the files have just changed, and now need an approval. Call again.")
        clone, summary = push.clone, await to_the_end(push.summary)
        tested = await to_the_end(push.tested, scope)
        commit = await to_the_end(push.commit, scope, message, *await clone.repo.forge.author())
        await mirror.push(push.files.git, clone.remote, commit, branch)
        try:
            await clone.fetch()
        except ToolError:
            summary += "[git in the checkout will show this commit after the next checkout or push.]\n"
    return (
        f"Pushed {commit[:10]} to {'the new branch ' * push.is_new}{branch}: "
        f"{clone.repo.about['html_url']}/commit/{commit}\n{summary}Last run on these files: {tested}"
    )


TOOLS = (push_changes,)
