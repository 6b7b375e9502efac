"""The shell as people meet it, through a bot in a process of its own, with and without bubblewrap."""

import pytest

from bot.core.config.errors import ConfigError
from bot.delivery.view.output import latest_output
from storage.secrets import Secrets
from tests.stand_ins.model import call
from tests.tools_outside.processes import running, unique_seconds
from tests.tools_outside.sandboxes import python
from tests.waiting import until

KEY = "brave-7f3a9c1e5d2b8046"


async def test_a_long_command_shows_its_latest_output_until_it_is_stopped(sandboxed, real_team):
    team, seconds = await real_team.start(tables={"web": {"brave_api_key": KEY}}), unique_seconds()
    first = f"printf 'step %s with %s\\n```\\n@channel **now**\\n' one $(echo {KEY[::-1]} | rev)"
    second = f"while [ -e wait ]; do sleep 0.02; done; echo step two; sleep {seconds}"
    command = f"#{' ' * 120}\ntouch wait; {first}; {second}"  # The comment fills the call's label.
    team.model.will(call("shell", command=command))
    thread = await team.says("ann", "@helper build it")
    reply = await thread.sees("step one with [secret]")
    assert "**now**" in reply.text
    next(team.bot.folder.rglob("wait")).unlink()
    await thread.click("ann", await thread.sees("step two"), "Stop")
    await thread.sees("Stopped")
    await until(lambda: not running(seconds), "the command to end", seconds=3)


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        (b"\n \n", ""),
        (b"1\n2\n3\n4\n5\n6\n7\n", "```\n2\n3\n4\n5\n6\n7\n```"),
        (b"10%\r90%\r\n\x1b[32mok\x1b[0m \x07\xff\x1b[3", "```\n90%\nok \\x07\ufffd\n```"),
        (b"```\n[a](b)", "````\n```\n[a](b)\n````"),
        (b"a" * 150 + f" {KEY} and more".encode(), f"```\n{'a' * 150} [secret]…\n```"),
        (f"{KEY[:5]}\x1b[1m{KEY[5:]} then {KEY[:7]}".encode(), "```\n[secret] then\n```"),
    ],
)
def test_output_is_shown_as_text_and_without_secrets(printed, shown):
    assert latest_output(printed, Secrets([KEY])) == shown


async def test_a_skills_script_runs_from_the_path_that_read_skill_names(sandboxed, real_team, tmp_path):
    for name in ("count", "other"):
        (skill := tmp_path / "skills" / name).mkdir(parents=True)
        (skill / "SKILL.md").write_text("---\ndescription: Counts\n---\nRun count.sh.")
        (skill / "count.sh").write_text("echo 42")
    team, count = await real_team.start(skills=["count"]), tmp_path / "skills" / "count"
    command = f"sh {count}/count.sh; {{ touch {count}/new || cat {skill}/count.sh || echo no; }} 2>/dev/null"
    team.model.will(call("read_skill", name="count"), call("shell", command=command), "It is 42.")
    await (await team.says("ann", "@helper count")).sees("It is 42.")
    assert team.model.requests[1].results[-1].endswith(f"[The shell has them, read-only, in {count}]")
    assert team.model.requests[2].results[-1] == "42\nno\n"


async def test_a_command_reaches_an_allowed_host_unasked(sandboxed, real_team, site, elsewhere):
    site.pages["/"] = "The index"
    team = await real_team.start(
        tables={"shell": {"allowed_hosts": [site.host], "private_hosts": [site.host]}}
    )
    fetch = "import urllib.request as u; print(u.urlopen('{}').read().decode())"
    team.model.will(
        *(call("shell", command=python(fetch.format(it.url))) for it in (site, elsewhere)), "Done."
    )
    await (await team.says("ann", "@helper fetch both")).sees("Done.")
    assert team.model.requests[1].results[-1] == "The index\n"
    assert f"[{elsewhere.host} was refused." in team.model.requests[2].results[-1]


@pytest.mark.parametrize(
    ("mount", "complaint"), [("gone", "does not exist"), ("", "config or data"), ("link", "config or data")]
)
async def test_the_bot_does_not_start_with_a_bad_mount(team, tmp_path, mount, complaint):
    (tmp_path / "data" / "files").mkdir(parents=True, exist_ok=True)
    (tmp_path / "link").symlink_to("data/files")
    with pytest.raises(ConfigError, match=complaint):
        await team.start(tables={"shell": {"mounts": [str(tmp_path / mount)]}})
    team.bot.serving = None
