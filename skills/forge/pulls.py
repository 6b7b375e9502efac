"""Opening, reviewing and merging pull requests."""

import asyncio
from typing import Literal

from skills.forge import awaiting, ci
from skills.forge.client import Refused
from skills.forge.repo import Repo
from skills.forge.scope import Number, Scope, Words, is_public, preview
from skills.tool import ToolError, tool
from storage.chat import Json
from storage.database import now
from storage.followed_pulls import Pull
from storage.parts import Preview
from storage.steps import Waiting

Method = Literal["merge", "squash", "rebase"]

_ALLOWED_BY = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}
CONFLICT_CHECK_SECONDS = 10
GREEN_WITHIN = 24 * 60 * 60 * 1000


def _size(pull: Json) -> str:
    files = pull.get("changed_files")
    return (
        f"{files} file{'s' * (files != 1)}, +{pull['additions']} −{pull['deletions']}" if files else "unknown"
    )


async def describe(repo: Repo, number: int) -> str:
    pull = await repo.pull(number)
    head, found = pull["head"], await ci.checks(repo, pull["head"]["sha"])
    reviewers = ", ".join(user["login"] for user in pull.get("requested_reviewers") or [] if user)
    mergeable = {True: "yes", False: "no", None: "not known yet"}[pull["mergeable"]]
    return (
        f"Pull request from {head['ref']} ({head['sha'][:10]}) into {pull['base']['ref']}. "
        f"Size: {_size(pull)}. Mergeable: {mergeable}. "
        f"Reviews asked of: {reviewers or 'nobody'}. Checks: {ci.summary(found)}"
    )


async def reviews(repo: Repo, number: int) -> list[Json]:
    found = await repo.all(f"pulls/{number}/reviews")
    return [review for review in found if review["state"] not in ("PENDING", "REQUEST_REVIEW")]


async def line_comments(repo: Repo, number: int) -> list[Json]:
    if repo.github:
        return await repo.all(f"pulls/{number}/comments")
    ids = [review["id"] for review in await reviews(repo, number) if review["comments_count"]]
    return [comment for each in ids for comment in await repo.get(f"pulls/{number}/reviews/{each}/comments")]


async def comment_on_line(repo: Repo, number: int, path: str, line: int, body: str) -> Json:
    sha = (await repo.pull(number))["head"]["sha"]
    file = await repo.file(path, sha)
    if not file or line > file.text.removesuffix("\n").count("\n") + 1:
        raise ToolError(
            f"#{number} has no line {line} in {path}. Count lines in the new version of the file."
        )
    fields: Json = {"path": path, "body": body}
    if repo.github:
        where, fields = "comments", fields | {"line": line, "side": "RIGHT"}
    else:
        where, fields = "reviews", {"event": "COMMENT", "comments": [fields | {"new_position": line}]}
    return dict(await repo.write("POST", f"pulls/{number}/{where}", commit_id=sha, **fields))


async def was_opened(scope: Scope, repo: str, **_: object) -> bool:
    """Whether this call opened its pull request or issue. Both forges list the two together.

    A pull request that is found is followed from then on.
    """
    opened = await scope.repo(repo)
    ours = {"creator" if opened.github else "created_by": await opened.forge.login()}
    listed = await opened.all("issues", state="all", since=scope.since, **ours)
    for pull in (item for item in listed if item.get("pull_request") and scope.is_among([item])):
        await scope.context.room.follow(Pull(opened.forge.name, opened.name, pull["number"]))
    return scope.is_among(listed)


async def _open_preview(scope: Scope, repo: str, branch: str, title: str, base: str, **_: object) -> Preview:
    opened = await scope.repo(repo)
    branches = ("Branches", f"{branch} into {base or opened.default_branch}")
    return preview(opened, "A new pull request", ("Title", title), branches, *await scope.link_fact())


@tool("write", "Open a pull request in {repo}", preview=_open_preview, asks=is_public, check=was_opened)
async def open_pull_request(
    scope: Scope, repo: str, branch: Words, title: Words, body: str, base: str = "", draft: bool = False
) -> str:
    """Open a pull request from an existing branch into `base`, or the default branch. A link back to this
    thread is added for you. You are woken if its checks fail or a reviewer wants something."""
    opened = await scope.repo(repo)
    await opened.head(branch)
    fields = {"title": title, "draft": draft} if opened.github else {"title": "WIP: " * draft + title}
    pull = await opened.write(
        "POST",
        "pulls",
        head=branch,
        base=base or opened.default_branch,
        body=await scope.linked(body),
        **fields,
    )
    await scope.context.room.follow(Pull(opened.forge.name, opened.name, pull["number"]))
    return f"Opened #{pull['number']}: {pull['html_url']}"


def _method(repo: Repo, method: Method | None) -> str:
    allowed = (name for name, key in _ALLOWED_BY.items() if repo.about.get(key))
    return method or repo.about.get("default_merge_style") or next(allowed, "merge")


async def _merge_preview(
    scope: Scope, repo: str, number: int, method: Method | None, when_green: bool
) -> Preview:
    opened = await scope.repo(repo)
    pull = await opened.pull(number)
    if pull["state"] != "open" or pull.get("draft"):
        state = "already merged" if pull["merged"] else "closed" if pull["state"] != "open" else "a draft"
        raise ToolError(f"#{number} is {state}.")
    head = pull["head"]
    if (before := awaiting.awaited_before(scope)) and before.sha != head["sha"]:
        raise ToolError(f"#{number} has had a new push since {before.sha[:10]}, which needs a new approval.")
    checks = "It is merged once they pass. A failure, a new push or a day's delay ends that"
    return preview(
        opened,
        f"{_method(opened, method).capitalize()} of #{number} into {pull['base']['ref']}",
        ("Title", pull["title"]),
        ("Head commit", f"{head['sha'][:10]} on {head['ref']} · {_size(pull)}"),
        ("Checks", checks if when_green else ci.summary(await ci.checks(opened, head["sha"]))),
        pin=head["sha"],
    )


async def _was_merged(scope: Scope, repo: str, number: int, **_: object) -> bool | None:
    pull = await (await scope.repo(repo)).pull(number)
    if not pull["merged"]:
        return False
    return True if pull["head"]["sha"] == scope.pin else None


@tool("irreversible", "Merge {repo}#{number}", preview=_merge_preview, check=_was_merged)
async def merge_pull_request(
    scope: Scope, repo: str, number: Number, method: Method | None = None, when_green: bool = False
) -> str | Waiting:
    """Merge a pull request, by the repository's usual method unless you name one. With `when_green` it is
    approved now, and merged once its checks pass."""
    if not (sha := scope.pin):
        raise ToolError("Not merged: no head commit was approved.")
    opened = await scope.repo(repo)
    if when_green and (waiting := await _until_green(scope, opened, number, sha)):
        return waiting
    try:
        if opened.github:
            await opened.write("PUT", f"pulls/{number}/merge", sha=sha, merge_method=_method(opened, method))
        else:
            await _merge_on_gitea(opened, number, sha, _method(opened, method))
    except Refused as error:
        head = (await opened.pull(number))["head"]["sha"]
        moved = f"The approval was for {sha[:10]}, and the head is now {head[:10]}. " * (head != sha)
        raise ToolError(f"Not merged. {moved}{error}") from None
    return f"Merged #{number} at {sha[:10]}."


async def _until_green(scope: Scope, repo: Repo, number: int, sha: str) -> Waiting | None:
    """Give the wait that comes before the merge, or None once the checks have passed in time."""
    use = scope.context.record.uses[scope.context.call]
    began = (step.at for step in (*(it for card in use.cards[-1:] for it in card.approvals[-1:]), *use.waits))
    deadline = min([now(), *began]) + GREEN_WITHIN
    if now() >= deadline:
        raise ToolError("A day has passed without a merge, so it needs a new approval.")
    awaited = awaiting.Awaited(repo.forge.name, repo.name, sha, number, to_the_end=False)
    so_far, found = await awaiting.standing(repo, awaited)
    if (waiting := awaiting.longer(scope, awaited, so_far, deadline)) or so_far == "passed":
        return waiting
    raise ToolError(f"The checks of {sha[:10]} have not passed: {ci.summary(found)}.")


async def _merge_on_gitea(repo: Repo, number: int, sha: str, method: str) -> None:
    """Merge once Gitea has looked for conflicts, which it begins a moment after every push."""
    for _ in range(CONFLICT_CHECK_SECONDS * 2):
        try:
            if (await repo.pull(number))["mergeable"]:
                await repo.write("POST", f"pulls/{number}/merge", head_commit_id=sha, Do=method)
                return
        except Refused as error:
            if "try again later" not in str(error):
                raise
        await asyncio.sleep(0.5)
    raise ToolError(f"Not merged: #{number} has conflicts, or {repo.forge.name} is still looking for them.")


TOOLS = (open_pull_request, merge_pull_request)
