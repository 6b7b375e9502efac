"""What a thread is told about files: what was heard, what could not be seen, and diagrams to draw. Pure."""

from pathlib import PurePath

from adapters.markdown import PARSER, literal
from adapters.posts import File, Post
from bot.core.words import clipped
from storage import steps as s
from storage.parts import SavedFile
from storage.record import Record, Run

MOST_DIAGRAMS = 5
LONGEST_HEARD = 3000
NO_LONGER_HEARD = "A voice note here was deleted."


def gathered_in(record: Record, run: Run) -> list[s.Gathered]:
    end = run.end.seq if run.end else len(record.steps)
    return [step for step in record.gathered.values() if run.start.seq < step.seq < end]


def heard(gathered: s.Gathered) -> Post:
    words = " ".join(line.text for line in gathered.heard)
    return Post("notice", text=f"I heard: “{literal(clipped(words, LONGEST_HEARD))}”")


def problems(record: Record, run: Run, end: s.RunEnded) -> list[str]:
    """Each file that the agent could not read in this run, with the cause."""
    gathered, unseen, waiting = gathered_in(record, run), list[SavedFile](), list[SavedFile]()
    for step in record.steps[run.start.seq : end.seq]:
        if isinstance(step, s.Gathered | s.Finished):
            waiting += step.files if isinstance(step, s.Gathered) else step.media
        elif isinstance(step, s.Replied):
            unseen += (file for file in waiting if _is_lost(file, step.shed))
            waiting = []
    names = ", ".join(dict.fromkeys(f"“{PurePath(file.path).name}”" for file in unseen))
    refused = [f"The model would not look at {names}. Describe it, or send it as text."] if unseen else []
    return [*(problem for step in gathered for problem in step.problems), *refused]


def _is_lost(file: SavedFile, shed: tuple[s.Shed, ...]) -> bool:
    """Whether the model refused it, and there is no text to give in its place."""
    if file.converted == "failed":
        return False
    if file.media_type == "application/pdf":
        return "pdfs" in shed and not file.converted_size
    return "media" in shed and file.media_type.startswith("image/")


def diagrams(markdown: str) -> tuple[File, ...]:
    blocks = PARSER.parse(markdown) if "mermaid" in markdown else ()
    sources = [block.content for block in blocks if block.type == "fence" and block.info.strip() == "mermaid"]
    return tuple(
        File(f"diagram-{number}.png", mermaid=source)
        for number, source in enumerate(sources[:MOST_DIAGRAMS], 1)
    )
