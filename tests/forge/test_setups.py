"""A repository's setup command, against a real Gitea and in each sandbox."""

from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from pydantic import ValidationError

from skills.forge.settings import Settings
from skills.tool import ToolError
from tests.tools_outside.sandboxes import bubblewrap, landlock, sandboxed, unconfined  # noqa: F401

INSTALL = """mkdir env
python3 -c "import urllib.request as r; r.urlretrieve('http://{host}/', 'env/package')"
printf '#!/bin/sh\\ncat %s/tally.py\\n' "$PWD" > env/show; chmod +x env/show; ln -s "$PWD/docs" docs/self
echo changed > README.md"""


@pytest.fixture
async def index():
    """Serves one package, and counts its downloads."""

    async def serve(request):
        served.downloads += 1
        return web.Response(text=f"version {served.downloads}")

    async with RawTestServer(serve) as server:
        served = SimpleNamespace(host=f"127.0.0.1:{server.port}", downloads=0)
        yield served


@pytest.fixture
async def set_up(worker_for, project, ann, index):
    """Makes a task in a repository whose setup runs its `install.sh`."""
    await project.push({"install.sh": INSTALL.format(host=index.host), "deps.lock": "1"})

    def make(task, **more):
        setup = {"command": "sh -e install.sh", "hosts": [index.host]} | more
        return worker_for(project, task, setup={"ann/*": setup})

    return make


@pytest.mark.usefixtures("sandboxed")
async def test_it_runs_once_and_each_task_gets_its_own_copy_that_leads_to_its_own_files(set_up, index, ann):
    first, second = set_up("a"), set_up("b")
    assert "Installed already: docs/self, env, by `sh -e install.sh`." in await first.checkout()
    assert await first.runs("echo mine > tally.py; echo spoilt > env/package; env/show") == "mine"
    assert (
        await first.runs("echo new > docs/new; cat docs/self/new; git status -s")
        == "new\n M tally.py\n?? docs/new"
    )
    assert "URLError" in await first.fails("rm -r env; sh -e install.sh")

    await second.checkout()
    assert await second.runs("cat env/package; git status -s") == "version 1"
    await second.runs("echo new > new")
    await second.push()
    assert await ann.does("git diff --name-only origin/main origin/fix") == "new"
    assert await second.runs("git status -s; cat env/package") == "version 1" and index.downloads == 1


async def test_only_the_default_branch_decides_what_runs_and_when(set_up, ann, index, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    await ann.commits(
        f"echo 'touch ran' > install.sh; echo 2 > deps.lock; rm -r docs; ln -s {outside} docs", "topic"
    )
    worker = set_up("a")
    assert "That was for main, and these differ here: deps.lock." in await worker.checkout("topic")
    assert await worker.runs("cat env/package; test ! -e ran") == "version 1" and not list(outside.iterdir())

    await ann.commits("echo more >> tally.py")
    await worker.checkout()
    assert index.downloads == 1
    await ann.commits("echo 3 > deps.lock")
    await worker.checkout()
    assert await worker.runs("cat env/package") == "version 2"


async def test_a_failure_is_told_with_the_refused_host_and_is_not_cached(set_up, index):
    said = await set_up("a", hosts=["127.0.0.1:1"]).checkout()
    assert "setup command failed" in said and index.host in said and not index.downloads
    assert "Installed already" in await set_up("a").checkout()


async def test_what_it_installs_counts_toward_the_tasks_limit(set_up):
    worker = set_up("a", command="head -c 900000 /dev/zero > large")
    await worker.checkout()
    worker = set_up("b", command="head -c 900000 /dev/zero > large")
    worker.bench.limits["megabytes"] = 0.8
    with pytest.raises(ToolError, match=r"limits\.task_megabytes"):
        await worker.checkout()


@pytest.mark.usefixtures("unconfined")
async def test_without_a_sandbox_it_is_not_run(set_up, index):
    assert "the setup command was not run" in await set_up("a").checkout() and not index.downloads


def test_a_setup_for_a_repository_that_is_not_allowed_is_refused():
    with pytest.raises(ValidationError, match="setup names api, which is not in repos"):
        Settings(kind="github", token="t", repos=["acme/api"], setup={"api": {"command": "make"}})
