"""Finding one person in a step or a post, and taking them out of it. Pure."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace

from adapters.markdown import literal
from adapters.posts import Post, ShownCall
from bot.app.upkeep.deleting import GONE
from gate.decisions import WITH_A_REASON
from storage import steps as s
from storage.chat import Person
from storage.free_text import in_values, rewritten
from storage.parts import Line

SHORTEST = 12
"""A shorter line, such as "thanks", is as likely to be someone else's."""
SOMEONE = "Someone"
_QUOTE = re.compile(r'(?m)^\{"from": .*\}$')
"""A message as a tool quotes it."""


def lines_of(text: str) -> set[str]:
    """A text's lines, in each form in which the bot repeats them."""
    lines = {" ".join(line.split()) for line in (text, *text.splitlines(), re.sub(r"^@\S+", "", text))}
    return {
        form
        for line in lines
        if len(line) >= SHORTEST
        for form in (line, literal(line), json.dumps(line, ensure_ascii=False)[1:-1])
    }


class Words:
    """Lines to take out of a text, in a time that does not grow with their number."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._lines: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)
        self.add(lines)

    def add(self, lines: Iterable[str]) -> None:
        for line in lines:
            self._lines.add(line)
            self._lengths[line[:SHORTEST]].add(len(line))

    def out_of(self, text: str) -> str:
        kept, end = [], 0
        for at in range(len(text) - SHORTEST + 1 if self._lines else 0):
            lengths = self._lengths.get(text[at : at + SHORTEST]) if at >= end else None
            if lengths and (fitting := [n for n in lengths if text[at : at + n] in self._lines]):
                kept += [text[end:at], GONE]
                end = at + max(fitting)
        return "".join([*kept, text[end:]])


@dataclass(frozen=True, slots=True)
class Them:
    """The person who is being deleted."""

    accounts: Set[str]
    names: set[str]

    def are(self, person: Person | None) -> bool:
        return person is not None and person.account in self.accounts

    def unnamed(self, person: Person) -> Person:
        return replace(person, id="deleted", name=SOMEONE) if self.are(person) else person

    def named_in(self, step: s.Step) -> set[str]:
        found = set()

        def note(person: Person) -> Person:
            found.update([person.name] if self.are(person) else [])
            return person

        rewritten(step, lambda same: same, note)
        return found

    def said_in(self, step: s.Step) -> list[str]:
        return [text for _, text in self._spoken_in(step)]

    def messages_in(self, step: s.Step) -> list[str]:
        return [id for id, _ in self._spoken_in(step)]

    def _spoken_in(self, step: s.Step) -> Iterator[tuple[str, str]]:
        """The id and text of each message that this step itself attributes to them."""
        match step:
            case s.Said() if self.are(step.author):
                yield step.message, step.text
            case s.Decided() if self.are(step.by):
                yield step.message, step.reason
            case s.Gathered():
                yield from (
                    (line.message, line.text)
                    for line in (*step.earlier, *step.heard)
                    if self.are(line.author)
                )
            case s.Finished():
                yield from filter(None, map(self._quoted, _QUOTE.findall(step.text)))

    def _quoted(self, line: str) -> tuple[str, str] | None:
        try:
            quote = json.loads(line)
        except (ValueError, RecursionError):
            return None
        theirs = isinstance(quote["from"], str) and quote["from"] in self.names
        return (str(quote.get("id", "")), str(quote.get("text"))) if theirs else None

    def out_of_steps(self, steps: Iterable[s.Step], words: Words) -> Iterator[s.Step]:
        """A task's steps without them. To `words` from elsewhere, it adds their own as they arrive."""
        calls_of_cards, decided = dict[int, set[str]](), set[str]()
        for step in steps:
            for text in self.said_in(step):
                words.add(lines_of(text))
            if isinstance(step, s.Proposed | s.Unconfirmed):
                card = step.joins if isinstance(step, s.Proposed) and step.joins else step.seq
                calls_of_cards.setdefault(card, set()).add(step.call)
            elif isinstance(step, s.Decided) and self.are(step.by):
                whole_card = step.verdict in WITH_A_REASON
                decided.update(calls_of_cards.get(step.card, ()) if whole_card else step.dropped)
            elif isinstance(step, s.Finished) and step.call in decided:
                step = replace(step, text=self._unsigned(step.text))  # The bot's word on who decided.
            yield self._out_of(step, words)

    def _out_of(self, step: s.Step, words: Words) -> s.Step:
        """The step without this person. What anyone else wrote themselves is untouched."""
        match step:
            case s.Said() if self.are(step.author):
                return replace(step, author=self.unnamed(step.author), text=GONE, attachments=())
            case s.Decided() if self.are(step.by):
                edit = rewritten(step.edit, words.out_of)
                return replace(step, by=self.unnamed(step.by), reason="", edit=edit)
            case s.Said() if step.author.standing != "bot":
                return step
            case s.Decided():  # An edit repeats the arguments that it left alone.
                return replace(step, edit=rewritten(step.edit, words.out_of))
            case s.Gathered():
                earlier = tuple(self._out_of_line(line, words) for line in step.earlier)
                heard = tuple(self._out_of_line(line, words) for line in step.heard)
                return replace(step, earlier=earlier, heard=heard)
            case s.Finished():
                text = _QUOTE.sub(lambda line: line[0] if self._quoted(line[0]) is None else GONE, step.text)
                step = replace(step, text=text)
        return rewritten(step, words.out_of, self.unnamed)

    def _out_of_line(self, line: Line, words: Words) -> Line:
        if self.are(line.author):
            return replace(line, author=self.unnamed(line.author), text=GONE)
        return replace(line, text=words.out_of(line.text)) if line.author.standing == "bot" else line

    def _unsigned(self, text: str) -> str:
        for name in self.names:
            text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", SOMEONE, text)
        return text

    def out_of_post(self, post: Post, words: Words) -> Post:
        change = words.out_of
        return replace(
            post,
            **{name: in_values(getattr(post, name), change) for name in ("title", "facts", "text", "doing")},
            status=change(post.status),
            folds=tuple(replace(fold, text=change(fold.text)) for fold in post.folds),
            files=tuple(replace(file, text=change(file.text)) for file in post.files),
            calls=tuple(_out_of_call(call, words) for call in post.calls),
            notify=tuple(map(self.unnamed, post.notify)),
        )


def _out_of_call(call: ShownCall, words: Words) -> ShownCall:
    fields = tuple(replace(field, value=words.out_of(field.value)) for field in call.fields)
    return replace(call, label=words.out_of(call.label), fields=fields)
