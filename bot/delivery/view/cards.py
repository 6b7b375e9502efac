"""Proposals, questions and unconfirmed effects. Pure."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from adapters.markdown import fenced, literal
from adapters.posts import File, Fold, Post, ShownCall
from bot.core import edits
from bot.core.words import counted, one_line, unmasked
from bot.delivery.view.reply import LONGEST_FOLD
from gate.decisions import offers_allowing, outcome
from gate.roles import Roles
from storage import steps as s
from storage.cards import CardHistory, Proposal
from storage.chat import Json
from storage.record import Use
from storage.tasks import Task

LONGEST_INLINE = 600
MOST_FIELDS = 30


def card_post(task: Task, card: CardHistory, use: Use, roles: Roles, *, in_chat: bool) -> Post:
    """The post that shows a card. It suggests a typed reply only in chat, where one works as a control."""
    match card.step:
        case s.Proposed():
            post = _proposal(task, card, use, roles, in_chat)
        case s.Asked(question=question, team=team):
            hint = "Anyone can answer; the first reply counts" if team else "Reply to answer"
            post = Post("card", "Question", text=question, status=f"Asked a question · {hint}")
        case s.Unconfirmed(why=why):
            hint = "reply “happened” or “did not happen”" if in_chat else "confirm whether it did"
            post = _with_details(
                Post(
                    "card",
                    f"Did this happen? {_plain(use.call.label, 120)}",
                    facts=(("Why I ask", _plain(f"{why} I will not run it again blindly.", 500)),),
                    status=f"Unconfirmed effect · Check, then {hint}",
                    buttons=("happened", "did not happen"),
                ),
                use.call.arguments,
            )
    if not card.closed_by:
        return replace(post, notify=(task.requester,), state=card.state)
    if isinstance(card.closed_by, s.Decided) and card.closed_by.edit:
        return Post("card", post.title, status=one_line(f"{outcome(card)} The new card is below.", 400))
    return replace(post, status=_how_it_closed(card, in_chat), buttons=())


def _how_it_closed(card: CardHistory, in_chat: bool) -> str:
    if isinstance(decision := card.closed_by, s.Decided) and decision.verdict == "allow":
        return one_line(f"{outcome(card)} They also allowed its tool for this task.", 400)
    if not (isinstance(decision, s.Decided) and decision.reason):
        return one_line(outcome(card), 400)
    # Every other way to give a reason has a box to tick.
    hint = " · To keep that reason, reply “remember this”" if in_chat and decision.route == "word" else ""
    return one_line(f"{outcome(card)} “{decision.reason}”", 400 - len(hint)) + hint


def waits_for(task: Task, card: CardHistory, roles: Roles) -> str:
    if isinstance(card.step, s.Asked) and card.step.team:
        return "anyone here"
    return roles.deciders(task, card)


def allowance_post(card: CardHistory, *, in_chat: bool) -> Post:
    """The notice that a tool runs unasked for the rest of the task, or did."""
    tool, by = literal(card.kept[0].call.tool), literal(card.approvals[-1].by.name)
    if card.revoked:
        status = one_line(f"Taken back by {card.revoked.by.name} · It asks again", 400)
        return Post("notice", text=f"{by} had allowed **{tool}** for this task.", status=status)
    text = f"{by} has allowed **{tool}** to run unasked for the rest of this task."
    return Post("notice", text=text, status="Reply “revoke” to take that back" * in_chat, buttons=("revoke",))


def _proposal(task: Task, card: CardHistory, use: Use, roles: Roles, in_chat: bool) -> Post:
    first, count = card.proposals[0], len(card.kept)
    facts = [("Reason", reason)] if (reason := use.reply.text.strip()) else []
    if len(card.proposals) == 1:
        facts += [("Target", first.step.preview.target), *first.step.preview.facts[:3]]
        post = _with_details(Post("card"), first.call.arguments, first.step.preview.diff)
        title = _plain(first.call.label, 120)
    else:
        shared = [fact for fact in _facts(first) if all(fact in _facts(each) for each in card.proposals)]
        post, facts = _batch(card, shared), facts + shared
        labels = ", ".join(dict.fromkeys(each.call.tool for each in card.kept))
        title = _plain(f"{counted(count, 'call')} of {labels}", 120)
    if any(each.step.edited for each in card.proposals):
        title = f"Edited proposal: {title}"
    else:
        title = f"{'Proposal' if card is use.cards[0] else 'Changed since you saw it'}: {title}"
    post = replace(post, title=title, facts=tuple((label, _plain(value, 500)) for label, value in facts))
    if card.closed_by:
        return post
    return replace(
        post,
        status=one_line(" · ".join(_waiting(task, card, roles, in_chat)), 450),
        buttons=("approve", "reject", "allow") if offers_allowing(card) else ("approve", "reject"),
        calls=tuple(map(_shown_call, card.kept)),
    )


def _shown_call(proposal: Proposal) -> ShownCall:
    return ShownCall(proposal.step.number, _plain(proposal.call.label, 70), edits.fields(proposal))


def _waiting(task: Task, card: CardHistory, roles: Roles, in_chat: bool) -> Iterator[str]:
    """The small print of a card that waits for approval."""
    step = card.proposals[0].step
    if card.editing:
        yield f"Edited by {card.editing.by.name} · A new card follows once the tool has checked that"
        return
    if card.approvals:
        yield f"Approved by {card.approvals[-1].by.name} · Waiting for a second person"
    else:
        yield f"Waiting for approval from {roles.deciders(task, card)}"
        yield from ["Needs two people"] * (step.approvals_needed > 1)
    if step.expires_at:
        at = datetime.fromtimestamp(step.expires_at / 1000, UTC)
        yield f"Expires at {at:%H:%M} UTC on {at.day} {at:%b}"
    if in_chat and len(card.proposals) > 1:
        yield what_to_type(card)
    elif in_chat and card.proposals[0].call.arguments:
        yield "To change it, reply “edit NAME=VALUE”"


def what_to_type(card: CardHistory) -> str:
    """The replies that decide on a card, as one sentence."""
    if not card.proposals:
        return "Reply “happened” or “did not happen”"
    words = ["approve", "reject", "edit NAME=VALUE"]
    if len(card.kept) > 1:
        last = card.kept[-1].step.number
        words = [
            "approve all",
            "reject all",
            f"approve only {last}",
            f"drop {last}",
            f"edit {last} NAME=VALUE",
        ]
    *others, final = (f"“{word}”" for word in words + ["allow for this task"] * offers_allowing(card))
    return f"Reply {', '.join(others)} or {final}"


def _facts(proposal: Proposal) -> list[tuple[str, str]]:
    return [("Target", proposal.step.preview.target), *proposal.step.preview.facts[:3]]


def _batch(card: CardHistory, shared: list[tuple[str, str]]) -> Post:
    """Each call under its number. The platform pages a long text, and puts the buttons after all of it."""
    parts, files = [], []
    for each in card.proposals:
        heading = f"{each.step.number}. {literal(_plain(each.call.label, 120))}"
        if dropped := card.dropped.get(each.call.id):
            parts.append(f"~~{heading}~~ Dropped by {literal(dropped.by.name)}")
            continue
        own = [
            f"_{literal(f'{label}: {_plain(value, 500)}')}_"
            for label, value in _facts(each)
            if (label, value) not in shared
        ]
        lines, whole = _fields(each.call.arguments, LONGEST_FOLD, in_a_row=True)
        parts += [f"**{heading}**{' (edited)' if each.step.edited else ''}", *own, *lines]
        raw = "" if whole else _raw(each.call.arguments)
        for name, text in (("changes", unmasked(each.step.preview.diff)), ("arguments", raw)):
            language = "diff" if name == "changes" else "json"
            if len(text) > LONGEST_FOLD:
                files.append(File(f"{name}-{each.step.number}.{language}", text=text))
                parts.append(f"_The {name} are in {files[-1].name}._")
            elif text:
                parts.append(fenced(text, language))
    raw = fenced(_raw({str(each.step.number): each.call.arguments for each in card.kept}, None), "json")
    folds = (Fold("Arguments", raw),) if len(raw) <= LONGEST_FOLD else ()
    return Post("card", text="\n\n".join(parts), folds=folds, files=tuple(files))


def _with_details(post: Post, arguments: Json, diff: str = "") -> Post:
    """Add a call's arguments and diff to a card. They are shown, folded or attached, and never cut."""
    post = replace(post, text="\n\n".join(_fields(arguments, LONGEST_INLINE)[0]))
    for title, language, text in (
        ("Changes", "diff", unmasked(diff)),
        ("Arguments", "json", _raw(arguments)),
    ):
        block = fenced(text, language)
        if text and language == "diff" and len(block) <= LONGEST_INLINE:
            post = replace(post, text=f"{post.text}\n\n{block}".strip())
        elif text and len(block) <= LONGEST_FOLD:
            post = replace(post, folds=(*post.folds, Fold(title, block)))
        elif text:
            file = File(f"{title.lower()}.{language}", text=text)
            note = f"{post.text}\n\n_The {title.lower()} are in {file.name}._".strip()
            post = replace(post, text=note, files=(*post.files, file))
    return post


def _fields(arguments: Json, room: int, *, in_a_row: bool = False) -> tuple[list[str], bool]:
    """Arguments as labelled values, in blocks of Markdown, and whether there was room for all of them."""
    lines, blocks, whole = [], [], True
    for name, value in list(arguments.items())[:MOST_FIELDS]:
        label, text = f"{literal(_plain(name, 70)) or '–'}:", unmasked(edits.as_text(value))
        label = label if in_a_row else f"**{label}**"
        if len(text) > room or len(name) > 70:
            lines.append(f"{label} _{len(text):,} characters_")
            whole = False
        elif "\n" in text or "`" in text or not text.strip():
            blocks.append(f"{label}\n\n{fenced(text)}" if text else f"{label} _empty_")
        else:  # As code, so that no address becomes a link and no space is lost.
            lines.append(f"{label} `{text if text == text.strip() else f' {text} '}`")
        room -= len(text) * (len(text) <= room)
    short = " · ".join(lines) if in_a_row else "\n".join(f"- {line}" for line in lines)
    return [*filter(None, [short]), *blocks], whole and len(arguments) <= MOST_FIELDS


def _raw(arguments: Json, indent: int | None = 2) -> str:
    return unmasked(json.dumps(arguments, indent=indent, ensure_ascii=False)) if arguments else ""


def _plain(text: str, most: int) -> str:
    return one_line(unmasked(text), most)
