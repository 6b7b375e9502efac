"""What a tool is."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from skills.space import DEFAULT_MEGABYTES, Space
from storage.chat import Json, Message, Person
from storage.database import Store
from storage.followed_pulls import Pull
from storage.parts import Preview, Quote, SavedFile, Tag
from storage.record import Record
from storage.steps import Effect, Wait
from storage.tasks import Task


class ToolError(Exception):
    """The call failed, and that much is certain. The text goes to the model."""


class FailedPartway(ToolError):
    """A program ran and failed. What it changed before that stays."""


class Unsure(Exception):
    """The call may or may not have taken effect."""


@dataclass(frozen=True, slots=True)
class Result:
    """What a call gives the model. A long `text` is cut, and saved whole in a file."""

    text: str
    tag: Tag | None = None
    attachment: str = ""
    links: tuple[str, ...] = ()
    media: tuple[SavedFile, ...] = ()
    """Images in the task's folder, to be shown to the model."""
    quotes: tuple[Quote, ...] = ()
    """The chat messages that `text` holds, so that deleting one takes it out again."""


class Room(Protocol):
    """The task's own room, which is the only one a tool can reach."""

    async def history(self, where: str, before: str | None, limit: int, thread: str = "") -> list[Message]:
        """Earlier messages. `where` is "thread", "room", or a room that the task may read."""

    async def people(self, name: str) -> list[Person]:
        """The members who go by this name."""

    async def link(self) -> str:
        """The address of the task's thread."""

    async def could_open(self, task: Task) -> bool:
        """Whether everyone who reads this room could open that task."""

    async def follow(self, pull: Pull) -> None:
        """Have this thread hear of what happens on a pull request, until it is merged or closed."""


@dataclass(frozen=True, slots=True)
class Context:
    folder: Path
    """The task's own. It may not exist yet."""
    sent_folder: Path
    """For files on their way to the thread, out of the model's reach."""
    room: Room
    store: Store
    task: Task
    record: Record
    call: str
    megabytes: float = field(default=DEFAULT_MEGABYTES, kw_only=True)
    """What each of the two folders may hold."""
    printed: bytearray = field(default_factory=bytearray, kw_only=True)
    """What the call's program has printed so far. The reply shows the end of it while the call runs."""

    @property
    def space(self) -> Space:
        return Space(self.folder, self.megabytes)

    @property
    def key(self) -> str:
        """Names this one call, across restarts."""
        return f"{self.task.id}-{self.call}"

    @property
    def approved(self) -> Preview | None:
        """What the card showed, or for a call under a standing permission, would have shown."""
        started = self.record.uses[self.call].started
        return started.preview if started else None


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Json
    effect: Effect
    label: Callable[[Json], str]
    """What a call does, in plain words."""
    run: Callable[[Context, Json], Awaitable[Result | str | Wait]]
    """It may return what it waits for. The task then holds nothing but rows until that comes."""
    preview: Callable[[Context, Json], Awaitable[Preview]] | None = None
    check: Callable[[Context, Json], Awaitable[bool | None]] | None = None
    """Whether a call with an unknown outcome took effect, if that can be told."""
    asks: Callable[[Context, Json], Awaitable[bool]] | None = None
    """Whether this call needs approval although the tool's class does not."""
    exempt: bool = False
    """It only speaks to the people who would approve it, so no config makes it ask."""
    opt_in: bool = False
    """An agent has it only if its `tools` list names it in full."""
    listed: bool = True
    """False to keep its schema out of the prompt. The model then sees only its signature."""
    hint: str = ""
    """What the model must know to call it from its signature. One that several tools give is said once."""
    personal: bool = False
    """It changes the bot's own settings, so a person confirms each call whatever the grants."""
    stoppable: bool = False
    """Whether it may be cut short although it is not a read."""
    config: str = field(default="", repr=False)
    """Whatever decides where a call goes. A change in it voids an approval."""
    model: type[BaseModel] | None = field(default=None, repr=False)
    """What `schema` was made from, if anything. It checks arguments faster."""

    def complaint(self, arguments: Json) -> str | None:
        """What is wrong with these arguments, if anything."""
        if not self.model:
            from skills.schemas import complaint

            return complaint(self.schema, arguments)
        try:
            self.model.model_validate_json(to_json(arguments), strict=True)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
            return f"Bad arguments. {'. '.join(faults)}"
        return None


Function = Callable[..., Awaitable[Any]]


def tool(
    effect: Effect,
    label: str,
    *,
    preview: Function | None = None,
    check: Function | None = None,
    asks: Function | None = None,
    **traits: Any,
) -> Callable[[Function], Tool]:
    """Make a tool of `async def name(context, **arguments)`.

    The docstring is its description and the annotations are its schema. `label` is formatted with
    the arguments. `preview`, `check` and `asks` take the same parameters as the function, and `traits`
    are further fields of `Tool`.
    """

    def make(function: Function) -> Tool:
        _, *parameters = inspect.signature(function).parameters.values()
        fields: Json = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
        }
        model = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
        schema = model.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            del part["title"]

        def bound(target: Function) -> Function:
            return lambda context, arguments: target(context, **dict(model(**arguments)))

        return Tool(
            name=function.__name__,
            description=" ".join((function.__doc__ or "").split()),
            schema=schema,
            effect=effect,
            label=lambda arguments: label.format_map(dict(model(**arguments))),
            run=bound(function),
            preview=preview and bound(preview),
            check=check and bound(check),
            asks=asks and bound(asks),
            model=model,
            **traits,
        )

    return make
