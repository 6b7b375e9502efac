import json
import re

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.matrix import drawing
from adapters.posts import Fold, Post
from storage.chat import Person

ANN = Person("matrix", "@ann:example.org", "Ann")
MARKDOWN_TAGS = "h[1-6]|p|br|hr|blockquote|ul|ol|li|strong|em|del|code|pre|a|table|thead|tbody|tr|th|td"
SYNTAX = [
    *("\n", "\n\n", " ", "# ", "> ", "- ", "1. ", "**", "_", "~~", "`", "\n```\n", "    ", "\\", "&", "語"),
    *("|", "\n|a|b|\n|-|-|\n", "[", "]", "@room", "@ann:example.org", "<b>", "</details>", "\ud800", "\0"),
    "[Ann](https://matrix.to/#/@ann:example.org)",
    "[Ann](matrix:u/ann:example.org)",
    "![cat](https://example.org/cat.png)",
    "![cat](mxc://example.org/cat)",
    '<span data-mx-color="#c2620a">',
]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


@st.composite
def markdown(draw):
    """Syntax in any order, between numbered words."""
    pieces = draw(st.lists(st.sampled_from(SYNTAX), max_size=40)) * draw(st.sampled_from([1, 1, 12]))
    return "".join(f"{piece}w{number}w" for number, piece in enumerate(pieces))


def drawn(page):
    return BeautifulSoup(page["formatted_body"], "html.parser")


def html(post):
    [page] = drawing.render("key", post)
    return page["formatted_body"]


@seeded
@given(markdown())
def test_no_word_is_dropped_however_the_text_is_split(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "PAGE_BYTES", 6000)
        pages = drawing.render("key", Post("answer", text=text))
    # A cut may fall inside a word.
    shown = re.sub(r"\s", "", "".join(drawn(page).get_text() for page in pages))
    assert [word for word in re.findall(r"w\d+w", text) if word not in shown] == []


@seeded
@given(markdown(), markdown())
def test_text_never_pings_loads_or_becomes_markup(text, plain):
    plain = plain[:500]
    post = Post("card", plain, ((plain, plain),), text, (plain,), (Fold(plain, text[:4000]),), plain)
    for page in drawing.render("key", post):
        assert page["m.mentions"] == {}
        assert "@room" not in page["body"]
        assert not drawn(page).find("img")
        assert not drawn(page).find("a", href=re.compile("matrix"))
    for page in drawing.render("key", Post("answer", text=text)):
        assert all(re.fullmatch(MARKDOWN_TAGS, tag.name) for tag in drawn(page).find_all())


@settings(seeded, max_examples=6)
@given(st.lists(st.sampled_from([*SYNTAX, "😀", '"', "\x01"]), min_size=1, max_size=4).map("".join))
def test_every_page_fits_an_event_even_as_an_encrypted_edit(unit):
    plain, fold = (unit * 500)[:500], (unit * 4000)[:4000]
    post = Post("card", plain, ((plain, plain),) * 5, fold * 3, (plain,) * 5, (Fold(plain, fold),) * 2, plain)
    for page in drawing.render("key", post):
        edit = json.dumps(drawing.as_edit(page, "$" + "e" * 43), separators=(",", ":"))
        assert len(edit) * 4 / 3 + 2500 < 65_536


def test_only_the_last_page_of_a_long_answer_pings_and_has_buttons():
    text = "\n\n".join(["word " * 1000] * 10)
    *earlier, last = drawing.render("key", Post("card", text=text, notify=(ANN,), buttons=("approve",)))
    assert [(page["m.mentions"], page[drawing.STAMP]["buttons"]) for page in earlier] == [({}, [])] * 2
    assert (last["m.mentions"], last[drawing.STAMP]["buttons"]) == ({"user_ids": [ANN.id]}, ["approve"])


def test_tables_and_code_are_drawn_natively():
    markup = html(Post("answer", text="|a|b|\n|-|-:|\n|1|2|3|\n\n```python\nif a < b: ...\n```"))
    assert "<td>2|3</td>" in markup
    assert '<pre><code class="language-python">if a &lt; b: ...</code></pre>' in markup


def test_the_small_print_names_the_person_the_state_and_the_tasks_page():
    markup = html(Post("answer", text="Done", status="Finished", link="https://bot.test/1", notify=(ANN,)))
    assert BeautifulSoup(markup, "html.parser").find_all("p")[-1].get_text() == "Ann · Finished · Details"
    assert '<a href="https://bot.test/1">Details</a>' in markup
