"""The templates, and Markdown as HTML. Both escape everything that they are given."""

import json
import re
import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from adapters.markdown import PARSER
from adapters.posts import STATE_EMOJI, Post
from bot.core import words
from bot.delivery.view import states
from gate.decisions import VERDICTS
from storage.chat import Json, State

LANGUAGES = {
    "bash", "c", "cpp", "css", "diff", "dockerfile", "go", "html", "java", "javascript", "js", "json", "py",
    "python", "ruby", "rust", "sh", "shell", "sql", "toml", "ts", "typescript", "xml", "yaml",
}  # fmt: skip
LONGEST_HIGHLIGHTED = 10_000
HINTS: dict[State, str] = {
    "working": "Reply to steer it",
    "waiting": "Reply to end the wait",
    "approval": "Decide above first",
    "question": "Answer the question",
    "unconfirmed": "Answer with the buttons above first",
    "finished": "Reply to follow up",
    "failed": "Reply “continue” to try again",
    "stopped": "Reply “continue” to resume",
    "out_of_budget": "Reply “continue” later",
}

_IN_BRACKETS = r"""\([^\s<>"()]*\)|\[[^\s<>"\[\]]*\]"""
_ADDRESS = re.compile(rf"""(https?://(?:{_IN_BRACKETS}|[^\s<>"()\[\]])+(?<![.,;:!?'”]))""")
"""A bracket belongs to an address only as one of a pair."""
_LINK = Markup('<a href="{}" rel="noreferrer">')
_FORMATTER = HtmlFormatter(nowrap=True)


class _Renderer(RendererHTML):
    """Images become links, so that no text can make a browser fetch anything."""

    def text(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        pieces = [tokens[idx].content] if env.get("in_link") else _ADDRESS.split(tokens[idx].content)
        return "".join(_link(piece, piece) if at % 2 else escape(piece) for at, piece in enumerate(pieces))

    def link_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        env["in_link"] = True
        return str(_LINK.format(tokens[idx].attrs["href"]))

    def link_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        env["in_link"] = False
        return "</a>"

    def image(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return _link(str(tokens[idx].attrs["src"]), tokens[idx].content or "image")

    def fence(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        language = tokens[idx].info.strip().partition(" ")[0].lower()
        block = code(tokens[idx].content, language)
        return f'<figure class="diagram">{block}</figure>' if language == "mermaid" else str(block)

    def th_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        """The CSP allows no `style` attribute."""
        side = str(tokens[idx].attrs.get("style", "")).removeprefix("text-align:")
        return f'<{tokens[idx].tag} class="{side}">'

    td_open = th_open

    def table_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return '<div class="wide" tabindex="0"><table>'

    def table_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return "</table></div>"


def _link(address: str, text: str) -> str:
    return f"{_LINK.format(address)}{escape(text)}</a>"


@lru_cache(maxsize=512)
def markdown(text: str) -> Markup:
    return Markup(_Renderer().render(PARSER.parse(text), PARSER.options, {}))


def code(text: str, language: str = "") -> Markup:
    known = language in LANGUAGES and len(text) <= LONGEST_HIGHLIGHTED
    html = highlight(text, get_lexer_by_name(language), _FORMATTER) if known else escape(text)
    return Markup(f'<pre class="wide" tabindex="0"><code>{html}</code></pre>')


def moment(at: int) -> Markup:
    """The page's script turns it into the reader's own time."""
    when = datetime.fromtimestamp(at / 1000, UTC)
    return Markup(f'<time datetime="{when.isoformat(timespec="seconds")}">{when:%d %b %H:%M} UTC</time>')


def took(milliseconds: int) -> str:
    if milliseconds < 10_000:
        return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"
    return words.duration(milliseconds)


def _label(name: str) -> str:
    return name.upper() if name in ("dm", "cli", "api") else name


def hint(state: State, posts: Iterable[Post | None]) -> str:
    """What the reply box says. Only someone who has been shown a card's buttons is told to use them."""
    can_decide = any(post and post.kind == "card" and post.buttons for post in posts)
    return HINTS[state] if can_decide or state not in VERDICTS else "Reply, for after the decision"


templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    "markdown": markdown,
    "code": code,
    "moment": moment,
    "took": took,
    "dollars": words.dollars,
    "counted": words.counted,
    "clipped": words.clipped,
    "json": lambda value: words.unmasked(json.dumps(value, indent=2, ensure_ascii=False)),
    "origin": _label,
    "labelled": lambda names: {name: _label(name) for name in names},
    "hue": lambda name: sum(map(ord, name)) % 6,
}
templates.globals |= {
    "STATES": words.STATES,
    "HALTS": states.HALTS,
    "STATE_OF": {emoji: state for state, emoji in STATE_EMOJI.items()},
    "hint": hint,
    "nonce": lambda: secrets.token_hex(16),
}


def render(template: str, values: Json) -> str:
    return templates.get_template(template).render(values)
