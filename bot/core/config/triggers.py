"""The `[schedules]`, `[watches]` and `[rules]` tables. Chat, console and CLI fill in the same keys."""

from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from bot.core.config import presets, times
from bot.core.refusals import Invalid
from storage.settings import Secret, Table

Words = Annotated[list[Annotated[str, Field(min_length=1, max_length=200)]], Field(max_length=50)]


class Definition(Table):
    agent: str
    """A name under `[agents]`."""
    owner: str = ""
    """A name under `[people]`: the requester of its tasks. The config file must give one."""
    prompt: Annotated[str, Field(max_length=10_000)] = ""
    """What the agent is asked each time. Where a request comes ready-made, this is added to it."""
    room: Annotated[str, Field(max_length=300)] = ""
    """Where its tasks appear, by id or name, as `"slack:#ops"`. Unset, in the owner's DM."""

    @property
    def ready_made(self) -> presets.Preset | None:
        return None

    @property
    def rooms(self) -> list[tuple[str, str]]:
        """Each key that names a room, with its entry."""
        return [("room", self.room)] if self.room else []

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.prompt or self.ready_made):
            raise ValueError("add a prompt that says what the agent should do")
        return self


class Schedule(Definition):
    cron: Annotated[str, Field(max_length=200)] = ""
    """Minute, hour, day, month and weekday, as `"0 9 * * 1-5"`."""
    at: datetime | None = None
    """For a single run, in place of `cron`, as `"2030-03-01 09:00"`."""
    time_zone: Annotated[str, Field(max_length=100)] = ""
    """Such as `"Europe/Berlin"`. Unset, the owner's, or else UTC. In this file, only one that they set."""
    preset: presets.PresetName | None = None
    """A ready-made request, which also has a usual time."""
    reads: Words = []
    """Other rooms that its tasks may read, as long as everyone who sees the task can read them too."""
    reminder: bool = False
    """Whether every run must say something. A single run always must."""

    @property
    def ready_made(self) -> presets.Preset | None:
        return presets.SCHEDULES[self.preset] if self.preset else None

    @property
    def rooms(self) -> list[tuple[str, str]]:
        return super().rooms + [("reads", entry) for entry in self.reads]

    @property
    def when(self) -> str | datetime:
        return self.at or self.cron or (self.ready_made.cron if self.ready_made else "")

    @field_validator("cron")
    @classmethod
    def _cron_line(cls, cron: str) -> str:
        return cron and times.checked(cron, datetime.now(UTC))

    @field_validator("at")
    @classmethod
    def _on_the_calendar(cls, at: datetime | None) -> datetime | None:
        if at and not 2000 <= at.year < 3000:
            raise ValueError(f"{at.year} is not a year to run in; write a time such as 2030-03-01 09:00")
        return at

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return name and times.time_zone(name)
        except Invalid as error:
            raise ValueError(str(error)) from None

    @model_validator(mode="after")
    def _has_one_time(self) -> Self:
        if not self.when or (self.at and self.cron):
            raise ValueError('give either cron, as "0 9 * * 1-5", or at, as "2030-03-01 09:00"')
        return self


class Reacting(Definition):
    burst: PositiveInt = 5
    """How many events get a task each within `burst_seconds`. The rest are merged into one at its end."""
    burst_seconds: Annotated[PositiveFloat, Field(le=7 * 86_400)] = 600
    """The length of that period."""


class Watch(Reacting):
    on: presets.On
    """Failed CI, a push, an issue assigned to the forge account, a mention of it, or any signed JSON."""
    forge: str = ""
    """A name under `[forges]`. Unset, the agent's only one."""
    repos: Words = []
    """Narrows the forge's `repos`. Patterns may hold `*`."""
    branches: Words = []
    """For `push` and `ci`. Unset, pushes count on the default branch, and CI on any."""
    secret: Secret | None = None
    """For `webhook`: what the sender signs each body with, or sends as a token or password."""
    signature_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,100}$")] = "X-Hub-Signature-256"
    """For `webhook`: the header that holds the signature, if its name has no `signature` or `hmac` in it."""
    only: Annotated[dict[str, str], Field(max_length=20)] = {}
    """For `webhook`: values that the body must hold, as `{ "alert.status" = "firing" }`, with any `*`."""
    incident: Annotated[str, Field(max_length=200)] | None = None
    """For `webhook`: where a body names its incident, as `"alert.id"`. Unset, known senders' are found."""
    resolved: Annotated[dict[str, str], Field(max_length=20)] = {}
    """For `webhook`: values that end an incident. Unset, `{ status = "resolved" }` or PagerDuty's."""

    @property
    def ready_made(self) -> presets.Preset | None:
        return presets.WATCHES.get(self.on)

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        unused = ["forge", "repos"] if self.on == "webhook" else ["secret", "only", "incident", "resolved"]
        for key in unused + ([] if self.on in ("push", "ci") else ["branches"]):
            if getattr(self, key):
                raise ValueError(f'{key} has no effect with on = "{self.on}"; take it out')
        return self


class Rule(Reacting):
    room: Annotated[str, Field(min_length=1, max_length=300)]
    """The room to listen in, by id or name, as `"slack:#support"`."""
    contains: Words = []
    """A message must hold one of these, in any letter case. Unset, any text will do."""
    files: Words = []
    """A message must carry a file with one of these names, as `"*.pdf"`. Unset, it needs none."""
    bots: bool = False
    """Whether messages from other bots and webhooks count too. Those of agents and guests never do."""
