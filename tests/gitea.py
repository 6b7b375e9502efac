"""A real Gitea on loopback, and a person who works in it."""

import base64
import os
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote

import aiohttp

from tests.ops import free_port, listening
from tests.programs import program
from tests.waiting import until

CONFIG = """
RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[queue]
; The default queue is polled, with pauses of up to two seconds.
TYPE = channel
[git.config]
core.fsync = none
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


@contextmanager
def running_gitea(folder):
    """It has two accounts: `ann`, who owns the repositories, and `bot`, who may write to them."""
    folder, port = Path(folder), free_port()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "app.ini").write_text(CONFIG.format(port=port))
    command = [program("gitea"), "--work-path", folder, "--config", folder / "app.ini"]
    options = {"cwd": folder, "env": {"HOME": str(folder), "PATH": os.environ["PATH"], "USER": "git"}}

    def run(line):
        done = subprocess.run([*command, *line.split()], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def account(name):
        details = f"--username {name} --email {name}@example.org --password test-only-{name}"
        made = run(f"admin user create {details} --must-change-password=false --access-token")
        return next(line for line in made.splitlines() if "Access token" in line).split()[-1]

    run("migrate")
    tokens = {name: account(name) for name in ("ann", "bot")}
    with (
        (folder / "gitea.log").open("w") as log,
        listening([*command, "web"], port, stdout=log, stderr=log, **options),
    ):
        yield Gitea(f"http://127.0.0.1:{port}", tokens)


class Gitea:
    def __init__(self, url, tokens):
        self.url, self.tokens, self._numbers = url, tokens, count(1)

    def config(self, **more):
        """A `[forges.NAME]` table for the bot's account."""
        return {"kind": "gitea", "url": self.url, "token": self.tokens["bot"], "repos": ["ann/*"]} | more

    async def api(self, method, path, /, **body):
        """A request as Ann."""
        url, headers = f"{self.url}/api/v1/{path}", {"Authorization": f"token {self.tokens['ann']}"}
        async with aiohttp.request(method, url, json=body or None, headers=headers) as response:
            assert response.ok, f"{method} {path}: {response.status} {await response.text()}"
            return await response.json(content_type=None)

    async def repo(self, *, private=True):
        """A new repository, with a README on `main`."""
        name = f"app{next(self._numbers)}"
        await self.api(
            "POST", "user/repos", name=name, private=private, auto_init=True, default_branch="main"
        )
        repo = Repo(self, f"ann/{name}")
        await repo.api("PUT", "collaborators/bot", permission="write")
        return repo


class Repo:
    def __init__(self, gitea, name):
        self.gitea, self.name = gitea, name

    async def api(self, method, path, /, **body):
        return await self.gitea.api(method, f"repos/{self.name}/{path}", **body)

    async def get(self, path):
        return await self.api("GET", path)

    async def push(self, files, *, branch="main", new=False, message="Add files"):
        """Commit new files, to a branch that is `new` or not. Returns the commit's id."""
        added = [
            {"operation": "create", "path": path, "content": base64.b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        where = {"branch": "main", "new_branch": branch} if new else {"branch": branch}
        return (await self.api("POST", "contents", files=added, message=message, **where))["commit"]["sha"]

    async def text(self, path, ref="main"):
        return base64.b64decode((await self.get(f"contents/{quote(path)}?ref={ref}"))["content"]).decode()

    async def pull(self, branch="fix", title="Fix the login"):
        """A pull request from a new branch that adds `login.py`. Returns its number."""
        await self.push({"login.py": "def login():\n    return True\n"}, branch=branch, new=True)
        return (await self.api("POST", "pulls", head=branch, base="main", title=title))["number"]

    async def hook(self, url, secret, *events):
        config = {"url": url, "content_type": "json", "secret": secret}
        await self.api("POST", "hooks", type="gitea", active=True, events=events, config=config)

    async def run_job(self, log, *, succeeds=False):
        """Be the Actions runner for the next job that waits for `runs-on: test`, and report this log."""
        headers = {}

        async def rpc(method, **body):
            url = f"{self.gitea.url}/api/actions/runner.v1.RunnerService/{method}"
            async with aiohttp.request("POST", url, json=body, headers=headers) as response:
                assert response.ok, await response.text()
                return await response.json()

        async def waiting():
            return (await rpc("FetchTask")).get("task")

        token = (await self.api("POST", "actions/runners/registration-token"))["token"]
        runner = (await rpc("Register", name="runner", token=token, labels=["test"]))["runner"]
        headers |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        task, now = (await until(waiting, "a job"))["id"], "2027-01-04T10:00:00Z"
        rows = [{"time": now, "content": line} for line in log.splitlines()]
        await rpc("UpdateLog", taskId=task, rows=rows, noMore=True)
        result = "RESULT_SUCCESS" if succeeds else "RESULT_FAILURE"
        await rpc("UpdateTask", state={"id": task, "result": result, "stoppedAt": now})
