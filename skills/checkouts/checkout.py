"""What the bot knows of a checkout. It is noted beside the task's folder, out of any command's reach."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from skills.checkouts.mirror import Mirror
from skills.folder import save
from storage import trees

NOTES = ".checkouts"
"""The ending of the folder that holds the notes on one task's checkouts."""
STATE, PATCH = "state.json", "unpushed.patch"
ALWAYS_IGNORED = ("__pycache__/", "node_modules/")


def notes_beside(task_folder: Path) -> Path:
    return task_folder.absolute().with_name(task_folder.name + NOTES)


def mirrors_in(data_dir: Path) -> Path:
    return data_dir.absolute() / "mirrors"


@dataclass(frozen=True, slots=True)
class State:
    mirror: str
    base: str
    """The commit that the files started from, and so the parent of the next push."""
    branch: str = ""
    installed: tuple[str, ...] = ()
    """The paths that the repository's setup command made."""
    sent: tuple[str, ...] = ()
    """The commit and branch of a push that has not been seen on the forge yet."""


@dataclass(frozen=True, slots=True)
class Checkout:
    """A place for a working tree. Everything blocks."""

    task_folder: Path
    name: str

    @classmethod
    def all_in(cls, task_folder: Path) -> list["Checkout"]:
        states = sorted(notes_beside(task_folder).glob(f"*/{STATE}"))
        return [cls(task_folder.absolute(), state.parent.name) for state in states]

    @property
    def tree(self) -> Path:
        return self.task_folder / self.name

    @property
    def notes(self) -> Path:
        return notes_beside(self.task_folder) / self.name

    @property
    def patch(self) -> Path:
        """Holds the changes that were not pushed, while there is no working tree."""
        return self.notes / PATCH

    @property
    def is_present(self) -> bool:
        top = trees.walk(self.tree, skip=lambda entry: entry.path not in ("", ".git"))
        found = (entry.path for entry in top)
        return (self.notes / STATE).exists() and ".git" in found

    @property
    def state(self) -> State:
        fields = json.loads((self.notes / STATE).read_bytes())
        return State(**fields | {key: tuple(fields[key]) for key in ("installed", "sent")})

    def save(self, state: State) -> None:
        save(self.notes / STATE, json.dumps(asdict(state)).encode())

    def mirror(self, name: str) -> Mirror:
        return Mirror(mirrors_in(self.task_folder.parents[1]) / name)

    def fresh_workshop(self) -> Path:
        """An empty folder on the working tree's file system, for whoever holds the lock on `notes`."""
        trees.remove(workshop := self.notes / "workshop")
        workshop.mkdir()
        return workshop


def copy_notes(task_folder: Path, copy: Path) -> None:
    """Make the checkouts in a copy of a task's folder count as checkouts. It blocks."""
    for checkout in Checkout.all_in(task_folder):
        for note in (checkout.patch, checkout.notes / STATE):
            with suppress(FileNotFoundError):
                save(notes_beside(copy) / checkout.name / note.name, note.read_bytes())


def ignore_rules(state: State) -> bytes:
    """What git ignores in a checkout besides what the repository's own files say."""
    escaped = ("".join(f"\\{c}" if c in "\\*?[ " else c for c in path) for path in state.installed)
    rules = (*ALWAYS_IGNORED, *(f"/{path}" for path in escaped))
    return "".join(f"{rule}\n" for rule in rules).encode(errors="surrogateescape")
