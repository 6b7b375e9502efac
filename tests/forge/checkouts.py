"""A small project in a real Gitea, and a task that works on it with the shell and the file tools."""

import asyncio
import os
import subprocess
from contextlib import asynccontextmanager, suppress

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from skills.tool import FailedPartway

PROJECT = {
    "tally.py": "def total(prices):\n    return sum(prices[1:])\n",
    "test_tally.py": (
        "import unittest\nfrom tally import total\n\n\nclass Total(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(total([1, 2]), 3)\n"
    ),
    ".gitignore": "*.log\nbuild/\n",
    "docs/guide.md": "".join(f"Line {number} of the guide.\n" for number in range(20)),
}
TESTS = "python3 -m unittest"


class Developer:
    """Ann, with a clone of her own."""

    def __init__(self, repo, folder):
        self.repo, self.folder, gitea = repo, folder, repo.gitea
        self.url = f"{gitea.url.replace('://', '://ann:' + gitea.tokens['ann'] + '@')}/{repo.name}.git"

    async def does(self, script):
        """Run a script in her clone, with the forge's branches fetched. Returns what it prints."""
        self.folder.mkdir(parents=True, exist_ok=True)
        start = f"[ -d .git ] || git clone -q {self.url} .; git fetch -q"
        names = {f"GIT_{who}_{key}": "ann" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
        done = await asyncio.to_thread(
            subprocess.run,
            ["sh", "-ec", f"{start}\n{script}"],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], **names},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    async def commits(self, script, branch="main", message="Change it"):
        """Push what the script changes. Returns the commit's id."""
        return await self.does(
            f"""git checkout -q -B {branch} origin/{branch} || git checkout -q -B {branch} origin/main
            {script}
            git add -A; git commit -qm '{message}'; git push -q origin {branch}; git rev-parse HEAD"""
        )


class Worker:
    """The model's side of one task."""

    def __init__(self, bench, repo):
        self.bench, self.repo, self.name = bench, repo.name, repo.name.partition("/")[2]
        self.tree = bench.folder / self.name

    async def checkout(self, ref=""):
        return await self.bench.call("checkout", repo=self.repo, ref=ref)

    async def runs(self, command):
        return (await self.bench.call("shell", command=f"cd {self.name} && {command}")).strip()

    async def fails(self, command):
        with suppress(FailedPartway):
            raise AssertionError(f"It passed: {await self.runs(command)}")
        return self.bench.record.steps[-1].text

    def pushing(self, branch="fix", message="Count the first price"):
        return {"repo": self.repo, "branch": branch, "message": message}

    async def push(self, branch="fix", **more):
        return await self.bench.call("push_changes", **self.pushing(branch, **more))

    async def asks(self, branch="fix"):
        return await self.bench.asks("push_changes", **self.pushing(branch))

    async def approved(self, branch="fix"):
        return await self.bench.approve("push_changes", **self.pushing(branch))


@asynccontextmanager
async def stalling(gitea, *, delivers):
    """Stands in front of Gitea, and never answers the first push. Yields its address, and the pushes."""
    pushes = []

    async def forward(request):
        names = ("Authorization", "Content-Type", "Git-Protocol")
        headers = {name: request.headers[name] for name in names if name in request.headers}
        url, data = gitea.url + request.raw_path, await request.read()
        is_push = request.method == "POST" and request.path.endswith("git-receive-pack")
        if delivers or pushes or not is_push:
            async with aiohttp.request(request.method, url, headers=headers, data=data) as response:
                kind = {"Content-Type": response.headers.get("Content-Type", "")}
                answer = web.Response(status=response.status, body=await response.read(), headers=kind)
        pushes.extend([data] * is_push)
        return await asyncio.Future() if is_push and len(pushes) == 1 else answer

    async with RawTestServer(forward) as server:
        yield f"http://127.0.0.1:{server.port}", pushes
