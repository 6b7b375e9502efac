"""What an outbox entry asks for."""

from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter

from adapters.posts import Post

Keep = Literal["always", "if quiet", "if sent", "no longer"]


@dataclass(frozen=True, slots=True)
class Wanted:
    post: Post | None = None
    keep: Keep = "always"
    """A post that is no longer kept is deleted, or where that leaves a trace, shrunk to `post`."""
    mark: str = ""
    """Instead of a post: the one reaction on the thread's root."""
    starts_thread: bool = False
    """The post is the root of its task's thread."""

    def encoded(self) -> str:
        return _CODEC.dump_json(self, exclude_defaults=True).decode()

    @staticmethod
    def decoded(text: str) -> "Wanted":
        return _CODEC.validate_json(text)


_CODEC = TypeAdapter(Wanted)
