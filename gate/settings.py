"""The gate's tables in the config file. The docstrings become the reference in the docs."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from storage.settings import Table

Seconds = Annotated[float, Field(gt=0, le=10**9)]
Value = str | bool | int | float


class Grant(Table):
    granted_by: str
    """The admin who answers for it: a name under `[people]`."""
    runs_without_asking: Literal[True]
    """Must be `true`, to say that this is understood."""
    when: dict[str, Value | list[Value]] = {}
    """Each of these arguments must have this value, or one of a list. Text may hold `*`."""


class Approval(Table):
    approvers: list[str] = []
    """People or groups. For this tool they take the place of the agent's `approvers`."""
    expires_seconds: Seconds | None = None
    """How long a card waits. After that, nothing on it runs."""
    escalate_to: list[str] = []
    """People or groups who get the card, and may decide too, once it has waited `escalate_seconds`."""
    escalate_seconds: Seconds = 900
    """How long a card waits before it goes to `escalate_to`."""
    allow_for_task: bool = False
    """Whether whoever approves a call may let the tool run unasked for the rest of that task."""

    @model_validator(mode="after")
    def _escalates_before_it_expires(self) -> Self:
        if self.escalate_to and self.expires_seconds and self.expires_seconds <= self.escalate_seconds:
            raise ValueError("the card would expire before it escalates; set a lower escalate_seconds")
        return self


class Group(Table):
    people: list[str] = []
    """Names under `[people]`."""
    room: str | None = None
    """Whoever is in this room, such as `"slack:#oncall"`. An agent must be in it too."""
    slack: str | None = None
    """Whoever is in this Slack user group, by its handle or id."""
    mattermost: str | None = None
    """Whoever is in this Mattermost group, by its name."""

    @model_validator(mode="after")
    def _has_members(self) -> Self:
        if not (self.people or self.is_live):
            raise ValueError("say who is in it, with people, room, slack or mattermost")
        return self

    @property
    def is_live(self) -> bool:
        """Whether a platform has to be asked who is in it."""
        return bool(self.room or self.slack or self.mattermost)
