"""Checks, CI logs and pipelines."""

from asyncio import to_thread
from collections import Counter
from dataclasses import dataclass

from skills.forge import logs
from skills.forge.client import Missing, Refused, TooLarge
from skills.forge.repo import Repo, login, quoted, subject
from skills.forge.scope import Number, Scope, Words, preview
from skills.tool import ToolError, tool
from storage.chat import Json
from storage.parts import Preview

LARGEST_LOG = 30_000_000
MOST_LOGS = 3
NO_LOGS = (
    "[The bot's account may not list this repository's runs, so their logs cannot be found without the id "
    "of a `run` or `job`. Reproduce the failure in a checkout, or give the check's link and ask for the log.]"
)

_STATES = {
    **dict.fromkeys(("success", "neutral", "warning"), "passed"),
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure", "action_required"), "failed"),
    **{state: state for state in ("cancelled", "skipped", "stale")},
}


def _state(item: Json) -> str:
    """The state of a commit status, a check run, a workflow run or a job."""
    return _STATES.get(item.get("conclusion") or item.get("state") or item["status"], "pending")


@dataclass(frozen=True, slots=True, order=True)
class Check:
    state: str
    name: str
    details: str

    def __str__(self) -> str:
        return f"{self.state}: {self.name} {self.details}".strip()


async def checks(repo: Repo, sha: str) -> list[Check]:
    found = []
    for status in await repo.all(f"commits/{sha}/status", "statuses"):
        detail = f"{status['description'] or ''} {status['target_url'] or ''}"
        found.append(Check(_state(status), status["context"], detail))
    if repo.github:  # There, Actions reports no statuses.
        try:
            runs = await repo.all(f"commits/{sha}/check-runs", "check_runs")
        except Refused:  # A fine-grained token may see Actions' runs and not check runs.
            runs = await repo.all("actions/runs", "workflow_runs", head_sha=sha)
        for run in runs:
            found.append(Check(_state(run), run.get("name") or _workflow(run), run["html_url"] or ""))
    return sorted(found)


async def runs_under_way(repo: Repo, sha: str) -> list[Check]:
    """List a commit's workflow runs that have not ended, each as a pending check."""
    runs = await _runs(repo, head_sha=sha)
    return [Check("pending", _workflow(run), run["html_url"]) for run in runs if _state(run) == "pending"]


def summary(found: list[Check]) -> str:
    counts = ", ".join(f"{count} {state}" for state, count in Counter(c.state for c in found).items())
    failed = ", ".join(check.name for check in found if check.state == "failed")
    return f"{counts}. Failed: {failed}" if failed else counts or "none"


@tool("read", "Read the CI results in {repo}")
async def read_ci(
    scope: Scope,
    repo: str,
    pull: Number | None = None,
    ref: str = "",
    run: Number | None = None,
    job: Number | None = None,
) -> str:
    """Show the checks of a `pull` request, a `ref` or a `run`, with the failing part of each failed job's
    log. With `job`, read that job's whole log."""
    opened = await scope.repo(repo)
    if job:
        lines = await _log(opened, job)
        return "\n".join([await to_thread(logs.failing_part, lines), "\nThe whole log:", *lines])
    runs: list[Json] = []
    may_list = True
    if run:
        runs = [await opened.get(f"actions/runs/{run}")]
        sha = runs[0]["head_sha"]
    else:
        sha = ((await opened.pull(pull))["head"] if pull else await opened.head(ref))["sha"]
        try:
            runs = await _runs(opened, head_sha=sha)
        except Refused:
            may_list = False
    found = await checks(opened, sha)
    notes = [NO_LOGS] if not may_list and any(check.state == "failed" for check in found) else []
    jobs = [job for each in runs for job in await opened.all(f"actions/runs/{each['id']}/jobs", "jobs")]
    failed = [job for job in jobs if _state(job) == "failed"]
    return "\n".join(
        [
            f"Checks of {sha[:10]}: {summary(found)}",
            *notes,
            *[await _failure(opened, job) for job in failed[:MOST_LOGS]],
            "",
            *map(str, found),
            *(f"run={each['id']} {_state(each)}: {_workflow(each)} {each['html_url']}" for each in runs),
            *(f"job={job['id']} of run={job['run_id']} {_state(job)}: {job['name']}" for job in jobs),
        ]
    ).strip()


async def _runs(repo: Repo, **query: str) -> list[Json]:
    """The latest page of workflow runs. There are none where Actions is off."""
    try:
        return (await repo.forge.page(repo.at("actions/runs"), 1, "workflow_runs", **query))[0]
    except Missing:
        return []


def _workflow(run: Json) -> str:
    """The file name of a run's workflow. GitHub puts the folder before it, and Gitea the ref after."""
    return str(run["path"]).partition("@")[0].rpartition("/")[2]


async def _log(repo: Repo, job: int) -> list[str]:
    answer = await repo.forge.read(repo.at(f"actions/jobs/{job}/logs"), most=LARGEST_LOG)
    return await to_thread(logs.tidy, answer.body)


async def _failure(repo: Repo, job: Json) -> str:
    step = next((f" at “{step['name']}”" for step in job.get("steps") or [] if _state(step) == "failed"), "")
    try:
        part = await to_thread(logs.failing_part, await _log(repo, job["id"]))
    except (Refused, TooLarge) as error:
        part = f"[Its log cannot be read. {error}]"
    return f"\nJob “{job['name']}” (job={job['id']}) failed{step}:\n{part}"


async def _dispatched(repo: Repo, workflow: str) -> list[Json]:
    try:
        return [run for run in await _runs(repo, event="workflow_dispatch") if _workflow(run) == workflow]
    except Refused:  # Gitea lets a writer start a run, but only an owner list them.
        return []


async def _start_preview(scope: Scope, repo: str, workflow: str, ref: str, **_: object) -> Preview:
    opened = await scope.repo(repo)
    known = await opened.find(f"actions/workflows/{quoted(workflow)}") if "/" not in workflow else None
    if not known or known["path"].rpartition("/")[2] != workflow:
        raise ToolError(f"{opened.name} has no workflow {workflow}. Give its file's name, such as ci.yml.")
    head = await opened.head(ref)
    last = max((run["id"] for run in await _dispatched(opened, workflow)), default=0)
    return preview(
        opened,
        f"Workflow {workflow}",
        ("Runs on", f"{ref or opened.default_branch}, at {subject(head)}"),
        ("Last started by hand", f"run {last}" if last else "not lately"),
        pin=f"{head['sha']} {last}",
    )


async def _was_started(scope: Scope, repo: str, workflow: str, **_: object) -> bool | None:
    """Whether there is a run of ours that is newer than any the card knew of. Runs carry no marker."""
    opened, (sha, last) = await scope.repo(repo), scope.pin.split()
    newer = [run for run in await _dispatched(opened, workflow) if run["id"] > int(last)]
    me = await opened.forge.login()
    ours = [run for run in newer if me in (login(run.get("actor")), login(run.get("trigger_actor")))]
    # A forge can be slow to list a run, so finding none proves nothing.
    return True if [run["head_sha"] for run in ours] == [sha] else None


@tool("irreversible", "Start {workflow} in {repo}", preview=_start_preview, check=_was_started)
async def start_pipeline(
    scope: Scope, repo: str, workflow: Words, ref: str = "", inputs: dict[str, str] | None = None
) -> str:
    """Start an Actions workflow on a branch or tag, by its file's name. It needs a workflow_dispatch
    trigger."""
    opened = await scope.repo(repo)
    if (await opened.head(ref))["sha"] != scope.pin.split()[0]:
        raise ToolError("Not started: the branch has new commits since the approval.")
    path = f"actions/workflows/{quoted(workflow)}/dispatches"
    await opened.write("POST", path, ref=ref or opened.default_branch, inputs=inputs or {})
    return f"Started {workflow}. read_ci shows how it goes."


async def _rerun_preview(scope: Scope, repo: str, run: int, failed_only: bool) -> Preview:
    opened = await scope.repo(repo)
    found = await opened.get(f"actions/runs/{run}")
    if _state(found) == "pending":
        raise ToolError(f"Run {run} has not ended yet.")
    return preview(
        opened,
        f"{'The failed jobs' if failed_only else 'All jobs'} of run {run}",
        ("Workflow", f"{_workflow(found)}: {found['display_title']}"),
        ("Commit", f"{found['head_sha'][:10]} on {found.get('head_branch') or 'no branch'}"),
        ("Last result", _state(found)),
        pin=_attempt(found),
    )


def _attempt(run: Json) -> str:
    return f"{run.get('run_attempt')} {run.get('started_at')} {run['status']}"


async def _was_rerun(scope: Scope, repo: str, run: int, **_: object) -> bool:
    return _attempt(await (await scope.repo(repo)).get(f"actions/runs/{run}")) != scope.pin


@tool("irreversible", "Re-run pipeline run {run} in {repo}", preview=_rerun_preview, check=_was_rerun)
async def rerun_pipeline(scope: Scope, repo: str, run: Number, failed_only: bool = True) -> str:
    """Run an ended Actions run again. read_ci shows its id."""
    opened = await scope.repo(repo)
    try:
        await opened.write("POST", f"actions/runs/{run}/{'rerun-failed-jobs' if failed_only else 'rerun'}")
    except Missing:
        raise ToolError(
            f"{opened.forge.name} has no API for re-runs. A person can use the run's page."
        ) from None
    return f"Run {run} is running again. read_ci shows how it goes."


TOOLS = (read_ci, start_pipeline, rerun_pipeline)
