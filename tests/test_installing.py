"""Installed outside the checkout, in an environment of its own. Dependencies come from the tests' own."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import aiohttp
import pytest

from tests.programs import program
from tests.stand_ins.model import call

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(params=["wheel", "git"])
def command(request, tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    for name in tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if request.param == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=source)
        [target] = (source / "dist").iterdir()
    else:
        for words in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-m", "A"],
        ):
            run(program("git"), *words, cwd=source)
        target = f"git+{source.as_uri()}"

    run(program("uv"), "venv", "-p", sys.executable, environment)
    # A folder named in a .pth file does not have its own .pth files read, so the checkout stays out.
    next(environment.glob("lib/*/site-packages")).joinpath("shared.pth").write_text(
        sysconfig.get_path("purelib")
    )
    options = ["--offline", "--no-deps", "--no-build-isolation", "--no-compile-bytecode", "--no-config"]
    run(program("uv"), "pip", "install", *options, "-p", environment, target)
    shutil.rmtree(source)
    assert str(environment) in run(
        environment / "bin" / "python", "-c", "import bot; print(bot.__file__)", cwd="/"
    )
    return environment / "bin" / "threadwork"


async def test_it_installs_and_runs_with_its_migrations_skills_and_pages(real_team, command):
    real_team.bot.command = (command,)
    team = await real_team.start(provider="openai", mcp=[])
    team.model.will(call("read_skill", name="thread-summary"), "Summed up.")
    await (await team.says("ann", "@helper sum up")).sees("Summed up.")

    assert "Error" not in team.model.requests[1].results[0]
    async with aiohttp.request("GET", f"{team.bot.url}/") as page:
        assert page.status < 500 and "Threadwork" in await page.text()
