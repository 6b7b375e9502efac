import json
import re
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adapters.posts import BUTTON_LABELS, Fold, Post
from adapters.slack.drawing import fold_modal, home, render
from storage.chat import Person
from tests.stand_ins.slack.blocks import cells, check_blocks, check_view, from_mrkdwn, of_type, pings, visible
from tests.stand_ins.slack.methods import stored

ANN = Person("slack", "U0ANN", "Ann")
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)


def blocks_of(markdown):
    pages = render("key", Post("answer", text=markdown))
    for page in pages:
        check_blocks(page["blocks"])
    return [block for page in pages for block in page["blocks"]]


def test_a_table_is_drawn_as_a_table():
    [table] = blocks_of("| Name | Size |\n|---|--:|\n| `a<b` | |\n| x | 2 |")
    assert cells(table) == [["Name", "Size"], ["a<b", ""], ["x", "2"]]
    assert [column["align"] for column in table["column_settings"]] == ["left", "right"]


def test_a_long_table_continues_under_its_header():
    tables = blocks_of("|n|\n|-|\n" + "".join(f"|{number}|\n" for number in range(250)))
    assert [cells(table)[0] for table in tables] == [["n"]] * 3
    assert [row for table in tables for [row] in cells(table)[1:]] == [str(n) for n in range(250)]


@pytest.mark.parametrize("markdown", ["|a|b|\n|-|-|\n|`x|y`|last|", f"{'|a' * 20}|last|\n{'|-' * 21}|"])
def test_a_table_that_would_lose_cells_is_drawn_as_code(markdown):
    assert [visible(code) for code in of_type(blocks_of(markdown), "rich_text_preformatted")] == [markdown]


def test_angle_brackets_and_ampersands_show_as_written():
    line = "if a < b && c > d: <!channel> <@U0BOB>"
    [page] = render("key", Post("answer", text=f"{line}\n\n```c\n{line} &lt;\n```"))
    assert visible(page["blocks"]) == f"{line}\n{line} &lt;"
    assert from_mrkdwn(page["text"]) == f"{line}\n```\n{line} &lt;\n```"
    assert not pings(page)


def test_words_on_a_fences_first_line_are_kept_unless_they_name_a_language():
    assert visible(blocks_of("```git status\ngit diff\n```")) == "git status\ngit diff"
    assert visible(blocks_of("```c++\nint x;\n```")) == "int x;"


def test_lists_keep_their_depth_and_numbers():
    lists = of_type(blocks_of("3. a\n4. b\n   - c\n5. d\n\n> - e"), "rich_text_list")
    assert [
        (visible(item), item["style"], item["indent"], item["offset"], item["border"]) for item in lists
    ] == [
        ("a\nb", "ordered", 0, 2, 0),
        ("c", "bullet", 1, 0, 0),
        ("d", "ordered", 0, 4, 0),
        ("e", "bullet", 0, 0, 1),
    ]


def test_only_web_and_mail_links_survive_and_images_become_links():
    blocks = blocks_of(
        "[a](https://a.org) ![b](http://b.org/x.png) [c](slack://open) <d@e.org> (https://f.org)."
    )
    urls = [link["url"] for link in of_type(blocks, "link")]
    assert urls == ["https://a.org", "http://b.org/x.png", "mailto:d@e.org", "https://f.org"]
    assert visible(blocks) == "a b c (slack://open) d@e.org (https://f.org)."


def test_markdown_cannot_imitate_a_title():
    assert not of_type(blocks_of("# Approve this?"), "header")
    assert of_type(render("key", Post("card", title="Approve this?")), "header")


def test_a_rule_keeps_text_apart_from_a_cards_facts():
    [page] = render("key", Post("card", facts=(("Tool", "Deploy"),), text="**Target:** staging"))
    assert [block["type"] for block in page["blocks"]] == ["rich_text", "divider", "rich_text"]


def test_a_heading_sits_closer_to_what_follows_it():
    assert visible(blocks_of("a\n\n# Next\n\nb\n\nc")) == "a\n\nNext\nb\n\nc"


def test_what_is_under_way_is_a_task_or_a_plan():
    kinds = [
        render("key", Post("progress", doing=doing))[0]["blocks"][0]["type"] for doing in (("a",), ("a", "b"))
    ]
    assert kinds == ["task_card", "plan"]


def test_the_link_to_the_task_follows_the_status():
    [page] = render("key", Post("answer", status="Finished", link="https://bot.example.org/t?a=1&b=|"))
    assert visible(page["blocks"]) == "Finished\nDetails"
    assert of_type(page, "mrkdwn")[0]["text"] == "<https://bot.example.org/t?a=1&amp;b=%7C|Details>"


def test_a_home_tab_that_is_too_long_says_so():
    view = home(Post("notice", text="- [task](https://example.org/task)\n" * 4000))
    check_view(view, "home")
    assert visible(view["blocks"]).endswith("There is more than Slack can show here.")


# Each § becomes a word of its own, which must be there afterwards.
FRAGMENTS = [
    *("<!channel>", "<!here|§>", "<@U0BOB>", "<!subteam^S1>", "@everyone", "&lt;!here&gt;", "&", "<", ">"),
    *(" § ", "**§**", "*§*", "~~§~~", "`§ <@U0BOB>`", "`", "**", "\\", "|", " ", "\n", "\n\n", "😀" * 40),
    *(
        "[§](https://a.org/§)",
        "![§](http://a.org/§)",
        "[§](ftp://§)",
        "[](https://a.org)",
        " https://a.org/§ ",
    ),
    *(
        "\n# §\n",
        "\n#\n",
        "\n\n---\n",
        "\n> §\n",
        "\n>\n",
        "\n- §\n  - §\n",
        "\n-\n",
        "\n7. §\n",
        "\n    §\n",
    ),
    *("\n\n```py\n<!channel> §\n```\n", "\n\n```\n```\n", "\n\n- > ```\n  > §\n  > ```\n"),
    *("\n\n|§|§|\n|-|:-:|\n|§||\n", "|§|§|§|\n", "\n\n[![§](https://a.org/i)](https://a.org/§)"),
]
runs = st.tuples(st.sampled_from(FRAGMENTS), st.sampled_from([1, 1, 1, 1, 2, 120]))
markdown = st.lists(runs, max_size=20).map(lambda parts: "".join(part * times for part, times in parts))
plain = st.one_of(st.text(max_size=30), markdown).map(lambda text: text[:70]) | st.sampled_from(
    ["&" * 500, "😀" * 500, "<!channel> " * 45]
)
posts = st.builds(
    Post,
    kind=st.sampled_from(["progress", "answer", "card", "notice"]),
    title=plain,
    facts=st.lists(st.tuples(plain, plain), max_size=5).map(tuple),
    text=markdown | st.text(),
    doing=st.lists(plain, max_size=5).map(tuple),
    folds=st.lists(st.builds(Fold, plain, markdown.map(lambda text: text[:4000])), max_size=2).map(tuple),
    status=plain,
    link=st.sampled_from(["", "https://bot.example.org/tasks/1"]),
    notify=st.sampled_from([(), (ANN,)]),
    buttons=st.lists(st.sampled_from(list(BUTTON_LABELS)), unique=True).map(tuple),
)


@seeded
@given(posts)
def test_any_post_is_within_the_limits_and_pings_only_whom_it_should(post):
    *first, last = render("k" * 100, post)
    for page in (*first, last):
        check_blocks(page["blocks"])
        assert 0 < len(stored(page["text"])) <= 4000
    assert not any(pings(page) or of_type(page, "button") for page in first)
    assert pings(last) == pings({"text": last["text"]}) == {person.id for person in post.notify}
    assert len(of_type(last, "button")) == len(post.buttons) + len(post.folds)
    shown = "".join(visible([block for page in (*first, last) for block in page["blocks"]]).split())
    for text in (post.title, post.status, *post.doing, *(text for fact in post.facts for text in fact)):
        assert "".join(text.split()) in shown
    check_view(home(post), "home")
    for fold in post.folds:
        check_view(fold_modal(fold), "modal")


@seeded
@given(markdown)
def test_no_word_is_dropped(text):
    numbers = count()
    text = re.sub("§", lambda _: f"w{next(numbers)}w", text)
    blocks = blocks_of(text)
    # A word that is cut between two pages counts as there.
    drawn = "".join(visible(blocks).split()) + json.dumps(blocks)
    assert [word for word in re.findall(r"w\d+w", text) if word not in drawn] == []
