"""A post as Mattermost messages: its text is the message, and everything else is an attachment."""

from urllib.parse import quote

from adapters.markdown import split
from adapters.mattermost.defusing import defuse, label, longest
from adapters.mattermost.escaping import plain
from adapters.posts import BUTTON_EMOJI, Fold, Post
from storage.chat import Control, Json

CODE = "threadwork_code"
KEY = "threadwork_key"
CONTROLS = "threadwork_controls"
"""The controls that a reaction on this message stands for."""

_FOOTER = 300
_MENTION = len("@ \n\n") + 64
_STYLES = {"approve": "success", "reject": "danger"}
_COLOURS = {"approval": "warning", "unconfirmed": "warning", "failed": "danger"}
# A reaction that comes after the buttons have gone still deserves an answer.
_LATE: dict[str, list[Control]] = {"card": ["approve", "reject", "stop"]}


def render(key: str, post: Post, *, buttons: bool, most: int) -> list[Json]:
    """Draw a post's pages. The writer adds the usernames to notify, and each button's seal."""
    room = max(most - _MENTION * len(post.notify), most // 4)
    cut = split(post.text, lambda piece: longest(piece) <= room, lambda piece: len(piece) <= room)
    pieces = list(map(defuse, cut))
    is_card = bool(post.title or post.facts)
    pages = []
    for number, piece in enumerate(pieces):
        first, last = number == 0, number == len(pieces) - 1
        attachments = [(_heading(post) if first else {}) | {"text": piece}] if is_card else []
        props: Json = {KEY: key, CODE: post.code(last=last)}
        if last:
            attachments = _finish(attachments, post, buttons)
            props[CONTROLS] = sorted({*post.buttons, *_LATE.get(post.kind, ["stop"])})
            if post.folds and not buttons and post.kind != "card":
                # Clients open this from an info icon on the message.
                props["card"] = "\n\n".join(map(unfolded, post.folds))
        if colour := _COLOURS.get(post.state or ""):
            attachments = [attachment | {"color": colour} for attachment in attachments]
        notify = [person.id for person in post.notify] if first else []
        message = "" if is_card else piece
        if not (message or attachments or notify):
            message = plain(", ".join(file.name for file in post.files)[:500]) or "…"
        # With `attachments` present, even empty, the server fetches no preview of a link.
        props |= {"attachments": attachments, "remove_link_preview": "true", "from_bot": "true"}
        page = {"message": message, "props": props, "notify": notify}
        pages.append(page | {"silent": True} if post.passing else page)
    return pages


def unfolded(fold: Fold) -> str:
    return defuse(f"**{plain(fold.title) or 'Details'}**\n\n{fold.text}")


def _heading(post: Post) -> Json:
    fields = [{"title": plain(name), "value": plain(it), "short": len(it) <= 40} for name, it in post.facts]
    return {"title": plain(post.title), "fallback": label(post.title), "fields": fields}


def _finish(attachments: list[Json], post: Post, buttons: bool) -> list[Json]:
    """Add what follows the text. Each part stands alone, so that an open code fence hides nothing."""
    if post.kind == "card" and not buttons:
        # What is approved must be in sight. Clients put the rest of a tall attachment behind "Show more".
        attachments = [*attachments, *({"text": unfolded(fold)} for fold in post.folds)]
    lines = [f"⏳ {plain(line)}" for line in post.doing]
    footer = " · ".join(filter(None, [label(post.status), _hint(post, buttons)]))
    if post.link or len(footer) > _FOOTER:
        # A footer is cut short, and cannot hold a link.
        link = post.link and f"[Details]({quote(post.link, safe=':/?#&=%[]')})"
        lines.append(" · ".join(filter(None, [plain(post.status), link])))
        footer = _hint(post, buttons)
    if lines:
        attachments = [*attachments, {"text": "\n".join(lines)}]
    end = {"footer": footer, "actions": _actions(post) if buttons else []}
    if end := {name: value for name, value in end.items() if value}:
        attachments = [*attachments[:-1], (attachments[-1] if attachments else {}) | end]
    return attachments


def _hint(post: Post, buttons: bool) -> str:
    """Say how to act without buttons. Cards always do, as nothing tells us when buttons fail."""
    if not post.buttons or (buttons and post.kind != "card"):
        return ""
    words = " or ".join(f"“{control}”" for control in post.buttons)
    reason = " A reason can follow “reject”." if "reject" in post.buttons else ""
    emoji = " or ".join(BUTTON_EMOJI[control] for control in post.buttons if control in BUTTON_EMOJI)
    if buttons:
        return f"You can also reply {words}."
    return f"React {emoji}, or reply {words}.{reason}" if emoji else f"Reply {words}."


def _actions(post: Post) -> list[Json]:
    names: dict[str, str] = {each: post.label(each) for each in post.buttons}
    if len(post.calls) > 1:
        names["pick"] = "Pick"
    elif post.editable:
        names[f"edit{post.editable[0].number}"] = "Edit"
    names |= {f"fold{number}": label(fold.title)[:60] or "Details" for number, fold in enumerate(post.folds)}
    actions = [
        _action(action, name) | {"type": "button", "style": _STYLES.get(action, "default")}
        for action, name in names.items()
    ]
    if len(post.calls) > 1 and post.editable:
        options = [
            {"text": f"{it.number}. {label(it.label)}", "value": str(it.number)} for it in post.editable
        ]
        actions.append(_action("edit", "Edit") | {"type": "select", "options": options})
    return actions


def _action(action: str, name: str) -> Json:
    # Some servers cannot route a click on an id with anything but letters and digits.
    return {"id": action.replace(" ", ""), "name": name, "integration": {"context": {"action": action}}}
