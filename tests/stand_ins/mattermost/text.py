"""How the server finds mentions in Markdown, and how a client draws it. Their parsers differ.

The mobile app's parser is on npm. The web app's, mattermost/marked, is not, so `CLIENT` is given the rules
in which that one departs from CommonMark.
"""

import json
import re
import subprocess
from pathlib import Path

from markdown_it import MarkdownIt

from tests.programs import program

CLIENT = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
CLIENT.validateLink = lambda url: True
SERVER = MarkdownIt("commonmark", {"html": False})
SERVER.disable(["heading", "lheading", "hr", "emphasis", "autolink"])


def _bare_address(state, silent):
    """An address runs to the next space, taking any backtick with it, and names nobody."""
    rest = re.compile(r"://[^\s<]+").match(state.src, state.pos, state.posMax)
    if silent or not rest or not state.pending.endswith(("http", "https")) or "[" in state.src[: state.pos]:
        return False
    state.push("address", "", 0)
    state.pos = rest.end()
    return True


SERVER.inline.ruler.after("text", "bare_address", _bare_address)


def _web_escape(state, silent):
    """Only some punctuation can be escaped, and a backslash cannot be before a letter or digit."""
    found = re.compile(r"\\([-`*{}\[\]()#+.!_>|~]|\\(?!\w))", re.ASCII).match(state.src, state.pos)
    if found and not silent:
        state.push("text_special", "", 0).content = found[1]
    state.pos = found.end() if found else state.pos
    return bool(found)


def _web_address(state, silent):
    """A bare address is shown as written, with any backslash in it."""
    rest = re.compile(r"://[^\s<>()`]*[^\s<>()`?!.,:*_~'\"]").match(state.src, state.pos, state.posMax)
    if silent or not rest or not state.pending.endswith(("http", "https")) or state.linkLevel:
        return False
    state.pending += rest[0]
    state.pos = rest.end()
    return True


CLIENT.inline.ruler.at("escape", _web_escape)
CLIENT.inline.ruler.after("text", "bare_address", _web_address)


def on_mobile(texts):
    """What the mobile app's real parser shows for each text. Anything but text and links is named in ⟦⟧."""
    package = Path(program("commonmark")).resolve().parents[1]
    command = [program("node"), Path(__file__).with_name("mobile.js"), package]
    return json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True))


def inlines(parser, markdown):
    return [child for token in parser.parse(markdown) for child in token.children or []]


def attachments(post):
    return post["props"].get("attachments") or []


def named(post):
    """Every name after an @ that the server would look for among its users."""
    sources = [post["message"]]
    for attachment in attachments(post):
        sources += [attachment.get("pretext", ""), attachment.get("text", "")]
        sources += [field["value"] for field in attachment.get("fields", [])]
    names = set()
    for block in (block for source in sources if re.search("[@&]", source) for block in SERVER.parse(source)):
        prose = "".join(t.content if t.type in ("text", "image") else " " for t in block.children or [])
        for word in re.findall(r"[\w:.@-]+", prose.lower()):
            names |= {name[1:] for name in _readings(word) if name.startswith("@")}
    return names


def _readings(word):
    if word[0] == word[-1] == ":":
        return []
    word = word.lstrip(":.-_")
    peeled = [word[:end] for end in range(len(word.rstrip(".-:_")), len(word) + 1)]
    return peeled if word.startswith("@") else re.split("[.:-]", word)


def plain(markdown):
    lines = []
    for token in CLIENT.parse(markdown):
        if token.type == "inline":
            lines.append("".join("\n" if "break" in t.type else t.content for t in token.children))
        elif token.content:
            lines.append(token.content.removesuffix("\n"))
    return "\n".join(lines).replace("\u200b", "")


def markdown_of(post):
    """The parts of a post that a client draws as Markdown."""
    parts = [post["message"]]
    for attachment in attachments(post):
        parts += [attachment.get(name, "") for name in ("pretext", "title", "text")]
        parts += [field[name] for field in attachment.get("fields", []) for name in ("title", "value")]
    return [part for part in parts if part]


def visible(post):
    footers = [attachment.get("footer", "")[:300] for attachment in attachments(post)]
    return "\n".join(filter(None, [*map(plain, markdown_of(post)), *footers]))


def tables(post):
    found = []
    for part in markdown_of(post):
        tokens = CLIENT.parse(part) if "|" in part else []
        for index, token in enumerate(tokens):
            if token.type == "table_open":
                found.append([])
            elif token.type == "tr_open":
                found[-1].append([])
            elif token.type in ("th_open", "td_open"):
                found[-1][-1].append("".join(t.content for t in tokens[index + 1].children))
    return found
