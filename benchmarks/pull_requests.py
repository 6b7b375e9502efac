"""Pull requests in three real projects: `python -m benchmarks.pull_requests [fixes|speed]`.

The projects and the packages that they need are fetched with pip first, and then served on loopback. The bot
is the installed program and the forge is a real Gitea. The model's part is scripted, so this shows that the
tools can do the job and says nothing of whether a model would.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.bots import Process
from tests.forge.checkouts import Developer, stalling
from tests.gitea import running_gitea
from tests.ops import Ops
from tests.platforms import mattermost
from tests.programs import without_bubblewrap
from tests.stand_ins.model import call, serve_model
from tests.team import Team
from tests.waiting import until

MOST_CALLS = 12
TESTS = ".venv/bin/pytest -q -x"


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    path: str
    right: str
    wrong: str
    """The fault that is put in, in place of `right`.

    Its length differs, since Python would take an edit of the same length in the same second for none.
    """


PROJECTS = (
    Project("inflection", "0.5.1", "inflection/__init__.py", "in (11, 12, 13):", "in (11, 12):"),
    Project(
        "cachetools", "5.5.2", "src/cachetools/keys.py", "sorted(kwargs.items()), _kwmark", "[], _kwmark"
    ),
    Project("idna", "3.10", "idna/core.py", "if len(label) > 63:", "if len(label) > 163:"),
)


def download(folder):
    """For the system's Python, which is the one in the sandbox."""
    pip = ["/usr/bin/python3", "-m", "pip", "download", "-qq", "--dest", folder]
    sources = [f"{project.name}=={project.version}" for project in PROJECTS]
    names = ",".join(project.name for project in PROJECTS)
    subprocess.run([*pip, "--no-deps", "--no-binary", names, *sources], check=True)
    subprocess.run([*pip, "pytest", "setuptools", "wheel", "flit_core<4"], check=True)


@dataclass(frozen=True)
class World:
    folder: Path
    gitea: object
    index: str
    """The host and port that serve the packages."""

    @asynccontextmanager
    async def team(self, packages, *, landlock=False, **forge):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        install = f".venv/bin/pip install -q --no-index --find-links http://{self.index}/ {packages}"
        setup = {"command": f"python3 -m venv .venv && {install}", "hosts": [self.index]}
        tables = {
            "forges": {
                "work": self.gitea.config(**forge, **({"setup": {"ann/*": setup}} if packages else {}))
            },
            "shell": {"private_hosts": [self.index]},
            "mcp": None,
        }
        async with mattermost.open_chat() as chat, serve_model() as model:
            team = Team(chat, model, Process(folder), Ops(folder, 1))
            team.bot.environment = os.environ | ({"PATH": without_bubblewrap(folder)} if landlock else {})
            try:
                yield await team.start(tables=tables, forges=["work"], tools=["*", "push_changes"], mcp=[])
            finally:
                await team.bot.kill()

    async def repository(self, script):
        repo = await self.gitea.repo()
        ann = Developer(repo, self.folder / repo.name)
        await ann.commits(script)
        return repo, ann


async def fix(world, project, *, kill=False, landlock=False):
    """Returns how many tool calls it took, and the tree that was pushed."""
    archive = world.folder / "packages" / f"{project.name}-{project.version}.tar.gz"
    repo, ann = await world.repository(
        f"tar xf {archive} --strip-components=1; rm -rf *.egg-info src/*.egg-info"
    )
    released, faulty = await ann.does("git rev-parse HEAD^{tree}"), ann.folder / project.path
    assert faulty.read_text().count(project.right) == 1
    faulty.write_text(faulty.read_text().replace(project.right, project.wrong))
    await ann.does("git commit -qam 'Tidy up'; git push -q origin main")
    name = repo.name.partition("/")[2]
    calls = [
        call("read_skill", name="fix-in-code"),
        call("checkout", repo=repo.name),
        call("shell", command=f"cd {name} && {TESTS}"),
        call("shell", command=f"cd {name} && git show"),
        call("edit_file", path=f"{name}/{project.path}", old=project.wrong, new=project.right),
        call("shell", command=f"cd {name} && git add -A && git write-tree"),
        call("shell", command=f"cd {name} && {TESTS}"),
        call("push_changes", repo=repo.name, branch="fix", message="Fix the tests"),
        call("open_pull_request", repo=repo.name, branch="fix", title="Fix the tests", body="They pass."),
    ]
    async with (
        stalling(world.gitea, delivers=True) as (url, pushes),
        world.team("pytest -e .", landlock=landlock, **({"url": url} if kill else {})) as team,
    ):
        team.model.will(*calls, "I opened a pull request.")
        thread = await team.says("ann", "@helper the tests fail on main, fix it")
        if kill:
            await until(lambda: pushes, "the push", seconds=600)
            await team.bot.kill()
            await team.bot.start()
        await thread.sees("I opened a pull request.", seconds=600)
        told = [request.news.strip() for request in team.model.requests[1:]]

    _, _, failing, _, _, edited, passing, pushing, _ = told
    assert "1 failed" in failing and " passed" in passing and "Exit status" not in passing, (failing, passing)
    assert ("A check shows that it took effect" if kill else "Exit status 0") in pushing, pushing
    pull = await repo.get("pulls/1")
    history = f"git rev-parse {pull['head']['sha']}^{{tree}}; git rev-list --count origin/main..origin/fix"
    assert (await ann.does(history)).split() == [edited, "1"] and edited == released
    assert len(told) <= MOST_CALLS and len(pushes) == kill
    return f"{len(told)} calls, tree {edited[:7]}"


async def fixes(world):
    print("| Project | bubblewrap | With a kill -9 inside the push | Landlock |\n|---|---|---|---|")
    for project in PROJECTS:
        cells = [await fix(world, project, **way) for way in ({}, {"kill": True}, {"landlock": True})]
        print(f"| {project.name} {project.version} | {' | '.join(cells)} |", flush=True)


async def speed(world):
    """From the call leaving the model to its result coming back, each time in a new task."""
    files = 'for d in $(seq 100); do mkdir $d; for f in $(seq 50); do seq -f "$d $f %g" 300'
    repo, _ = await world.repository(f"{files} > $d/$f.txt; done; done; rm README.md")
    print("| 5,000 files | First checkout | Later ones, median of 7 |\n|---|---|---|")
    for label, packages in (("No setup", ""), ("With a virtual environment and pytest", "pytest")):
        seconds = []
        async with world.team(packages) as team:
            for _ in range(8):
                await team.says("ann", "@helper get it")
                (await team.model.asked()).reply(call("checkout", repo=repo.name))
                began, count = time.perf_counter(), len(team.model.requests)
                await until(lambda n=count: len(team.model.requests) > n, "the checkout", seconds=600)
                seconds.append((request := await team.model.asked()).arrived - began)
                assert "5,000 files" in request.news and (".venv" in request.news) == bool(packages)
                request.reply("Done.")
                await team.idle()
        print(f"| {label} | {seconds[0]:.2f} s | {statistics.median(seconds[1:]):.2f} s |", flush=True)


async def main(parts):
    with tempfile.TemporaryDirectory() as name, running_gitea(Path(name, "gitea")) as gitea:
        download(packages := Path(name, "packages"))
        app = web.Application()
        app.router.add_static("/", packages, show_index=True)
        async with TestServer(app) as index:
            for part in parts:
                await {"fixes": fixes, "speed": speed}[part](
                    World(Path(name), gitea, f"127.0.0.1:{index.port}")
                )


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or ["fixes", "speed"]))
