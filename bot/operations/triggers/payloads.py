"""What a webhook's body says has happened, and whether a watch wants that. Pure."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote

from bot.core.config.presets import On
from bot.core.config.triggers import Watch
from bot.core.words import clipped, counted
from skills.forge.mentions import mentioned
from storage.chat import Json
from storage.held import Event

_PLACE = re.compile(r"\{([\w-]+(?:\.[\w-]+)*)\}")
_RESOLVED = ({"status": "resolved"}, {"event.event_type": "incident.resolved"})
_FAILED = ("failure", "timed_out", "startup_failure")
_COMMENTS = ("issue_comment", "pull_request_comment", "pull_request_review_comment")
_REVIEWS = ("pull_request_review", "pull_request_approved", "pull_request_rejected", "pull_request_comment")


@dataclass(frozen=True, slots=True)
class Happening:
    """Something on a forge."""

    on: On
    repo: str
    title: str
    link: str
    facts: Json
    actors: list[str]
    """Whose doing it is, the sender first."""
    branches: Sequence[str] = ()
    concerns: Sequence[str] = ()
    """The accounts that are mentioned, or that the issue is now assigned to."""
    open_to_anyone: bool = False
    """Whether someone with no rights in the repository could have caused it."""
    default_branch: str = ""

    def event(self, key: str, body: Any = None) -> Event:
        link = quote(self.link, safe="%/:?#=&") if self.link.startswith(("https://", "http://")) else ""
        facts = {"repo": self.repo, "link": self.link} | self.facts
        return Event(key, self.title, _as_data(facts), link[:500], whole=_as_data(facts | {"body": body}))

    def fits(self, watch: Watch) -> bool:
        branches = watch.branches or ([self.default_branch] if self.on == "push" else [])
        return (
            watch.on == self.on
            and (not watch.repos or matches([self.repo], watch.repos))
            and (not branches or matches(self.branches, branches))
        )


def matches(names: Iterable[str], patterns: list[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for name in names for pattern in patterns)


def dig(value: Any, path: str) -> Any:
    """The value at a path such as "alerts.0.name", or None."""
    for part in path.split("."):
        if isinstance(value, list) and part.isdecimal() and len(part) < 9:
            value = value[int(part)] if int(part) < len(value) else None
        else:
            value = value.get(part) if isinstance(value, dict) else None
    return value


def holds(body: Any, values: Mapping[str, str]) -> bool:
    """Tell whether a body has a fitting value at each of these paths."""
    return all(matches([_text(body, path)], [wanted]) for path, wanted in values.items())


def from_anyone(watch: Watch, key: str, name: str, body: Any) -> Event:
    """The whole body as data, after the values of the prompt's places, which are never filled in."""
    values = {f"{{{path}}}": dig(body, path) for path in _PLACE.findall(watch.prompt)}
    title = _PLACE.sub(lambda place: clipped(_text(body, place[1]), 80), watch.prompt.partition("\n")[0])
    data = _as_data(values | ({"event": name} if name else {}) | {"body": body})
    if not (incident := _incident(watch, body)):
        return Event(key, title, data)
    resolves = any(holds(body, sign) for sign in ([watch.resolved] if watch.resolved else _RESOLVED))
    digest = hashlib.sha256(incident.encode(errors="replace")).hexdigest()
    return Event(key, title, data, incident=digest, resolves=resolves)


def _incident(watch: Watch, body: Any) -> str:
    if watch.incident is not None:
        return watch.incident and _text(body, watch.incident)
    if _text(body, "event.resource_type") == "incident":  # PagerDuty. A note or a reply has an id of its own.
        return _text(body, "event.data.incident.id") or _text(body, "event.data.id")
    return _text(body, "groupKey")  # Alertmanager and Grafana.


def from_a_forge(name: str, body: Json, *, github: bool) -> Happening | None:
    """`name` is the event's. GitHub, Gitea and Forgejo agree on nearly every key."""

    def text(*paths: str) -> str:
        return next(filter(None, (_text(body, path) for path in paths)), "")

    def each(path: str, inner: str) -> list[str]:
        return [_text(item, inner) for item in items] if isinstance(items := dig(body, path), list) else []

    def happening(on: On, title: str, link: str, facts: Json, **more: Any) -> Happening:
        actors = [text("sender.login"), *more.pop("authors", ())]
        return Happening(on, repo, title, link, facts, actors, default_branch=default, **more)

    repo, action, default = text("repository.full_name"), text("action"), text("repository.default_branch")
    number, subject = text("issue.number", "pull_request.number"), text("issue.title", "pull_request.title")
    issue = {"number": number, "title": subject, "by": text("sender.login")}

    if name == "push" and text("ref").startswith("refs/heads/") and text("after").strip("0"):
        branch, messages = text("ref").removeprefix("refs/heads/"), each("commits", "message")
        total = body.get("total_commits")  # Gitea lists only five.
        count = total if isinstance(total, int) else len(messages)
        title = f"{counted(count, 'commit')} pushed to {branch} in {repo}"
        facts: Json = {"branch": branch, "before": text("before"), "after": text("after")}
        facts["commits"] = dict(zip(each("commits", "id"), (clipped(m, 300) for m in messages), strict=True))
        return happening("push", title, text("compare", "compare_url"), facts, branches=[branch])

    if name == "status" and text("state") in ("failure", "error"):
        facts = {"commit": text("sha"), "check": text("context"), "says": text("description")}
        title = f"{text('context') or 'CI'} failed on {text('sha')[:7]} in {repo}"
        authors = [text("commit.author.login", "commit.author.username")]
        branches = each("branches", "name")
        return happening("ci", title, text("target_url"), facts, branches=branches, authors=authors)

    # Gitea's Actions also send a status, and GitHub's also send a check suite.
    ran = github and name in ("workflow_run", "check_suite") and text(f"{name}.app.slug") != "github-actions"
    if ran and action == "completed" and text(f"{name}.conclusion") in _FAILED:
        check, branch = text(f"{name}.name", f"{name}.app.name"), text(f"{name}.head_branch")
        facts = {"commit": text(f"{name}.head_sha"), "check": check, "run": text("workflow_run.id")}
        forked = not branch or text(f"{name}.head_repository.full_name") not in ("", repo)
        title = f"{check} failed on {branch or 'a fork'} in {repo}"
        checks = f"{text('repository.html_url')}/commit/{facts['commit']}/checks"
        link = text("workflow_run.html_url") or checks
        return happening("ci", title, link, facts, branches=[branch], open_to_anyone=forked)

    if name == "issues" and action in ("assigned", "unassigned"):
        facts = issue | {"action": action, "assignee": text("assignee.login"), "text": text("issue.body")}
        title, assignees = f"{repo}#{number} was assigned: {subject}", each("issue.assignees", "login")
        return happening("assigned", title, text("issue.html_url"), facts, concerns=assignees)

    reviewed = name in _REVIEWS and action in ("submitted", "reviewed")
    if reviewed or (name in _COMMENTS and action == "created"):
        words = text("comment.body", "review.body", "review.content")
        place = {"comment": text("comment.id"), "path": text("comment.path"), "line": text("comment.line")}
        link = text("comment.html_url", "review.html_url", "pull_request.html_url")
        title = f"{text('sender.login')} asks in {repo}#{number}: {subject}"
        facts = issue | place | {"text": words}
        return happening("mention", title, link, facts, concerns=mentioned(words), open_to_anyone=True)
    return None


def _text(body: Any, path: str) -> str:
    value = dig(body, path)
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _as_data(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
