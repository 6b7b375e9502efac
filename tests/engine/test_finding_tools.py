"""What a model sees of the tools that its prompt does not describe in full."""

import re

import pytest

from bot.engine.agents.tool_search import best_fits
from bot.engine.agents.toolbox import Toolbox
from tests.stand_ins.model import call
from tests.test_references import built_in


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("clone checkout repository", "checkout"),
        ("clone the repo", "checkout"),
        ("create a branch and push", "push_changes"),
        ("post a review comment on a line", "comment_on_issue"),
        ("who reviewed the pull request", "read_issue"),
        ("close an issue", "update_issue"),
        ("why did the CI job fail", "read_ci"),
        ("remind me every monday", "schedule"),
        ("download url", "web_fetch"),
        ('read_diff" OR', "read_diff"),
    ],
)
def test_the_best_fit_comes_first_among_few(query, best):
    found = [tool.name for tool in best_fits(list(built_in()), query)]
    assert found[0] == best and len(found) <= 6


@pytest.mark.parametrize("query", ["", "how do I", "explain quantum gravity", "*", "\0"])
def test_filler_and_parts_of_words_find_nothing(query):
    assert not best_fits(list(built_in()), query)


def test_names_find_just_those_tools():
    assert [tool.name for tool in best_fits(list(built_in()), "plan, read_ci")] == ["plan", "read_ci"]


def test_signatures_show_every_parameter_and_which_repositories_there_are():
    toolbox = Toolbox.of(list(built_in()), [])
    shown = toolbox.listed[-1].description
    for tool in (tool for tool in toolbox.tools.values() if tool not in toolbox.listed):
        parameters = re.search(rf" {tool.name}\((.*?)\)", shown)[1]
        assert re.findall(r"(?:^|,)(\w+)", parameters) == list(tool.schema["properties"])
    assert "state?=open|closed,labels[]?" in shown and shown.count("among a/b.") == 1


async def test_a_long_result_keeps_most_of_itself_and_says_where_to_read_on(team):
    await team.start()
    team.model.will(call("shell", command="seq -f 'line %04g' 3700"), "Done.")
    await (await team.says("ann", "@helper count")).sees("Done.")
    start, line, end = re.split(r"\n\[Cut, .* line=(\d+)\.\]\n", team.model.requests[1].results[0])
    assert start.endswith(f"line {int(line) - 1:04}\n") and end.endswith("line 3700\n")
    assert len(start + end) == 28_000


async def test_files_are_listed_without_git_and_packages_and_a_near_path_is_suggested(team):
    await team.start()
    paths = ("app/main.py", "app/.git/config", "app/node_modules/left/index.js")
    team.model.will(*(call("write_file", path=path, content="x") for path in paths))
    team.model.will(call("list_files"), call("list_files", path="app/node_modules"))
    team.model.will(call("read_file", path="main.py"), "Done.")
    await (await team.says("ann", "@helper look")).sees("Done.")
    assert [request.results[0] for request in team.model.requests[-3:]] == [
        "app/main.py 1",
        "app/node_modules/left/index.js 1",
        "There is no file main.py. Did you mean app/main.py?",
    ]
