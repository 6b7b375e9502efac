"""The next request that brings what is sent closer to what is wanted. Pure."""

import hashlib
import json
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from adapters.interface import Action, Writer
from adapters.posts import BUTTON_EMOJI
from bot.delivery.sending.budget import Urgency
from bot.delivery.view.wanted import Wanted
from storage.chat import Json
from storage.outbox import OutboxEntry


@dataclass(slots=True)
class Page:
    message: str
    mark: str
    digest: str = ""


@dataclass(slots=True)
class Sent:
    pages: list[Page] = field(default_factory=list)
    posted: int = 0
    """How many pages ever were, so that no mark is used twice."""
    files: int = 0
    reactions: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each emoji: the message it is on, and what takes it off, which is empty until its receipt comes."""
    diverted: bool = False
    """Its room refused it, so it goes to the requester's DM."""
    stale: list[str] = field(default_factory=list)
    """Progress messages that an answer has passed by, and that are still to be deleted."""


SENT = TypeAdapter(Sent)
STALE = -1
"""In place of a page's number: the last of `Sent.stale`."""


@dataclass(frozen=True, slots=True)
class Request:
    action: Action
    urgency: Urgency
    page: int = 0
    emoji: str = ""


class Job:
    """One outbox entry, with what has been sent of it and what is left to send."""

    def __init__(self, entry: OutboxEntry, writer: Writer) -> None:
        self.entry, self.room = entry, entry.room
        self.wanted, self.sent = Wanted.decoded(entry.wanted), SENT.validate_json(entry.sent)
        self._writer = writer
        self._pages: list[tuple[Json, str]] | None = None

    @property
    def page_mark(self) -> str:
        return f"{self.entry.key}-{self.sent.posted}"

    @property
    def file_mark(self) -> str:
        return f"{self.entry.key}-f{self.sent.files}"

    @property
    def pages(self) -> list[tuple[Json, str]]:
        """The pages that should be showing, each with its digest."""
        post, keep = self.wanted.post, self.wanted.keep
        may_post = keep == "always" or (keep == "if quiet" and self._writer.posts_quietly)
        if not post or not (may_post or self.sent.pages):
            return []
        if keep == "no longer" and not self._writer.leaves_tombstones:
            return []
        if self._pages is None:
            self._pages = [(page, _digest(page)) for page in self._writer.render(self.entry.key, post)]
        return self._pages

    @property
    def reaction_target(self) -> str | None:
        return self.sent.pages[-1].message if self.sent.pages else self.entry.thread

    def next(self) -> Request | None:
        post, sent, pages = self.wanted.post, self.sent, self.pages
        progress = not post or post.kind == "progress"
        for index, (_, digest) in enumerate(pages):
            if index == len(sent.pages):
                return Request("post", Urgency.USEFUL if progress else Urgency.NEEDED, index)
            if digest != sent.pages[index].digest:
                return Request("edit", self._urgency_of_edit(), index)
        if len(sent.pages) > len(pages):
            return Request("delete", Urgency.USEFUL, len(sent.pages) - 1)
        if post and pages and sent.files < len(post.files):
            return Request("upload", Urgency.NEEDED)
        if sent.stale:
            return Request("delete", Urgency.USEFUL, STALE)

        emojis = [self.wanted.mark] if self.wanted.mark else []
        if post and pages and not self._writer.has_buttons:
            emojis = [BUTTON_EMOJI[control] for control in post.buttons if control in BUTTON_EMOJI]
        urgency = Urgency.NICE if progress else Urgency.USEFUL
        for emoji, (message, receipt) in sent.reactions.items():
            if not receipt:
                return Request("react", urgency, emoji=emoji)
            if emoji not in emojis or message != self.reaction_target:
                return Request("unreact", Urgency.NICE, emoji=emoji)
        return next((Request("react", urgency, emoji=e) for e in emojis if e not in sent.reactions), None)

    def may_post_instead(self, request: Request) -> bool:
        """Whether this edit would bring an answer, which may as well be a new message on another budget."""
        limit, room = self._writer.limit, self.room or ""
        return (
            request == Request("edit", Urgency.NEEDED)
            and self.wanted.keep == "always"
            and not self._writer.leaves_tombstones
            and limit("post", room).name != limit("edit", room).name
        )

    def _urgency_of_edit(self) -> Urgency:
        post = self.wanted.post
        if post and post.kind == "answer":
            return Urgency.NEEDED
        progress = post and post.kind == "progress" and self.wanted.keep == "always"
        return Urgency.NICE if progress else Urgency.USEFUL


def _digest(page: Json) -> str:
    return hashlib.blake2b(json.dumps(page).encode(), digest_size=8).hexdigest()
