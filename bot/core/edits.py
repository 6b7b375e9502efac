"""A proposed call's arguments as a person edits them: as fields of text, checked against the schema. Pure."""

import json
from collections.abc import Mapping
from dataclasses import replace

from adapters.posts import Field
from bot.core.refusals import suggestion
from bot.core.words import one_line
from gate.decisions import Request, meant
from skills.arguments import converted
from storage import codec
from storage.cards import CardHistory, Proposal
from storage.chat import Json

LONGEST_FIELD, MOST_FIELDS = 3000, 30
"""What the forms of Slack and Mattermost take. Other arguments stay as they are, or are edited by typing."""


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fields(proposal: Proposal) -> tuple[Field, ...]:
    """The form for a call, made from its tool's schema."""
    schema, arguments, made = _schema(proposal), proposal.call.arguments, []
    for name in _names(proposal):
        about = it if isinstance(it := schema.get("properties", {}).get(name), dict) else {}
        value = "" if arguments.get(name) is None else as_text(arguments[name])
        hint = one_line(str(about.get("description", "")), 150)
        required = bool(value.strip()) and name in schema.get("required", ())
        if len(value) <= LONGEST_FIELD and 0 < len(name.strip()) <= 64:
            made.append(Field(name, value, required, hint, _choices(about, value)))
    return tuple(made[:MOST_FIELDS])


def _choices(about: Json, value: str) -> tuple[str, ...]:
    """The values that an argument can have, if they fit a menu."""
    values = (True, False) if about.get("type") == "boolean" else about.get("enum") or ()
    choices = tuple(dict.fromkeys(map(as_text, values)))
    fit = len(choices) <= 100 and all(0 < len(choice) <= 75 for choice in choices)
    return choices if fit and value in ("", *choices) else ()


def checked(request: Request, card: CardHistory | None, texts: Mapping[str, str] | None) -> Request:
    """The request with the arguments that `texts` spell, if it has none, and with what is wrong with them."""
    if not (card and (proposal := meant(card, request.call))):
        return request
    arguments = request.arguments if texts is None else _changed(proposal, texts)
    if arguments is None:
        return request
    return replace(request, arguments=arguments, misfit=_misfit(proposal, arguments))


def _changed(proposal: Proposal, texts: Mapping[str, str]) -> Json:
    """An empty text leaves its argument out. One that reads as it did leaves the value untouched."""
    arguments, shown = dict(proposal.call.arguments), {field.name: field.value for field in fields(proposal)}
    for name, text in texts.items():
        if name in shown and _evened(text) == _evened(shown[name]):
            continue
        if text or name not in arguments:
            arguments |= converted({name: text.replace("\r\n", "\n")}, _schema(proposal))
        else:
            del arguments[name]
    return arguments


def _evened(text: str) -> str:
    """Forms change line ends, and trim."""
    return text.replace("\r\n", "\n").strip()


def _misfit(proposal: Proposal, arguments: Json) -> str:
    from skills.schemas import complaint  # It is slow to import.

    known = _names(proposal)
    if unknown := [name for name in arguments if name not in known]:
        return f"It has no argument {unknown[0][:100]}; {suggestion(unknown[0][:100], known)}"
    if flaw := codec.flaw_in(arguments):
        return f"An argument {flaw}."
    return complaint(_schema(proposal), arguments) or ""


def _names(proposal: Proposal) -> list[str]:
    return list(dict.fromkeys([*_schema(proposal).get("properties", ()), *proposal.call.arguments]))


def _schema(proposal: Proposal) -> Json:
    """The tool's schema. A card from release 0.2.0 has none, and there what was not text stays JSON."""
    other = {"type": ["boolean", "number", "array", "object", "null"]}
    guess = {name: {} if isinstance(it, str) else other for name, it in proposal.call.arguments.items()}
    return proposal.step.schema or {"properties": guess}
