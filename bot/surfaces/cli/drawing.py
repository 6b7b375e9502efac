"""A thread's posts in a terminal. Each stands behind a bar, so that no text can pass for another post."""

from collections.abc import Iterator

from rich.console import Console, ConsoleOptions, RenderableType
from rich.markdown import Markdown
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from adapters.markdown import PARSER
from adapters.posts import Post
from bot.core.words import unmasked

UNWRAPPED = 100_000


def console() -> Console:
    terminal = Console()
    return terminal if terminal.is_terminal else Console(width=UNWRAPPED)


class Drawn:
    """A card is drawn whole. Of any other post, the folds are drawn only if `unfolded`."""

    def __init__(self, author: str, post: Post, *, unfolded: bool = False) -> None:
        self.author, self.post, self.unfolded = author, post, unfolded or post.kind == "card"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text | Segment]:
        bar = Segment("│ ", Style(color="yellow") if self.post.kind == "card" else Style(dim=True))
        yield _plain(self.author, "bold cyan")
        inside = options.update(width=options.max_width - 2, height=None)
        for part in self._parts(console.is_terminal):
            for line in console.render_lines(part, inside, pad=False):
                yield bar
                yield from (Segment(unmasked(segment.text), segment.style) for segment in line)
                yield Segment.line()
        yield Segment.line()

    def _parts(self, styled: bool) -> Iterator[RenderableType]:
        post, markdown = self.post, _markdown if styled else _plain
        yield from [_plain(post.title, "bold yellow")] if post.title else []
        yield from (_plain(f"{label}: {value}") for label, value in post.facts)
        yield from [markdown(post.text)] if post.text else []
        yield from (_plain(f"… {doing}", "italic") for doing in post.doing)
        for fold in post.folds if self.unfolded else ():
            yield from (_plain(f"{fold.title}:", "bold"), markdown(fold.text))
        for file in post.files:
            yield _plain(f"File: {file.name}\n{file.text}".strip())
        yield from [_plain(post.status, "dim")] if post.status else []


def _plain(text: str, style: str = "") -> Text:
    return Text(unmasked(text), style)


def _markdown(text: str) -> Markdown:
    markdown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    markdown.parsed = PARSER.parse(unmasked(text))  # Rich's own parser drops whatever looks like HTML.
    return markdown
