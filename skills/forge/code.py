"""Reading repositories, files and their history."""

import re
import tarfile
from asyncio import to_thread
from collections.abc import Iterator
from io import BytesIO
from itertools import islice

from skills.forge.client import Forge, Refused
from skills.forge.repo import Repo, quoted, subject
from skills.forge.scope import Number, Scope, Words
from skills.tool import ToolError, tool
from storage.chat import Json

PAGE = 24_000
MOST_ROWS = 100
MOST_COMMITS_IN_A_DIFF = 30
MOST_ENTRIES_ON_GITHUB = 1000
LARGEST_ARCHIVE = 50_000_000
LARGEST_UNPACKED = 500_000_000
LARGEST_SEARCHED_FILE = 1_000_000


def paged(rows: list[str], more: bool, page: int) -> str:
    return "\n".join([*rows, *([f"[There are more on page={page + 1}.]"] if more else [])]) or "[None.]"


@tool("read", "List repositories")
async def list_repos(scope: Scope, page: Number = 1) -> str:
    """List the repositories you may use. Other tools take one as `repo`, written OWNER/NAME."""
    rows, more = [], False
    for forge in scope.forges:
        prefix = f"{forge.name}:" if len(scope.forges) > 1 else ""
        repos, further = await forge.page("user/repos", page)
        rows += [prefix + _repo_row(repo) for repo in repos if forge.settings.allows(repo["full_name"])]
        rows.append(f"[{_rules(forge)}]")
        more |= further
    return paged(rows, more, page)


def _repo_row(repo: Json) -> str:
    traits = f"{'private' if repo['private'] else 'public'}, default branch {repo['default_branch']}"
    return f"{repo['full_name']} ({traits}) {repo.get('description') or ''}".strip()


def _rules(forge: Forge) -> str:
    documents = forge.settings.documents and f" Documents are published to {forge.settings.documents}."
    return f"Allowed on {forge.settings.url}: {', '.join(forge.settings.repos)}.{documents}"


@tool("read", "Read {repo} {path}")
async def read_code(scope: Scope, repo: str, path: str = "", ref: str = "", line: Number = 1) -> str:
    """Read a file with line numbers, from `line` on, or list a folder. `ref` is a branch, tag or commit."""
    opened = await scope.repo(repo)
    path = path.removeprefix("./").strip("/")
    entry = await opened.contents("" if path == "." else path, ref)
    if entry is None:
        where = f"{ref or opened.default_branch} in {opened.name}"
        raise ToolError(f"There is no “{path}” at {where}. search_code finds a file by its name.")
    if isinstance(entry, list):
        names = [each["path"] + "/" * (each["type"] == "dir") for each in entry]
        if opened.github and len(names) >= MOST_ENTRIES_ON_GITHUB:
            names.insert(0, "[GitHub lists no more of a folder than these. search_code finds other names.]")
        return "\n".join(names) or "[Empty.]"
    if entry["type"] != "file":
        return f"[A {entry['type']} that leads to {entry.get('target') or entry.get('submodule_git_url')}.]"
    return f"{entry['html_url']}\n{await to_thread(_numbered, await opened.text(entry), line)}"


def _numbered(text: str, first: int) -> str:
    rows: list[str] = []
    size = 0
    for number, line in islice(enumerate(text.removesuffix("\n").split("\n"), 1), first - 1, None):
        if rows and size + len(line) > PAGE:
            return "\n".join([*rows, f"[There is more. Read on with line={number}.]"])
        rows.append(f"{number}\t{line.removesuffix(chr(13))}")
        size += len(rows[-1]) + 1
    return "\n".join(rows) or f"[There is no line {first}.]"


@tool("read", "Search {repo} for “{text}”")
async def search_code(scope: Scope, repo: str, text: Words, path: str = "", ref: str = "") -> str:
    """Find the lines and file names that contain this exact text, in any letter case, under `path`."""
    opened, folder = await scope.repo(repo), path.strip("/")
    if opened.github and not ref and opened.about["size"] * 1000 > LARGEST_ARCHIVE:
        rows = await _from_index(opened, text, folder)
    else:
        # Gitea's API has no code search, and GitHub's knows neither branches nor line numbers.
        sha = (await opened.head(ref))["sha"]
        where = opened.at(f"tarball/{sha}" if opened.github else f"archive/{sha}.tar.gz")
        archive = await opened.forge.read(where, most=LARGEST_ARCHIVE)
        rows = await to_thread(lambda: list(islice(_matches(archive.body, text, folder), MOST_ROWS + 1)))
    more = ["[There are more. Narrow it down with `path`.]"] if len(rows) > MOST_ROWS else []
    return "\n".join(rows[:MOST_ROWS] + more) or "[No line has that.]"


def _matches(archive: bytes, text: str, folder: str) -> Iterator[str]:
    wanted = text.lower()
    with tarfile.open(fileobj=BytesIO(archive), mode="r|gz") as tar:
        for member in tar:
            if member.offset_data + member.size > LARGEST_UNPACKED:
                yield "[The rest of the repository is too large to search.]"
                return
            name = member.name.partition("/")[2]
            if not member.isfile() or (folder and not f"{name}/".startswith(f"{folder}/")):
                continue
            if wanted in name.lower():
                yield name
            file = tar.extractfile(member) if member.size <= LARGEST_SEARCHED_FILE else None
            content = file.read().decode(errors="replace") if file else ""
            if "\0" not in content and wanted in content.lower():
                for number, line in enumerate(content.split("\n"), 1):
                    if (at := line.lower().find(wanted)) >= 0:
                        yield f"{name}:{number}: {line[max(0, at - 80) : at + 160].strip()}"


def phrase(text: str) -> str:
    """Text for GitHub's search in which nothing counts as a qualifier, such as another `repo:`."""
    return '"' + re.sub(r'["\\\s]+', " ", text).strip() + '"'


async def _from_index(repo: Repo, text: str, folder: str) -> list[str]:
    query = f"{phrase(text)} repo:{repo.name}" + (f" path:{phrase(folder)}" if folder else "")
    with_matches = "application/vnd.github.text-match+json"
    answer = await repo.forge.read("search/code", {"q": query, "per_page": MOST_ROWS}, accept=with_matches)
    found = answer.json()
    gave_up = ["[GitHub's search ran out of time, so matches may be missing.]"] * found["incomplete_results"]
    return gave_up + [
        f"{item['path']}: {' '.join(match['fragment'].split())}"
        for item in found["items"]
        if item["repository"]["full_name"] == repo.name
        for match in item.get("text_matches") or [{"fragment": ""}]
    ]


@tool("read", "List commits in {repo}")
async def list_commits(scope: Scope, repo: str, ref: str = "", path: str = "", page: Number = 1) -> str:
    """List a branch's history of commits, newest first, or only those that touch the file at `path`."""
    commits, more = await (await scope.repo(repo)).commits(ref, path.strip("/"), page)
    return paged([_commit_row(commit) for commit in commits], more, page)


def _commit_row(commit: Json) -> str:
    by = commit["commit"]["author"]
    return subject(commit) + (f" ({by['name']}, {by['date'][:10]})" if by else "")


@tool("read", "Read a diff in {repo}")
async def read_diff(
    scope: Scope, repo: str, pull: Number | None = None, commit: str = "", since: str = ""
) -> str:
    """Read the diff of a `pull` request, or of one `commit`, or of everything from `since` to `commit`."""
    if bool(pull) == bool(commit or since):
        raise ToolError("Give either `pull`, or `commit` with or without `since`.")
    opened = await scope.repo(repo)
    if pull:
        return await _pull_diff(opened, pull)
    sha = (await opened.head(commit))["sha"]
    if not since:
        return await _diff(opened, f"commits/{sha}" if opened.github else f"git/commits/{sha}")
    comparison = f"compare/{quoted(since)}...{sha}"
    if opened.github:
        return await _diff(opened, comparison)
    commits = (await opened.get(comparison))["commits"]  # Gitea has no diff of a range.
    if len(commits) > MOST_COMMITS_IN_A_DIFF:
        raise ToolError(f"That is {len(commits)} commits. Read {MOST_COMMITS_IN_A_DIFF} or fewer at a time.")
    diffs = [f"{subject(c)}\n{await _diff(opened, 'git/commits/' + c['sha'])}" for c in reversed(commits)]
    return "\n".join(diffs) or "[No changes.]"


async def _pull_diff(repo: Repo, number: int) -> str:
    try:
        return await _diff(repo, f"pulls/{number}")
    except Refused as error:
        if error.status == 404:
            await repo.pull(number)  # It says what is missing.
        if error.status != 406:  # GitHub's answer to more than 300 files or 20,000 lines.
            raise
    return "\n".join(
        f"--- a/{file.get('previous_filename', file['filename'])}\n+++ b/{file['filename']}\n"
        + file.get("patch", f"[{file['status']}; no lines are shown]")
        for file in await repo.all(f"pulls/{number}/files")
    )


async def _diff(repo: Repo, path: str) -> str:
    where = repo.at(path if repo.github else f"{path}.diff")
    answer = await repo.forge.read(where, accept="application/vnd.github.diff" if repo.github else "")
    return answer.body.decode(errors="replace") or "[No changes.]"


TOOLS = (list_repos, read_code, search_code, list_commits, read_diff)
