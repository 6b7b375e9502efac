"""Proposals, questions and unconfirmed effects. Pure."""

import json
from dataclasses import replace

from adapters.markdown import fenced
from adapters.posts import File, Fold, Post
from bot.core.words import one_line, unmasked
from bot.delivery.view.reply import LONGEST_FOLD
from gate.decisions import outcome
from gate.roles import Roles
from storage import steps as s
from storage.record import CardHistory, Use
from storage.tasks import Task

LONGEST_INLINE = 600


def card_post(task: Task, card: CardHistory, use: Use, roles: Roles, *, in_chat: bool) -> Post:
    """The post that shows a card. It suggests a typed reply only in chat, where one works as a control."""
    match card.step:
        case s.Proposed() as step:
            post = _proposal(task, card, step, use, roles)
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
                use,
            )
    if not card.closed_by:
        return replace(post, notify=(task.requester,), state=card.state)
    return replace(post, status=_how_it_closed(card, in_chat), buttons=())


def _how_it_closed(card: CardHistory, in_chat: bool) -> str:
    if not (isinstance(decision := card.closed_by, s.Decided) and decision.reason):
        return one_line(outcome(card), 400)
    # Every other way to give a reason has a box to tick.
    hint = " · To keep that reason, reply “remember this”" if in_chat and decision.route == "word" else ""
    return one_line(f"{outcome(card)} “{decision.reason}”", 400 - len(hint)) + hint


def waits_for(task: Task, card: CardHistory, roles: Roles) -> str:
    if isinstance(card.step, s.Asked) and card.step.team:
        return "anyone here"
    return roles.deciders(task, card)


def _proposal(task: Task, card: CardHistory, step: s.Proposed, use: Use, roles: Roles) -> Post:
    facts = [("Target", step.preview.target), *step.preview.facts[:3]]
    if reason := use.reply.text.strip():
        facts.insert(0, ("Reason", reason))
    status = f"Waiting for approval from {roles.deciders(task, card)}"
    if card.decisions:
        status = f"Approved by {card.decisions[-1].by.name} · Waiting for a second person"
    elif step.approvals_needed > 1:
        status += " · Needs two people"
    changed = "Changed since you saw it: " if card is not use.cards[0] else "Proposal: "
    post = Post(
        "card",
        changed + _plain(use.call.label, 120),
        facts=tuple((label, _plain(value, 500)) for label, value in facts),
        status=one_line(status, 400),
        buttons=("approve", "reject"),
    )
    return _with_details(post, use, step.preview.diff)


def _with_details(post: Post, use: Use, diff: str = "") -> Post:
    """Add the call's diff and arguments to a card. They are shown, folded or attached, and never cut."""
    arguments = json.dumps(use.call.arguments, indent=2, ensure_ascii=False) if use.call.arguments else ""
    for title, language, text in (("Changes", "diff", diff), ("Arguments", "json", arguments)):
        block = fenced(text := unmasked(text), language)
        if text and len(block) <= LONGEST_INLINE:
            post = replace(post, text=f"{post.text}\n\n{block}".strip())
        elif text and len(block) <= LONGEST_FOLD:
            post = replace(post, folds=(*post.folds, Fold(title, block)))
        elif text:
            file = File(f"{title.lower()}.{language}", text=text)
            note = f"{post.text}\n\n_The {title.lower()} are in {file.name}._".strip()
            post = replace(post, text=note, files=(*post.files, file))
    return post


def _plain(text: str, most: int) -> str:
    return one_line(unmasked(text), most)
