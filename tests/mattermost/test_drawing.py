import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.markdown import literal
from adapters.mattermost.defusing import GAP, defuse, longest
from adapters.mattermost.drawing import render
from adapters.mattermost.escaping import plain
from adapters.posts import Fold, Post
from tests.stand_ins.mattermost import text as drawn

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)

PARTS = [
    *[
        "@channel",
        "@all",
        "@HERE",
        "@ann",
        "@",
        "channel",
        "&#64;",
        "&commat;",
        "&#x40;",
        "\\",
        "`",
        "``",
        "`",
    ],
    *[
        " ",
        " ",
        "\n",
        "\n\n",
        "\r",
        "\n```\n",
        "\n~~~\n",
        "    ",
        "> ",
        "- ",
        "# ",
        "|",
        "\n|-|-|\n",
        "_",
        "*",
        ".",
    ],
    *["!", "[", "]", "(", ")", "<", ">", ":", "![a](https://example.org/a.png)", "[a](javascript:x)", "\0"],
    *["https://example.org/", "[a]: ", "mattermost://x", "`@channel`", "é"],
]
tricky = st.lists(st.sampled_from(PARTS), max_size=25).map("".join)


def page(post, buttons=True):
    [only] = render("key", post, buttons=buttons, most=16_383)
    return only


def assert_harmless(post):
    assert not drawn.named(post) & {"channel", "all", "here", "ann"}
    for token in (token for part in drawn.markdown_of(post) for token in drawn.inlines(drawn.CLIENT, part)):
        assert token.type != "image"
        assert not re.match("javascript:|mattermost:", token.attrs.get("href", ""))


@settings(seeded, max_examples=1500)
@given(tricky)
def test_no_markdown_pings_or_loads_an_image(text):
    assert_harmless({"message": defuse(text), "props": {}})
    assert len(defuse(text)) <= longest(text)


@seeded
@given(tricky, tricky, st.booleans())
def test_no_part_of_a_card_pings_or_loads_an_image(text, line, buttons):
    card = Post(
        "card", line, ((line, line),), text, (line,), (Fold(line, text),), line, "https://example.org/t"
    )
    assert_harmless(page(card, buttons))


@seeded
@given(
    st.lists(
        st.sampled_from([" ", " @all ", "\n", "\n\n", "\n- ", "\n> ", "\n```\n\n", " `@a` ", " ![](x) "])
    )
)
def test_pages_keep_every_word_within_the_limit(joints):
    words = [f"w{number}x" for number in range(len(joints) * 20)]
    text = "".join(word + joint for word, joint in zip(words, joints * 20, strict=True))
    pages = render("key", Post("answer", text=text), buttons=True, most=1000)
    assert [word for each in pages for word in re.findall(r"w\d+x", drawn.visible(each))] == words
    for each in pages:
        assert 0 < len(each["message"]) <= 1000
        assert_harmless(each)


@pytest.mark.parametrize(
    "text",
    [
        "Write to ann@example.org, or see [the page](https://example.org/a_b).",
        "```python\n@cache\ndef f(): return table[0](x)\n```",
        "Run `dir C:\\\\Users \\& echo`, or:\n```\na \\& b \\< c\n```",
        "Install `@types/node` from `https://example.org`, then use `@Override`.",
    ],
)
def test_code_and_ordinary_links_stay_as_written(text):
    assert page(Post("answer", text=text))["message"] == text


@pytest.mark.parametrize(
    "text",
    [
        "https://example.org/`a b`\n`@channel`",
        "| a | b |\n|-|-|\n| ` | ` | `\n| `@channel` |",
        "# `\n`@channel`",
    ],
)
def test_code_that_the_server_would_read_as_prose_pings_nobody(text):
    assert "channel" in drawn.named({"message": text, "props": {}})
    assert_harmless(page(Post("answer", text=text)))


def test_an_image_becomes_a_link():
    text = "![chart](https://example.org/a.png) ![](https://example.org/@b.png)"
    assert defuse(text) == "[chart](https://example.org/a.png) [image](https://example.org/%40b.png)"


def test_a_table_is_drawn_as_a_table():
    post = Post("answer", text="| Who | Count |\n|---|---|\n| Ann | 2 |")
    assert drawn.tables(page(post)) == [[["Who", "Count"], ["Ann", "2"]]]


WRITTEN = [
    *["**main** [a](b)", "- 5", "1. Open", "# 7", "---", "a_b_c <i>", "R&D", "&amp; &#64;", "`a` ``b``"],
    *[r"C:\Users\_x \\host\share", "pkg/__init__.py", "https://example.org/a_b?c=1&d=_e_", "a < b > c"],
]


@pytest.mark.parametrize("value", WRITTEN)
def test_plain_text_reads_as_written(value):
    drawing = page(Post("card", value, ((value, value),), doing=(value,)))
    assert drawn.visible(drawing) == f"{value}\n{value}\n{value}\n⏳ {value}"


@pytest.mark.parametrize("value", WRITTEN)
def test_text_escaped_for_commonmark_reads_as_written(value):
    assert drawn.visible(page(Post("notice", text=f"See {literal(value)}"))) == f"See {value}"


def test_both_apps_show_any_title_and_fact_character_for_character():
    words = [*PARTS, "a", "1", "&", ";", "=", "$", "~", ":x:", ":)", "__", "www.a.org", "&lt;", "+", "'"]
    dice = random.Random(1)
    mixed = ("".join(dice.choices(words, k=dice.randint(1, 8))).replace("\0", "") for _ in range(3000))
    lines = [*WRITTEN, *filter(None, (" ".join(text.split()) for text in mixed))]
    headings = [page(Post("card", line, (("Target", line),)))["props"]["attachments"][0] for line in lines]
    for sent in ([each["title"] for each in headings], [each["fields"][0]["value"] for each in headings]):
        assert not any(GAP in text for text in sent)
        assert list(map(drawn.plain, sent)) == lines
        assert drawn.on_mobile(sent) == lines


def test_the_mobile_app_still_reads_escapes_that_were_respelt_for_the_web():
    sent = [defuse(f"See {literal(value)}") for value in WRITTEN]
    assert [text.replace(GAP, "") for text in drawn.on_mobile(sent)] == [f"See {value}" for value in WRITTEN]


def test_ordinary_words_and_addresses_are_not_set_as_code():
    line = "Merge acme/api#12 (R&D's snake_case fix) at 12:30 - for $5, or 10%: "
    assert plain(f"{line}https://a.org/b_c?d=1&e=2") == f"{line}<https://a.org/b_c?d=1&e=2>"


def test_an_open_code_fence_does_not_swallow_the_status_or_its_link():
    drawing = page(Post("progress", text="```\ncode", status="Working", link="https://example.org/tasks/1"))
    assert drawn.visible(drawing) == "code\nWorking · Details"
    assert "[Details](https://example.org/tasks/1)" in drawn.markdown_of(drawing)[-1]


def test_without_buttons_an_answers_steps_are_behind_its_info_icon():
    drawing = page(Post("answer", text="Done.", folds=(Fold("Steps", "Read a file"),)), buttons=False)
    assert (drawn.visible(drawing), drawn.plain(drawing["props"]["card"])) == ("Done.", "Steps\nRead a file")
