"""Cuts a file's text into passages under their headings, and makes each a document. Pure."""

import re
from collections.abc import Iterator

from storage.fulltext import matching, ranking, terms
from storage.fulltext.indexes import Document

LONGEST = 1500
"""Characters in a passage."""

_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_PAGE = re.compile(r"\[(Page \d+)\]")
_SENTENCE_END = re.compile(r"(?<=[.!?] )|(?<=[。！？\n])")


def documents(file: str, text: str) -> list[Document]:
    """Makes a file's documents. Each is about its heading and its text."""
    found = []
    for heading, lines in _sections(text):
        head = terms.terms(f"{file.rpartition('.')[0] or file} {heading}")
        for sentences in _passages("\n".join(lines).strip()):
            ranked = ranking.Text(head, [line for line in map(terms.terms, sentences) if line])
            found.append(matching.document(file, [heading, "".join(sentences).strip()], ranked))
    return found


def _sections(text: str) -> Iterator[tuple[str, list[str]]]:
    """Gives each stretch of lines with the headings above it. A bare heading is its own text."""
    above, lines, in_code = dict[int, str](), list[str](), False
    for line, following in zip(every := text.split("\n"), [*every[1:], ""], strict=True):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if in_code or not (heading := _heading(line, following)):
            lines.append(line)
            continue
        yield _section(above, lines, closes=heading[0])
        above = {level: title for level, title in above.items() if level < heading[0]} | dict([heading])
        lines = []
    yield _section(above, lines, closes=0)


def _section(above: dict[int, str], lines: list[str], closes: int) -> tuple[str, list[str]]:
    bare = above and max(above) >= closes and not any(map(str.strip, lines))
    return " > ".join(above.values()), [above[max(above)]] if bare else lines


def _heading(line: str, following: str) -> tuple[int, str] | None:
    if found := _HEADING.fullmatch(line):
        return len(found[1]), found[2].rstrip("# ")[:200]
    if found := _PAGE.fullmatch(line):
        return 7, found[1]
    return (1, line.strip()[:200]) if line.strip() and re.fullmatch("={3,}", following.strip()) else None


def _passages(text: str) -> Iterator[list[str]]:
    passage, size = list[str](), 0
    for sentence in _SENTENCE_END.split(text):
        for piece in (sentence[at : at + LONGEST] for at in range(0, len(sentence), LONGEST)):
            if size + len(piece) > LONGEST:
                yield passage
                passage, size = [], 0
            passage.append(piece)
            size += len(piece)
    if passage:
        yield passage
