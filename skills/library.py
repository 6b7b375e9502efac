"""Skills in the Agent Skills format: a folder for each, holding `SKILL.md` and any files it refers to."""

import json
import logging
import os
import re
from asyncio import to_thread
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from skills.folder import files_under, path_within
from skills.tool import Function, Tool, ToolError, tool
from storage.chat import Json

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).with_name("shipped")
LARGEST_FILE = 1_000_000
LONGEST_DESCRIPTION = 1024
MOST_FILES_LISTED = 100
DEEPEST = 7

_PASSED_OVER = {".git", ".venv", "node_modules", "__pycache__", "__MACOSX"}
_LOOSE = re.compile(r"[^.].*\.(md|skill|zip|tgz|tar|tar\.gz)", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_BARE_DESCRIPTION = re.compile(r"^description:[ \t]+([^\s\"'|>].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)

Version = tuple[str, int, int]
"""A path, with numbers that change when its file does."""


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    needs: tuple[str, ...]
    """The tools without which it is of no use."""
    file: Path


@dataclass(frozen=True, slots=True)
class Offer:
    """The skills that one agent has."""

    skills: Sequence[Skill]
    in_shell: bool
    """Whether it also has a shell, in which their folders are."""


class Library:
    """The skills in some folders, which need not exist. A later folder's replaces its namesake."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = list(dict.fromkeys([SHIPPED, *folders]))
        self._seen: dict[Version, Skill | str | None] = {}
        """From a version of a file to its skill, or to what is wrong with it."""
        self._problems: set[str] = set()

    def skills(self) -> list[Skill]:
        """The skills as they are on disk now, by name. Only a file that has changed is read."""
        found = {skill.name: skill for skill in self._scan() if isinstance(skill, Skill)}
        return [found[name] for name in sorted(found)]

    def problems(self) -> list[str]:
        return [problem for problem in self._scan() if isinstance(problem, str)]

    def _scan(self) -> list[Skill | str]:
        seen: dict[Version, Skill | str | None] = {}
        found: list[Skill | str] = []
        for folder in self._folders:
            loaded = {
                version: self._seen[version] if version in self._seen else _load(Path(version[0]), folder)
                for version in _versions(folder)
            }
            seen |= loaded
            found += _without_namesakes([each for each in loaded.values() if each])
        problems = {each for each in found if isinstance(each, str)}
        for problem in sorted(problems - self._problems):
            log.warning("%s", problem)
        self._seen, self._problems = seen, problems
        return found


def _versions(folder: Path) -> Iterator[Version]:
    for path in _found(str(folder)):
        try:
            status = os.stat(path)  # noqa: PTH116
            yield path, status.st_ctime_ns, status.st_size
        except OSError:
            yield path, 0, 0


def _found(top: str) -> Iterator[str]:
    """Skill files at any depth, the nearest first, and whatever looks meant as one or cannot be listed.

    Collections nest their skills, as in `skills/.curated/NAME`. Plain strings keep this quick.
    """
    queue, visited = deque([(top, 0)]), set[tuple[int, int]]()
    while queue:
        folder, depth = queue.popleft()
        try:
            if (place := ((status := os.stat(folder)).st_dev, status.st_ino)) in visited:  # noqa: PTH116
                continue
            visited.add(place)
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
            inner = [entry.path for entry in entries if entry.name not in _PASSED_OVER and entry.is_dir()]
        except FileNotFoundError:
            continue
        except OSError:
            yield folder
            continue
        own = [entry.path for entry in entries if entry.name.lower() == "skill.md"]
        if not depth:
            yield from (it.path for it in entries if _LOOSE.fullmatch(it.name) and it.path not in inner)
        elif own:
            yield from own[:1] if not folder.rpartition("/")[2].startswith(".") else ()
            continue
        if depth < DEEPEST:
            queue += ((path, depth + 1) for path in inner)


def _without_namesakes(loaded: list[Skill | str]) -> Iterator[Skill | str]:
    """The first of each name. Collections keep a copy for each tool, so one that reads alike is no fault."""
    first: dict[str, Skill] = {}
    for each in loaded:
        if isinstance(each, str) or (other := first.setdefault(each.name, each)) is each:
            yield each
        elif other.description != each.description:
            yield f"{each.file} is skipped: {other.file} has the same name; change the `name:` of one."


def _load(file: Path, top: Path) -> Skill | str | None:
    """Read a skill. None for a loose file that is no skill, such as a README."""
    try:
        if file.parent != top or file.is_dir():
            return _parse(file, _text(file))
        if file.suffix.lower() != ".md":
            raise ValueError(f"unpack it in {top}")
        if _FRONT_MATTER.match(_text(file)) or file.name.lower() == "skill.md":
            raise ValueError(f"a skill needs a folder of its own; move it to {top}/NAME/SKILL.md")
    except (OSError, ValueError) as error:
        return f"{file} is skipped: {error.strerror if isinstance(error, OSError) else error}."
    return None


def _text(file: Path) -> str:
    if file.stat().st_size > LARGEST_FILE:
        raise ValueError(f"it is over {LARGEST_FILE // 1_000_000} MB")
    text = _decoded(file.read_bytes())
    if "\0" in text:
        raise ValueError("it is not text; if it should be, save it as UTF-8")
    return re.sub("\r\n?", "\n", text)


def _decoded(data: bytes) -> str:
    if data.isascii():  # As the shipped skills are, which spares every start a slow import.
        return data.decode()
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def _parse(file: Path, text: str) -> Skill:
    if not (front := _FRONT_MATTER.match(text)):
        raise ValueError("it must start with a name and a description between two lines of ---")
    fields = _fields(front[1].expandtabs(2).replace("\N{NO-BREAK SPACE}", " "))
    name, description = fields.get("name") or file.parent.name, fields.get("description")
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .:-]{0,63}", name):
        raise ValueError("give it a name of up to 64 letters, digits and hyphens")
    if not isinstance(description, str) or not description.strip():
        raise ValueError("add a `description:` line that says when to use it")
    metadata = fields.get("metadata")
    needs = re.findall(r"[\w.-]+", str(metadata.get("needs", ""))) if isinstance(metadata, dict) else []
    return Skill(name, " ".join(description.split())[:LONGEST_DESCRIPTION], tuple(needs), file)


def _fields(front: str) -> Json:
    import yaml

    # Many published descriptions hold a bare ": " or " #", which YAML would refuse or cut short.
    quoted = _BARE_DESCRIPTION.sub(lambda it: f"description: {json.dumps(it[1], ensure_ascii=False)}", front)
    try:
        fields = yaml.load(quoted, yaml.BaseLoader)  # Every value is plain text, and tags do nothing.
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"its front matter is not valid YAML ({getattr(error, 'problem', error)})") from None
    return fields if isinstance(fields, dict) else {}


def _read(skill: Skill, path: str, in_shell: bool) -> str:
    folder = skill.file.parent
    try:
        file = path_within(folder, path) if path else skill.file
    except ToolError:
        raise ToolError(f"{path} is outside the folder of {skill.name}.") from None
    if file.is_file() and path:
        return _text(file)
    names = (name for name, _ in files_under(folder, ".") if name != skill.file.name and name[0] != ".")
    bundled = ", ".join(islice(names, MOST_FILES_LISTED))
    if path:
        raise ToolError(f"{skill.name} has no file {path}. It has: {bundled or 'none'}.")
    text = _text(file)
    body = text[front.end() if (front := _FRONT_MATTER.match(text)) else 0 :].strip()
    where = f"\n[The shell has them, read-only, in {folder.absolute()}]" if in_shell else ""
    return f"{body}\n\n[Its files, for read_skill with `file`: {bundled}]{where}" if bundled else body


@tool("read", "Read the {name} skill")
async def read_skill(offer: Offer, name: str, file: str = "") -> str:
    """Read a skill before doing the job it describes, or a `file` it refers to."""
    skills = offer.skills
    if not (skill := next((skill for skill in skills if skill.name == name), None)):
        raise ToolError(f"There is no skill {name}. There are: {', '.join(skill.name for skill in skills)}.")
    try:
        return await to_thread(_read, skill, file, offer.in_shell)
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise ToolError(f"{file or name} cannot be read: {why}.") from None


def read_skill_tool(skills: Sequence[Skill], *, in_shell: bool = False) -> Tool:
    """The tool, for these skills and no others."""
    read: Function = read_skill.run
    return replace(read_skill, run=lambda context, arguments: read(Offer(skills, in_shell), arguments))
