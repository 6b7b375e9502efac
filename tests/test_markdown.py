import re
import runpy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from adapters import markdown
from adapters.markdown import PARSER, fenced, literal, split
from adapters.mattermost import defusing

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)

MARKUP = [
    *["\n", "\n\n", "\r\n", " ", "    ", "\t", "> ", "- ", "1. ", "# ", "---\n", "`", "**", "\\", "[", "]"],
    *["\n```\n", "\n````python\n", "\n~~~\n", "\n| a | b |\n|---|---|\n", "| ", " |\n", "é", "🙂", "word "],
    *["[ref] ", "\n\n[ref]: https://example.org/page\n\n", "[text](https://example.org) "],
]
texts = st.lists(
    st.tuples(st.sampled_from(MARKUP) | st.text(max_size=8), st.integers(1, 60)), max_size=40
).map(lambda runs: "".join(part * (count if count > 30 else 1) for part, count in runs))
measures = st.sampled_from(
    [len, lambda text: len(text.encode()), lambda text: len(text) + 3 * text.count("\n")]
)


def within(limit):
    return lambda piece: len(piece) <= limit


def shown(markdown):
    tokens = [child for token in PARSER.parse(markdown) for child in token.children or [token]]
    return "".join(token.content for token in tokens)


@seeded
@given(texts, measures, st.integers(300, 2000), st.none() | st.integers(300, 9000).map(lambda n: within(n)))
def test_no_piece_passes_the_limit_and_no_character_is_dropped(text, size, limit, guess):
    pieces = split(text, lambda piece: size(piece) <= limit, guess)
    assert pieces and all(size(piece) <= limit for piece in pieces)
    kept = iter("".join(pieces))
    assert all(character in kept for character in "".join(text.split()))


BLOCKS = {
    "paragraph": lambda words: " ".join(words),
    "list": lambda words: "\n".join(f"- {word}" for word in words),
    "nested list": lambda words: "\n".join(f"{'  ' * (n % 3)}- {word}" for n, word in enumerate(words)),
    "quote": lambda words: "\n".join(f"> {word}" for word in words),
    "code": lambda words: fenced("\n".join(words), "python"),
    "table": lambda words: "| a | b |\n|---|---|\n" + "\n".join(f"| {word} | x |" for word in words),
}


@seeded
@given(
    st.lists(st.tuples(st.sampled_from(list(BLOCKS)), st.integers(1, 90)), max_size=6), st.integers(300, 900)
)
def test_a_reader_sees_every_word_once_and_in_order(blocks, limit):
    words = [[f"w{block}n{n}" for n in range(size)] for block, (_, size) in enumerate(blocks)]
    text = "\n\n".join(BLOCKS[kind](each) for (kind, _), each in zip(blocks, words, strict=True))
    seen = [word for piece in split(text, within(limit)) for word in re.findall(r"w\d+n\d+", shown(piece))]
    assert seen == [word for each in words for word in each]


def test_a_text_that_fits_is_left_alone():
    assert split("One.\n\n- two\n", within(300)) == ["One.\n\n- two\n"]
    assert split("", within(300)) == [""]


def test_with_a_good_guess_each_piece_is_measured_once():
    measured = []
    assert split("A few words.\n\n" * 200, lambda piece: not measured.append(piece), within(400)) == measured


def test_a_text_that_grows_keeps_its_earlier_pieces():
    text = "".join(f"Sentence {number}.\n\n" for number in range(200))
    final = split(text, within(400))
    for size in range(400, len(text), 37):
        earlier = split(text[:size], within(400))[:-1]
        assert earlier == final[: len(earlier)]


def test_the_cut_falls_between_blocks():
    first, second = "one " * 50, fenced("two\n" * 50)
    assert [piece.strip() for piece in split(f"{first}\n\n{second}", within(300))] == [first.strip(), second]


def test_a_long_code_block_is_closed_and_opened_again():
    pieces = split(fenced("print('hello')\n" * 100, "python"), within(400))
    assert len(pieces) > 3
    assert all(piece.startswith("```python\n") and piece.endswith("\n```") for piece in pieces)


def test_a_long_table_repeats_its_heading():
    pieces = split(BLOCKS["table"](["cell"] * 200), within(400))
    assert len(pieces) > 3 and all(PARSER.render(piece).startswith("<table>") for piece in pieces)


def test_a_link_keeps_its_definition():
    text = f"See [the page][Ref].\n\n{'word ' * 200}\n\n[ref]: https://example.org/page"
    assert 'href="https://example.org/page"' in PARSER.render(split(text, within(400))[0])


@pytest.mark.parametrize("marker", ["> ", "- ", "1. ", "> - "])
def test_nesting_however_deep_hides_no_text(marker):
    for depth in (*range(1, 25), 500):
        assert re.search("deep.*after", shown(f"{marker * depth}deep\n\nafter"))


@seeded
@given(st.text(st.sampled_from("ab1 \n\\`*_[]()<>&|~#!;:")))
def test_literal_and_fenced_text_read_the_same(text):
    assert shown(f"a {literal(text)} z").split() == f"a {text} z".split()
    assert shown(fenced(text)) == f"{text}\n"


SHAPES = {
    "prose": lambda size: "A few plain words.\n\n" * (size // 20),
    "one word": lambda size: "x" * size,
    "one code block": lambda size: fenced("print('hello')\n" * (size // 15)),
    "one table": lambda size: BLOCKS["table"](["cell " * 20] * (size // 100)),
    "link definitions": lambda size: "".join(
        f"[{n}]: https://example.org/{n:06}\n\n" for n in range(size // 36)
    ),
    "nested quotes": lambda size: ">" * size,
    "nested lists": lambda size: "- " * (size // 2),
    "a staircase": lambda size: "".join(f"{'  ' * (n % 200)}- step\n" for n in range(size // 200)),
    "nested brackets": lambda size: "[" * (size // 2) + "]" * (size // 2),
    "nested emphasis": lambda size: "*a **b " * (size // 7),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_splitting_a_megabyte_measures_each_character_only_a_few_times(shape):
    measured = []
    split(SHAPES[shape](1_000_000), lambda piece: measured.append(len(piece)) or len(piece) <= 4000)

    assert sum(measured) < 20 * 1_000_000


@pytest.mark.parametrize("module", [markdown, defusing])
def test_a_parser_has_filled_its_tables_before_threads_share_it(module):
    parsers = [it for it in runpy.run_path(module.__file__).values() if isinstance(it, MarkdownIt)]

    assert parsers and all(parser.block.ruler.__cache__ and parser.core.ruler.__cache__ for parser in parsers)
