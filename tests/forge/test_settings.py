import re
from pathlib import Path

import pytest

from skills.forge.settings import Settings
from skills.forge.tools import TOOLS

TABLE = {"kind": "github", "token": "test-only", "repos": ["acme/*"]}


@pytest.mark.parametrize(
    "given, api",
    [
        ({}, "https://api.github.com"),
        ({"url": "https://api.github.com/"}, "https://api.github.com"),
        ({"url": "https://acme.ghe.com"}, "https://api.acme.ghe.com"),
        ({"url": "https://git.example.org"}, "https://git.example.org/api/v3"),
        ({"url": "https://example.org/git/", "kind": "forgejo"}, "https://example.org/git/api/v1"),
    ],
)
def test_the_api_is_found_from_the_address_in_the_browser(given, api):
    assert Settings(**TABLE | given).api_url == api


@pytest.mark.parametrize(
    "given, fix",
    [
        ({"kind": "gitea"}, "address of your server"),
        ({"repos": []}, "owner and name"),
        ({"repos": ["https://github.com/acme/api"]}, "owner and name"),
        ({"token": "Bearer abc"}, "token alone"),
        ({"documents": "acme/handbook"}, "owner, repository and folder"),
        ({"documents": "other/handbook/notes"}, "add it to repos"),
    ],
)
def test_a_mistake_comes_with_its_fix(given, fix):
    with pytest.raises(ValueError, match=fix):
        Settings(**TABLE | given)


def test_the_docs_list_every_tool_with_its_class():
    page = (Path(__file__).parents[2] / "docs" / "forge.md").read_text()
    listed = dict(re.findall(r"^\| `(\w+)` \| (read|write|irreversible) ", page, re.MULTILINE))
    assert listed == {tool.name: tool.effect for tool in TOOLS}
    assert all(tool.check for tool in TOOLS if tool.effect != "read")
    assert [tool.name for tool in TOOLS if tool.effect != "read" and not tool.preview] == ["checkout"]
