"""A post as the content of one or more `m.room.message` events."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from html import escape
from urllib.parse import quote

from adapters.markdown import split
from adapters.matrix.markup import to_html
from adapters.matrix.parsing import STAMP
from adapters.posts import BUTTON_EMOJI, Post
from storage.chat import Control, Json

PAGE_BYTES = 42_000
"""An event may be 65,536 bytes. Encryption adds a third, and an edit and the envelope need the rest."""
FALLBACK_CHARACTERS = 120
HEADING_COLOUR = "#c2620a"
QUIET_COLOUR = "#7d8590"


@dataclass(frozen=True, slots=True)
class _Part:
    """Something small enough for a page, as plain text and as HTML."""

    plain: str
    html: str

    @property
    def size(self) -> int:
        # As nio encrypts it, with everything outside ASCII escaped.
        return len(json.dumps([_without_room_ping(self.plain), self.html]))


def render(key: str, post: Post) -> list[Json]:
    pages: list[list[_Part]] = [[]]
    room = PAGE_BYTES
    for part in _parts(post):
        if part.size > room and pages[-1]:
            pages.append([])
            room = PAGE_BYTES
        pages[-1].append(part)
        room -= part.size
    return [_content(key, post, parts, last=parts is pages[-1]) for parts in pages]


def as_edit(content: Json, message: str) -> Json:
    """Wrap content as an edit that pings nobody, with a fallback so short that a full page fits."""
    body = content["body"]
    return {
        "msgtype": content["msgtype"],
        "body": f"* {body[:FALLBACK_CHARACTERS]}{'…' * (len(body) > FALLBACK_CHARACTERS)}",
        "m.mentions": {},
        "m.new_content": content,
        "m.relates_to": {"rel_type": "m.replace", "event_id": message},
        STAMP: content[STAMP],
    }


def quiet_unless_addressed(content: Json) -> Json:
    """Make a text that mentions nobody a notice, since in a DM every new text notifies."""
    loud = content["msgtype"] == "m.text" and not content["m.mentions"]
    return content | {"msgtype": "m.notice"} if loud else content


def _content(key: str, post: Post, parts: list[_Part], *, last: bool) -> Json:
    # A notice never notifies, whoever it mentions.
    quiet = post.kind == "progress" or (post.kind == "notice" and not post.notify)
    pinged = [person.id for person in post.notify] if last else []
    body = _without_room_ping("\n\n".join(part.plain for part in parts))
    return {
        "msgtype": "m.notice" if quiet else "m.text",
        "body": _encodable(body) or "…",
        "format": "org.matrix.custom.html",
        "formatted_body": _encodable("".join(part.html for part in parts)) or "…",
        "m.mentions": {"user_ids": pinged} if pinged else {},
        STAMP: {"key": key, "buttons": list(post.buttons) if last else [], "code": post.code(last=last)},
    }


def _without_room_ping(plain: str) -> str:
    """Break up "@room", which servers from before `m.mentions` look for in the plain text."""
    return plain.replace("@room", "@\N{WORD JOINER}room")


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _parts(post: Post) -> Iterator[_Part]:
    if post.title:
        # Markdown cannot colour.
        yield _Part(post.title, f"<h4>{_coloured(HEADING_COLOUR, escape(post.title))}</h4>")
    yield from _lines([_Part(f"{k}: {v}", f"<b>{escape(k)}:</b> {escape(v)}") for k, v in post.facts])
    yield from _markdown(post.text, lambda text: _Part(text, _drawn(text)))
    yield from _lines([_Part(f"⏳ {line}", f"⏳ <i>{escape(line)}</i>") for line in post.doing])
    for fold in post.folds:
        yield from _markdown(fold.text or "…", partial(_fold, fold.title))
    yield from _lines(list(_small_print(post)))


@lru_cache(maxsize=32)
def _drawn(text: str) -> str:
    """Draw Markdown as HTML. It is cached, so that a repaint draws only the piece that changed."""
    # Text that draws as nothing, such as a lone link definition, is shown as written.
    return to_html(text) or f"<p>{escape(text)}</p>"


def _markdown(text: str, draw: Callable[[str], _Part]) -> list[_Part]:
    if not text.strip():
        return []
    return list(map(draw, split(text, lambda piece: draw(piece).size <= PAGE_BYTES, _likely_fits)))


def _likely_fits(piece: str) -> bool:
    """Guess whether it fits a page, which holds it twice, with half a pair of tags for each mark."""
    return 2 * len(json.dumps(piece)) + 7 * sum(map(piece.count, '\n*`|[<>&"')) <= PAGE_BYTES


def _fold(title: str, text: str) -> _Part:
    summary = f"<summary><b>{escape(title)}</b></summary>"
    return _Part(f"{title}:\n{text}", f"<details>{summary}{_drawn(text)}</details>")


def _lines(lines: list[_Part]) -> list[_Part]:
    """One paragraph, or several if that is too large for a page."""
    html = "<br>".join(line.html for line in lines)
    whole = _Part("\n".join(line.plain for line in lines), f"<p>{html}</p>")
    if whole.size <= PAGE_BYTES or len(lines) == 1:
        return [whole] if lines else []
    return _lines(lines[: len(lines) // 2]) + _lines(lines[len(lines) // 2 :])


def _small_print(post: Post) -> Iterator[_Part]:
    names = [person.name for person in post.notify]
    links = ((quote(person.id, safe="@:"), escape(person.name)) for person in post.notify)
    pills = [f'<a href="https://matrix.to/#/{id}">{name}</a>' for id, name in links]
    if post.status:
        names.append(post.status)
        pills.append(_coloured(QUIET_COLOUR, escape(post.status)))
    if post.link:
        names.append(f"Details: {post.link}")
        pills.append(f'<a href="{escape(post.link)}">Details</a>')
    if names:
        yield _Part(" · ".join(names), " · ".join(pills))
    if post.buttons:
        lead = "React or reply: " if BUTTON_EMOJI.keys() & set(post.buttons) else "Reply: "
        plain = " · ".join(_hint(control, "“{}”") for control in post.buttons)
        html = " · ".join(_hint(control, "<b>{}</b>") for control in post.buttons)
        yield _Part(lead + plain, _coloured(QUIET_COLOUR, lead + html))


def _hint(control: Control, word: str) -> str:
    reason = " (a reason can follow)" if control == "reject" else ""
    return f"{BUTTON_EMOJI.get(control, '')} {word.format(control)}{reason}".strip()


def _coloured(colour: str, html: str) -> str:
    """Colour HTML with both `font` and `span`, since some clients know only one of them."""
    return f'<span data-mx-color="{colour}"><font color="{colour}">{html}</font></span>'
