"""GitHub on loopback. A test scripts each request it expects, and any other request fails the test.

The objects hold the fields that Threadwork reads, named and typed as in GitHub's REST reference.
"""

import base64
from collections import defaultdict, deque
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import RawTestServer

TOKEN = "github_pat_test_only"
JSON = "application/vnd.github+json"
R = "repos/acme/api"
SHA, OTHER_SHA = "6dcb09b5b5" * 4, "c3d0be41ec" * 4
WHEN, PAGE = "2027-01-04T10:00:00Z", "https://github.com/acme/api"
BOT = {"login": "helper"}

REPO = {
    "full_name": "acme/api",
    "owner": {"login": "acme"},
    "private": True,
    "description": None,
    "default_branch": "main",
    "size": 108,
    "allow_merge_commit": False,
    "allow_squash_merge": True,
    "allow_rebase_merge": True,
}
ISSUE = {
    "number": 7,
    "title": "Fix the login",
    "state": "open",
    "body": None,
    "user": None,
    "labels": [],
    "assignees": [],
    "milestone": None,
    "comments": 0,
    "created_at": WHEN,
    "updated_at": WHEN,
    "html_url": f"{PAGE}/issues/7",
}
PULL = ISSUE | {
    "user": BOT,
    "draft": False,
    "merged": False,
    "mergeable": None,
    "head": {"ref": "fix", "sha": SHA},
    "base": {"ref": "main"},
    "requested_reviewers": [{"login": "ann"}],
    "changed_files": 5,
    "additions": 100,
    "deletions": 3,
}
AUTHOR = {"name": "Ann", "date": WHEN}
COMMIT = {"sha": SHA, "commit": {"message": "Fix it\n\nAt last.", "author": AUTHOR, "committer": AUTHOR}}
COMMENT = {"user": BOT, "body": "Why?", "created_at": WHEN, "html_url": f"{PAGE}/pull/7#c1"}
RUN = {
    "id": 30,
    "name": "CI",
    "path": ".github/workflows/ci.yml",
    "display_title": "Fix it",
    "head_branch": "fix",
    "head_sha": SHA,
    "status": "completed",
    "conclusion": "failure",
    "run_attempt": 1,
    "actor": BOT,
    "html_url": f"{PAGE}/actions/runs/30",
}
FAILED = {"status": "completed", "conclusion": "failure"}
JOB = {"id": 40, "run_id": 30, "name": "unit", "steps": [{"name": "Run pytest"} | FAILED]} | FAILED


def file(path, text, **more):
    content = base64.encodebytes(text.encode()).decode()
    entry = {"type": "file", "path": path, "sha": OTHER_SHA, "size": len(text), "content": content}
    return entry | {"html_url": f"{PAGE}/blob/main/{path}"} | more


def reply(status, message="", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda request: web.json_response({"message": message}, status=status, headers=headers)


def hang_up(request):
    request.transport.abort()
    return web.Response()


class GitHub:
    def __init__(self):
        self.url = self.storage_url = ""
        self.requests, self.complaints = [], []
        self._answers, self._files = defaultdict(deque), {}
        self.on("GET user", BOT)
        self.on(f"GET {R}", REPO)

    def config(self, **more):
        return {"kind": "github", "url": self.url, "token": TOKEN, "repos": ["acme/*"]} | more

    def on(self, line, *answers, accept=JSON):
        """Answer in turn, and repeat the last. An answer is JSON, bytes or a function of the request."""
        self._answers[line, accept] = deque(answers)

    def stored(self, content):
        """A redirect to another origin, as for logs and archives."""
        self._files[path := f"/{len(self._files)}"] = content
        return reply(302, location=f"{self.storage_url}{path}?sig=a%2Fb")

    def sent(self, line):
        """The body, or else the query, of each such request so far."""
        return [given for seen, given in self.requests if seen == line]

    async def _api(self, request):
        line = f"{request.method} {request.rel_url.raw_path.removeprefix('/api/v3/')}"
        self.requests.append((line, await request.json() if request.body_exists else dict(request.query)))
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return reply(401, "Bad credentials")(request)
        answers = self._answers[line, request.headers["Accept"]]
        if not answers or request.headers.get("X-GitHub-Api-Version") != "2022-11-28":
            self.complaints.append(f"unexpected: {line} as {request.headers['Accept']}")
            return reply(404, "Not Found")(request)
        answer = answers.popleft() if len(answers) > 1 else answers[0]
        if callable(answer):
            return answer(request)
        return web.Response(body=answer) if isinstance(answer, bytes) else web.json_response(answer)

    async def _storage(self, request):
        if TOKEN in str(request.raw_headers):
            self.complaints.append("the token went to another origin")
        return web.Response(body=self._files[request.path])


@asynccontextmanager
async def serve_github():
    github = GitHub()
    async with RawTestServer(github._api) as api, RawTestServer(github._storage) as storage:
        github.url, github.storage_url = (f"http://127.0.0.1:{server.port}" for server in (api, storage))
        yield github
    assert not github.complaints
