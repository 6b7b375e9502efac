"""Posts as Block Kit: messages, modals and the Home tab."""

import json
import re
import textwrap
from bisect import bisect_right
from functools import lru_cache

from adapters.markdown import split
from adapters.posts import Fold, Post
from adapters.slack.content import escape, link_tag, markup
from adapters.slack.rich_text import rich_text, section, span, to_blocks
from storage.chat import Json

MOST_TEXT_BYTES = 4000
"""What `chat.update` takes as `text`, in the form that Slack stores."""
_EMOJI = re.compile("[©®\u203c\u2049\u20e3-\u24ff\u25aa-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]")
_LONGEST_SHORTCODE = 50
PAGE_BYTES, PAGE_BLOCKS = 3600, 36
"""What a page gives to `post.text`, leaving room for the rest of the post."""
MOST_VIEW_BYTES = 240_000
_BUTTON_STYLES = {"approve": {"style": "primary"}, "reject": {"style": "danger"}}


def render(key: str, post: Post) -> list[Json]:
    pages = [page for piece in _pieces(post.text) for page in _paged(_drawn(piece)[0])] or [[]]
    pages[0] = [*_head(post), *pages[0]]
    pages[-1] = [*pages[-1], *_doing(post.doing), *_small_print(post), *_buttons(key, post)]
    return [*map(_page, pages[:-1]), _page(pages[-1], _pings(post))]


def fold_modal(fold: Fold | None) -> Json:
    if fold is None:
        return modal("Details", [note("This has changed. Close it and look at the thread again.")])
    if len(title := fold.title.strip()) > 24:
        return modal("Details", [*_headers(title), *_view_blocks(fold.text)])
    return modal(title or "Details", _view_blocks(fold.text) or [note("There is nothing here yet.")])


def home(post: Post) -> Json:
    blocks = [*_head(post), *_view_blocks(post.text), *_small_print(post)]
    return {"type": "home", "blocks": blocks or [note("Send me a message to start a task.")]}


def _pieces(text: str) -> list[str]:
    return split(text, lambda piece: _drawn(piece)[1] <= PAGE_BYTES, _likely_fits)


def _likely_fits(piece: str) -> bool:
    """Guess whether it fits a page. A bare address is drawn twice, and a line or cell gains a bit."""
    extra = 40 * piece.count(" http") + piece.count("\n") + piece.count("|")
    return len(_utf8(escape(piece))) + extra <= PAGE_BYTES


@lru_cache(maxsize=64)
def _drawn(piece: str) -> tuple[list[Json], int]:
    """Its blocks and their size. Cached, so that a repaint draws only the piece that changed."""
    blocks = to_blocks(piece)
    return blocks, len(_utf8(markup(blocks)))


def _paged(blocks: list[Json]) -> list[list[Json]]:
    """Divide blocks among messages, each of which holds one table and only so many blocks."""
    pages: list[list[Json]] = []
    for block in blocks:
        page = pages[-1] if pages else []
        second_table = block["type"] == "table" and any(other["type"] == "table" for other in page)
        if second_table or len(page) in {0, PAGE_BLOCKS}:
            pages.append([])
        pages[-1].append(block)
    return pages


def _page(blocks: list[Json], pings: str = "") -> Json:
    """Make a page. Its `text` repeats the blocks for notifications, and alone may be cut short."""
    text = markup(blocks).strip()
    if _stored_size(text) > MOST_TEXT_BYTES:
        room = MOST_TEXT_BYTES - len(pings) - 10
        end = bisect_right(range(len(text)), room, key=lambda end: _stored_size(text[:end])) - 1
        text = re.sub(r"<[^>]*$|&\w*$|\b\w+$", "", text[:end]) + f"… {pings}"
    return {"text": text or "…", "blocks": blocks or [note("…")]}


def _stored_size(text: str) -> int:
    """The most that it takes once stored, with an emoji as its name, such as `:white_check_mark:`."""
    return len(_utf8(text)) + _LONGEST_SHORTCODE * len(_EMOJI.findall(text))


def _head(post: Post) -> list[Json]:
    spans = []
    for label, value in post.facts:
        spans += [span("\n"), span(f"{label}:", "bold"), span(f" {value}")]
    facts = [rich_text(section(spans[1:]))] if spans else []
    # Without a rule, a model's text could pass for one more fact.
    rule = [{"type": "divider"}] if facts and post.text.strip() else []
    return [*_headers(post.title), *facts, *rule]


def _headers(title: str) -> list[Json]:
    """Draw a card's title. Markdown headings are only drawn bold, so no text can pass for one."""
    return [{"type": "header", "text": plain(line)} for line in textwrap.wrap(title, 150)]


def _doing(doing: tuple[str, ...]) -> list[Json]:
    cards = []
    for number, text in enumerate(filter(str.strip, doing)):
        title, *rest = textwrap.wrap(text, 250)
        card: Json = {"type": "task_card", "task_id": str(number), "title": title, "status": "in_progress"}
        cards.append(card | ({"details": rich_text(section([span(" ".join(rest))]))} if rest else {}))
    if len(cards) > 1:
        return [{"type": "plan", "title": f"Doing {len(cards)} things at once", "tasks": cards}]
    return cards


def _small_print(post: Post) -> list[Json]:
    elements = [_mrkdwn(_pings(post))] if post.notify else []
    elements += [plain(post.status)] if post.status.strip() else []
    elements += [_mrkdwn(link_tag(post.link, "Details"))] if post.link else []
    return [{"type": "context", "elements": elements}] if elements else []


def _pings(post: Post) -> str:
    return " ".join(f"<@{escape(person.id)}>" for person in post.notify)


def _buttons(key: str, post: Post) -> list[Json]:
    labels: dict[str, str] = {name: post.label(name) for name in post.buttons}
    if len(post.calls) > 1:
        labels["pick"] = "Pick"
    elif post.editable:
        labels[f"edit:{post.editable[0].number}"] = "Edit"
    for number, fold in enumerate(post.folds):
        title = fold.title.strip() or "Details"
        labels[f"fold:{number}"] = title if len(title) <= 75 else f"{title[:74]}…"
    buttons: list[Json] = [
        {"type": "button", "action_id": name, "text": plain(label), "value": key}
        | _BUTTON_STYLES.get(name, {})
        for name, label in labels.items()
    ]
    if len(post.calls) > 1 and post.editable:
        options = [option(f"{it.number}. {it.label}", f"{it.number} {key}") for it in post.editable]
        buttons.append(
            {"type": "static_select", "action_id": "edit", "placeholder": plain("Edit"), "options": options}
        )
    return [{"type": "actions", "elements": buttons}] if buttons else []


def _view_blocks(text: str) -> list[Json]:
    blocks = [block for piece in _pieces(text) for block in to_blocks(piece, one_block=True)]
    shown = blocks[:90]
    while len(json.dumps(shown)) > MOST_VIEW_BYTES:
        shown.pop()
    return blocks if shown == blocks else [*shown, note("There is more than Slack can show here.")]


def modal(title: str, blocks: list[Json]) -> Json:
    return {"type": "modal", "title": plain(title), "close": plain("Close"), "blocks": blocks}


def note(text: str) -> Json:
    return {"type": "context", "elements": [plain(text)]}


def option(text: str, value: str) -> Json:
    return {"text": plain(text), "value": value}


def plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _mrkdwn(text: str) -> Json:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")
