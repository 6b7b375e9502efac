"""Every table and key of the config file. The docstrings become the reference in the docs."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from adapters.matrix import settings as matrix_settings
from adapters.mattermost import settings as mattermost_settings
from adapters.slack import settings as slack_settings
from storage.settings import Address, Secret, Table

PLATFORMS = ("slack", "matrix", "mattermost")


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", text):
        raise ValueError("use a name of at most 32 letters, digits, - and _")
    return text


def _host_and_port(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError('write a host and a port, such as "127.0.0.1:8477"')
    return text


Name = Annotated[str, AfterValidator(_name)]


class Server(Table):
    listen: Annotated[str, AfterValidator(_host_and_port)] = "127.0.0.1:8477"
    """Where `/healthz` and the platforms' callbacks are served."""
    public_url: Address | None = None
    """The address at which a platform's server reaches `listen`."""


class Limits(Table):
    monthly_cost: PositiveFloat | None = None
    """Dollars that all agents together may spend in a calendar month (UTC)."""
    tasks_per_minute: PositiveInt = 300
    """How many tasks one person may start in a minute."""
    message_characters: PositiveInt = 200_000
    """The longest message that an agent takes."""
    attachment_megabytes: PositiveFloat = 50
    """The largest attachment that is saved."""


class Person(Table):
    admin: bool = False
    """Admins can decide and stop in any task they can open, and pause an agent."""
    slack: Annotated[str, AfterValidator(slack_settings.check_reference)] | None = None
    """Their Slack member id."""
    matrix: Annotated[str, AfterValidator(matrix_settings.check_reference)] | None = None
    """Their Matrix user id."""
    mattermost: Annotated[str, AfterValidator(mattermost_settings.check_reference)] | None = None
    """Their Mattermost username, which is pinned to their id when first seen."""


class Prices(Table):
    input: NonNegativeFloat
    """Dollars for a million input tokens."""
    output: NonNegativeFloat
    """Dollars for a million output tokens."""
    cache_read: NonNegativeFloat | None = None
    """For input read from the cache, if that costs something else."""
    cache_write: NonNegativeFloat | None = None
    """For input written to the cache, if that costs something else."""


class Model(Table):
    provider: Literal["anthropic"] = "anthropic"
    """Whose API it speaks."""
    model: Annotated[str, Field(min_length=1)]
    """The provider's id for the model."""
    api_key: Secret
    """The provider's key."""
    base_url: Address | None = None
    """For a gateway or proxy in front of the provider."""
    max_tokens: PositiveInt = 16_000
    """The most that one reply may hold. An answer that is cut off there goes on in a further call."""
    thinking: bool = True
    """Whether the model may reason before it answers."""
    prices: Prices | None = None
    """Needed only for a model that the genai-prices library does not know."""


class Mcp(Table):
    command: list[str] = []
    """The program and its arguments, run in the config file's folder."""
    url: Address | None = None
    """Instead of `command`, for a server that speaks streamable HTTP."""
    env: dict[str, str] = {}
    """Its environment. It inherits only HOME, LOGNAME, PATH, SHELL, TERM and USER."""
    read: list[str] = []
    """Tools that change nothing. Patterns may hold `*`."""
    write: list[str] = []
    """Tools whose changes a person can take back. Every tool in neither list asks first."""
    trust_annotations: bool = False
    """Let the server's own hints class the tools that are in neither list."""
    timeout_seconds: PositiveFloat = 120
    """How long one call may take."""

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('set either command = ["program", "argument"] or url, and not both')
        return self


class Agent(Table):
    description: str = ""
    """What it is for. Both people and the model are told."""
    instructions: str = ""
    """More for its system prompt."""
    model: str = "default"
    """A name under `[models]`."""
    tools: list[str] = ["*"]
    """The built-in tools it may use. Patterns may hold `*`."""
    mcp: list[str] = []
    """Names under `[mcp]`. Their tools are called `SERVER__TOOL`."""
    ask: list[str] = []
    """Tools that need approval although they are not irreversible."""
    two_approvals: list[str] = []
    """Tools that two different people must approve."""
    approvers: list[str] = []
    """Names under `[people]`. They decide in the requester's place, and get each card by DM."""
    notify: list[str] = []
    """Rooms that get a copy of each proposal and question, by id or name, as `"slack:#ops"`."""
    thread_replies: Literal["all", "mention"] = "all"
    """With `"mention"`, only replies that name the agent, or answer it directly, are said to the task."""
    developer_mode: bool = False
    """Show a finished run's steps as tool names and arguments."""
    max_steps: PositiveInt = 30
    """Tool calls in one run."""
    timeout_seconds: PositiveFloat = 600
    """Working time in one run. Waiting for people does not count."""
    cooldown_seconds: NonNegativeFloat = 5
    """The least time between the starts of two runs in a thread."""
    max_repeats: PositiveInt = 3
    """How often one call may fail with the same arguments in a run."""
    max_cost: PositiveFloat | None = None
    """Dollars that one run may spend."""
    auto_continue: Annotated[int, Field(ge=0)] = 0
    """How many more runs a job may roll into when it reaches `max_steps` or `timeout_seconds`."""
    slack: slack_settings.Settings | None = None
    matrix: matrix_settings.Settings | None = None
    mattermost: mattermost_settings.Settings | None = None

    @property
    def platforms(self) -> list[str]:
        return [platform for platform in PLATFORMS if getattr(self, platform)]

    def rooms_named(self, platform: str) -> list[tuple[str, str]]:
        """Each key that names a room on this platform, with the name."""
        entries = (entry.partition(":") for entry in self.notify)
        return [("notify", room) for on, _, room in entries if on == platform]


class Config(BaseSettings):
    model_config = SettingsConfigDict(extra="forbid", env_prefix="THREADWORK_", env_nested_delimiter="__")

    data_dir: Path = Path("data")
    """Holds the database, task files and Matrix keys. Relative to the config file."""
    server: Server = Server()
    limits: Limits = Limits()
    people: dict[Name, Person] = {}
    models: dict[Name, Model]
    mcp: dict[Name, Mcp] = {}
    agents: Annotated[dict[Name, Agent], Field(min_length=1)]

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """A variable such as THREADWORK_SERVER__LISTEN overrides the file."""
        return env_settings, init_settings

    def references(self, platform: str) -> dict[str, str]:
        """From each name under `[people]` to that person's entry for a platform."""
        entries = {name: getattr(person, platform) for name, person in self.people.items()}
        return {name: entry for name, entry in entries.items() if entry}
