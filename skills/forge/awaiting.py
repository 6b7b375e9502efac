"""Waiting for the checks of a commit, and telling when that wait is over."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from skills.forge import ci
from skills.forge.client import Refused
from skills.forge.repo import Repo
from skills.forge.scope import Scope
from skills.tool import ToolError
from storage.database import now
from storage.steps import Waiting

Verdict = Literal["none", "pending", "passed", "failed"]

FIRST_CHECK_WITHIN = 10 * 60_000
"""After this long with no check at all, the commit is taken to have none."""
_SUBJECT = re.compile(r"(?P<repo>[^#@\s]+)(?:#(?P<number>[1-9][0-9]{0,9})|@(?P<ref>\S+))")
_EVENT = re.compile(r"checks (\S+) (\S+) (\S+) ([0-9]+) (all|first failure)")


@dataclass(frozen=True, slots=True)
class Awaited:
    """The checks that a call waits for. As text it is the name of the event that ends the wait."""

    forge: str
    repo: str
    sha: str
    number: int = 0
    """Of the pull request whose head it is. A push to that, or its closing, ends the wait too."""
    to_the_end: bool = True
    """False where the first failure settles it."""

    def __str__(self) -> str:
        upto = "all" if self.to_the_end else "first failure"
        return f"checks {self.forge} {self.repo} {self.sha} {self.number} {upto}"

    @classmethod
    def named(cls, event: str) -> "Awaited | None":
        match = _EVENT.fullmatch(event)
        return cls(match[1], match[2], match[3], int(match[4]), match[5] == "all") if match else None

    @property
    def in_words(self) -> str:
        return f"the checks of {self.repo}" + (f"#{self.number}" if self.number else f"@{self.sha[:10]}")


def verdict(found: list[ci.Check], *, to_the_end: bool) -> Verdict:
    """Sum checks up. They have passed only if one has, and each of the others has too or was skipped."""
    states = {check.state for check in found} - {"skipped"}
    failed = states - {"passed", "pending"}
    if "pending" in states and (to_the_end or not failed):
        return "pending"
    return "failed" if failed else "passed" if states else "none"


async def standing(repo: Repo, awaited: Awaited) -> tuple[Verdict, list[ci.Check]]:
    """Read the checks, and sum them up."""
    found = await ci.checks(repo, awaited.sha)
    if repo.github and verdict(found, to_the_end=awaited.to_the_end) == "passed":
        with suppress(Refused):  # A job that needs another has no check until that one ends.
            found += await ci.runs_under_way(repo, awaited.sha)
    return verdict(found, to_the_end=awaited.to_the_end), found


async def is_over(repo: Repo, awaited: Awaited) -> bool:
    """Tell whether the call that waits for these checks has something to act on."""
    if awaited.number:
        pull = await repo.get(f"pulls/{awaited.number}")
        if pull["state"] != "open" or pull["head"]["sha"] != awaited.sha:
            return True
    return (await standing(repo, awaited))[0] in ("passed", "failed")


def awaited_before(scope: Scope) -> Awaited | None:
    """Find what this call last waited for, if it has waited."""
    waits = scope.context.record.uses[scope.context.call].waits
    return next((Awaited.named(step.event) for step in reversed(waits) if isinstance(step, Waiting)), None)


def longer(scope: Scope, awaited: Awaited, so_far: Verdict, deadline: int) -> Waiting | None:
    """Make the next stretch of the wait, unless the checks have ended or its time is up."""
    if so_far == "none":
        waits = scope.context.record.uses[scope.context.call].waits
        same = (step.at for step in waits if isinstance(step, Waiting) and step.event == str(awaited))
        deadline = min(deadline, min([now(), *same]) + FIRST_CHECK_WITHIN)
    if so_far in ("passed", "failed") or now() >= deadline:
        return None
    return Waiting(scope.context.call, awaited.in_words, deadline, str(awaited))


async def wait_for_checks(scope: Scope, subject: str, deadline: int) -> Waiting | str:
    """Wait for the checks of `OWNER/NAME#NUMBER` or `OWNER/NAME@REF`, and then say how they ended."""
    if not (named := _SUBJECT.fullmatch(subject.strip())):
        raise ToolError(
            "Write checks as OWNER/NAME#NUMBER for a pull request, or OWNER/NAME@REF for a commit."
        )
    repo, number = await scope.repo(named["repo"]), int(named["number"] or 0)
    if number:
        pull = await repo.get(f"pulls/{number}")
        if pull["state"] != "open":
            return f"#{number} is {'merged' if pull['merged'] else 'closed'}, so the wait is over."
        sha = pull["head"]["sha"]
    else:
        sha = before.sha if (before := awaited_before(scope)) else (await repo.head(named["ref"]))["sha"]
    awaited = Awaited(repo.forge.name, repo.name, sha, number)
    so_far, found = await standing(repo, awaited)
    if waiting := longer(scope, awaited, so_far, deadline):
        return waiting
    lead = {"none": "No check has run on", "pending": "Time is up, and checks still run on"}
    opening = lead.get(so_far, f"The checks have {so_far} on")
    return "\n".join([f"{opening} {sha[:10]}: {ci.summary(found)}", *map(str, found)])
