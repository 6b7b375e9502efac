"""Bodies in GitHub's shapes, cut down to the keys that are read."""

import pytest

from bot.operations.triggers.payloads import from_a_forge

BASE = {"repository": {"full_name": "acme/api", "default_branch": "main"}, "sender": {"login": "ann"}}
RUN = {"id": 7, "name": "Tests", "conclusion": "failure", "head_branch": "main", "head_sha": "abc"}
PULL = {"pull_request": {"number": 3, "title": "Fix"}}


def read(name, **body):
    return from_a_forge(name, BASE | body, github=True)


def test_a_failed_run_names_its_branch_and_one_from_a_fork_needs_a_collaborator():
    own, forked = (
        read("workflow_run", action="completed", workflow_run=RUN | {"head_repository": {"full_name": repo}})
        for repo in ("acme/api", "eve/api")
    )
    assert (own.on, own.title, own.facts["run"]) == ("ci", "Tests failed on main in acme/api", "7")
    assert (own.open_to_anyone, forked.open_to_anyone) == (False, True)


def test_a_suite_that_could_not_start_links_to_its_commit_and_a_cut_list_of_commits_is_counted_whole():
    repository = BASE["repository"] | {"html_url": "https://github.com/acme/api"}
    suite = RUN | {"conclusion": "startup_failure"}
    failed = read("check_suite", action="completed", check_suite=suite, repository=repository)
    assert failed.link == "https://github.com/acme/api/commit/abc/checks"
    pushed = read("push", ref="refs/heads/main", after="abc", commits=[{"id": "abc"}], total_commits=12)
    assert pushed.title == "12 commits pushed to main in acme/api"


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("pull_request_review_comment", {"action": "created", "comment": {"body": "Why, @bot."}}),
        ("pull_request_review", {"action": "submitted", "review": {"body": "@bot why?"}}),
    ],
)
def test_a_mention_in_a_review(name, body):
    seen = read(name, **PULL, **body)
    assert (seen.on, seen.concerns, seen.open_to_anyone) == ("mention", ["bot"], True)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("ping", {}),
        ("workflow_run", {"action": "completed", "workflow_run": RUN | {"conclusion": "cancelled"}}),
        ("check_suite", {"action": "completed", "check_suite": RUN | {"app": {"slug": "github-actions"}}}),
        ("push", {"ref": "refs/tags/v1", "after": "abc"}),
        ("push", {"ref": "refs/heads/main", "after": "0" * 40}),
        ("issue_comment", {"action": "edited", "comment": {"body": "@bot"}}),
        ("issues", {"action": ["assigned"], "issue": 5}),
    ],
)
def test_other_events_are_nothing(name, body):
    assert read(name, **body) is None


def test_a_link_cannot_break_out_of_its_markup():
    def link(url):
        return read("status", state="error", sha="abc", target_url=url).event("key").link

    assert link("https://ci.example.org/a>) [b](c") == "https://ci.example.org/a%3E%29%20%5Bb%5D%28c"
    assert link("javascript:alert(1)") == ""
