"""Every table and key of the config file. The docstrings become the reference in the docs."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    create_model,
    model_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from adapters import PLATFORMS as PLATFORMS
from adapters.descriptor import Platform, described
from bot.core.config.knowledge import Knowledge
from bot.core.config.triggers import Rule, Schedule, Watch
from gate.policy import Policy
from gate.settings import Approval, Grant, Group
from skills.forge.settings import Settings as Forge
from skills.settings import Declared, Headers, Mcp, Shell, Web
from skills.space import DEFAULT_MEGABYTES
from storage.settings import Address, Restricted, Secret, Table

CLOUDS = ("bedrock", "vertex")

T = TypeVar("T", bound=Table)


def _with_a_key_for_each_platform(field: Callable[[Platform], Any]) -> Callable[[type[T]], type[T]]:
    def extended(table: type[T]) -> type[T]:
        fields = {name: field(described(name)) for name in PLATFORMS}
        return create_model(table.__name__, __base__=table, __module__=__name__, **fields)

    return extended


def _reference(platform: Platform) -> Any:
    entry = Annotated[str, AfterValidator(platform.reference)]
    return entry | None, Field(None, description=platform.reference_meaning)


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
Days = Annotated[int, Field(ge=1, le=36_500)]


class Server(Table):
    listen: Annotated[str, AfterValidator(_host_and_port)] = "127.0.0.1:8477"
    """Where the console, the API, webhooks, `/healthz` and `/metrics` are served."""
    public_url: Address | None = None
    """Where people and platforms reach `listen`. Replies link to the console only if it is set."""

    @property
    def address(self) -> str:
        return self.public_url or f"http://{self.listen.replace('0.0.0.0', '127.0.0.1')}"


def _postgres_url(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("postgresql://", "postgres://")):
        raise ValueError('write "postgresql://user:password@host/database", or leave it out for SQLite')
    return url


class Retention(Table):
    task_days: Days | None = None
    """A task that has ended is deleted, with its files, after this many days without a new step. A
    message leaves the search index at the same age."""
    checkout_days: Days = 7
    """Its checkouts are removed after this many. Changes that were not pushed are kept."""
    audit_days: Days | None = None
    """An entry in the audit log is deleted after this many days. Nothing else ever deletes one."""


class Storage(Table):
    url: Annotated[Secret, AfterValidator(_postgres_url)] | None = None
    """A PostgreSQL database, 14 or later. Without it, the database is `threadwork.db` in `data_dir`."""


class Temporal(Table):
    address: Annotated[str, AfterValidator(_host_and_port)]
    """The host and port of Temporal's frontend."""
    namespace: str = "default"
    """It must exist already."""
    api_key: Secret | None = None
    """For Temporal Cloud."""
    tls: bool | None = None
    """By default, on if there is an `api_key` or a certificate."""
    ca_file: Path | None = None
    """A private certificate authority, as PEM."""
    cert_file: Path | None = None
    """A client certificate, as PEM."""
    key_file: Path | None = None
    """That certificate's key."""
    runs_per_worker: PositiveInt = 200
    """How many tasks one worker advances at a time."""


class Limits(Table):
    monthly_cost: PositiveFloat | None = None
    """Dollars that all agents together may spend in a calendar month (UTC)."""
    tasks_per_minute: PositiveInt = 300
    """How many tasks one person may start in a minute."""
    message_characters: PositiveInt = 200_000
    """The longest message that an agent takes."""
    attachment_megabytes: PositiveFloat = 50
    """The largest attachment that is saved."""
    task_megabytes: Annotated[float, Field(gt=0, le=10**9)] = DEFAULT_MEGABYTES
    """What a task's folder may hold, with its subtasks' files."""


@_with_a_key_for_each_platform(_reference)
class Person(Table):
    admin: bool = False
    """Admins can decide and stop in any task they can open, and pause an agent."""


class Prices(Table):
    input: NonNegativeFloat
    """Dollars for a million input tokens."""
    output: NonNegativeFloat
    """Dollars for a million output tokens."""
    cache_read: NonNegativeFloat | None = None
    """For input read from the cache, if that costs something else."""
    cache_write: NonNegativeFloat | None = None
    """For input written to the cache, if that costs something else."""


def _sendable_key(key: SecretStr) -> SecretStr:
    if not key.get_secret_value().isascii():
        raise ValueError("it holds a curly quote or another special character; copy it again")
    return key


class Model(Table):
    provider: Literal["anthropic", "openai", "openrouter", "bedrock", "vertex", "whisper"] = "anthropic"
    """Whose API it speaks. For local servers, Azure, Gemini or Mistral, `"openai"` with a `base_url`.
    `"whisper"` transcribes speech on this machine."""
    model: Annotated[str, Field(min_length=1)]
    """The provider's id for the model."""
    api_key: Annotated[Secret, AfterValidator(_sendable_key)] | None = None
    """The operator's key. Only Bedrock, Vertex and a server at `base_url` may do without one."""
    base_url: Address | None = None
    """For a local server, or a gateway in front of the provider. A query in it goes with each request."""
    headers: Headers = {}
    """Sent with every request, such as the workspace for a key that spans several."""
    region: Annotated[str, Field(pattern="^[a-z0-9-]+$")] | None = None
    """For Bedrock and Vertex, such as `"us-east-1"` or `"global"`."""
    project: Annotated[str, Field(min_length=1)] | None = None
    """For Vertex, the id of the Google Cloud project."""
    api: Literal["responses", "chat_completions"] | None = None
    """Which API `"openai"` speaks. By default, Responses to OpenAI itself and Chat Completions to others."""
    fallback: str | None = None
    """A name under `[models]`, to turn to when this one fails."""
    max_tokens: PositiveInt = 16_000
    """The most that one reply may hold. An answer that is cut off there goes on in a further call."""
    context_tokens: PositiveInt = 128_000
    """A task is compacted at four fifths of this, or sooner if the provider says it is too long."""
    thinking: bool = True
    """Whether an Anthropic model may reason before it answers."""
    effort: str | None = None
    """How hard it reasons, in the provider's words, such as `"low"`."""
    web_search: bool = False
    """Let it use the provider's own web search. Over Chat Completions, OpenAI's needs a search model."""
    stall_seconds: PositiveFloat = 120
    """A reply that stays silent for this long is tried again."""
    prices: Prices | None = None
    """Needed only for a model that the genai-prices library does not know."""

    @model_validator(mode="after")
    def _has_a_key(self) -> Self:
        if not (self.api_key or self.base_url or self.provider in (*CLOUDS, "whisper")):
            raise ValueError("add api_key, or base_url for a local server")
        return self

    @model_validator(mode="after")
    def _has_its_place_in_a_cloud(self) -> Self:
        for key, takers in (("region", CLOUDS), ("project", ("vertex",))):
            if bool(getattr(self, key)) != (self.provider in takers):
                fix = f"add {key}" if self.provider in takers else f"remove {key}"
                raise ValueError(f"{key} goes with {' and '.join(takers)} alone, and is needed there; {fix}")
        if self.web_search and self.provider == "bedrock":
            raise ValueError("Bedrock has no web search of its own; remove web_search, and set up [web]")
        return self

    @model_validator(mode="after")
    def _has_a_choice_of_api(self) -> Self:
        if self.api and self.provider != "openai":
            raise ValueError('api is only for provider = "openai"; remove it')
        return self

    @property
    def uses_responses(self) -> bool:
        if self.api or self.provider != "openai":
            return self.api == "responses"
        if urlsplit(self.base_url or "").path.endswith("/responses"):
            return True
        at_openai = not self.base_url or f".{urlsplit(self.base_url).hostname}".endswith(".api.openai.com")
        return at_openai and "-search-" not in self.model  # Its search models have only Chat Completions.


@_with_a_key_for_each_platform(lambda platform: (platform.settings | None, None))
class Agent(Restricted):
    description: str = ""
    """What it is for. Both people and the model are told."""
    instructions: str = ""
    """More for its system prompt."""
    model: str = "default"
    """A name under `[models]`."""
    transcription_model: str | None = None
    """A name under `[models]`, which turns voice notes and recordings into text."""
    token: Secret | None = None
    """Makes it an external agent: it uses no model here, and its own harness claims tasks with this."""
    tools: list[str] = ["*"]
    """The built-in, forge and `[tools]` tools it may use. `*` leaves out commits, pushes and `[tools]`."""
    skills: list[str] = ["*"]
    """The skills it may read. Patterns may hold `*`."""
    forges: list[str] = []
    """Names under `[forges]`."""
    mcp: list[str] = []
    """Names under `[mcp]`. Their tools are called `SERVER__TOOL`."""
    knowledge: list[str] = []
    """Names under `[knowledge]`: the documents that it may search."""
    ask: list[str] = []
    """Tools that need approval although they are not irreversible."""
    two_approvals: list[str] = []
    """Tools that two different people must approve."""
    grants: dict[str, Grant] = {}
    """Standing permissions, by tool name."""
    approvals: dict[str, Approval] = {}
    """Who approves a tool and for how long its cards wait, by tool name. Such a tool always asks first."""
    delegates: list[str] = []
    """Other agents whose grants count in subtasks that it gives them. Without this, such calls ask first."""
    approvers: list[str] = []
    """People or groups. They decide in the requester's place, and get each card by DM."""
    notify: list[str] = []
    """Rooms that get a copy of each proposal and question, by id or name, as `"slack:#ops"`."""
    reads: list[str] = []
    """Further rooms that it may read and search, as `"slack:#ops"`, if all who see the task can read them."""
    thread_replies: Literal["all", "mention"] = "all"
    """With `"mention"`, only replies that name the agent, or answer it directly, are said to the task."""
    developer_mode: bool = False
    """Show a finished run's steps as tool names and arguments."""
    max_steps: PositiveInt = 30
    """Tool calls in one run. For an agent whose `tools` name `push_changes`, the default is 100."""
    timeout_seconds: PositiveFloat = 600
    """Working time in one run. Waiting for people does not count. With `push_changes`, 1800 if unset."""
    cooldown_seconds: NonNegativeFloat = 5
    """The least time between the starts of two runs in a thread."""
    max_repeats: PositiveInt = 3
    """How often one call may fail with the same arguments in a run."""
    max_cost: PositiveFloat | None = None
    """Dollars that one run may spend, with its subtasks and all that `auto_continue` adds."""
    auto_continue: Annotated[int, Field(ge=0)] = 0
    """How many more runs a job may roll into when it reaches `max_steps` or `timeout_seconds`."""

    @model_validator(mode="before")
    @classmethod
    def _longer_runs_for_code(cls, table: object) -> object:
        if (
            isinstance(table, dict)
            and isinstance(tools := table.get("tools"), list)
            and "push_changes" in tools
        ):
            return {"max_steps": 100, "timeout_seconds": 1800} | table
        return table

    @property
    def platforms(self) -> list[str]:
        """Those on which it has an account. Every agent is also in the console."""
        return [platform for platform in PLATFORMS if getattr(self, platform)]


class Config(BaseSettings):
    model_config = SettingsConfigDict(extra="forbid", env_prefix="THREADWORK_", env_nested_delimiter="__")

    workspace: Name = "default"
    """Marks this organisation's rows in the database. Changing it starts afresh."""
    data_dir: Path = Path("data")
    """Holds the database, task files and Matrix keys. Relative to the config file."""
    skills: list[Path] = [Path("skills")]
    """Folders of skills, relative to the config file. They add to the shipped ones, or replace them."""
    master_key: Secret | None = None
    """Encrypts stored keys. Without it, a random one is kept in `data_dir`."""
    server: Server = Server()
    storage: Storage = Storage()
    temporal: Temporal | None = None
    retention: Retention = Retention()
    limits: Limits = Limits()
    people: dict[Name, Person] = {}
    groups: dict[Name, Group] = {}
    models: dict[Name, Model] = {}
    web: Web = Web()
    shell: Shell = Shell()
    forges: dict[Name, Forge] = {}
    mcp: dict[Name, Mcp] = {}
    tools: dict[Name, Declared] = {}
    knowledge: dict[Name, Knowledge] = {}
    schedules: dict[Name, Schedule] = {}
    watches: dict[Name, Watch] = {}
    rules: dict[Name, Rule] = {}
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
        entries = {name: getattr(person, platform, None) for name, person in self.people.items()}
        return {name: entry for name, entry in entries.items() if entry}

    def sources(self, handle: str) -> dict[str, Restricted]:
        """By key, the tables that an agent draws on, each of which can be kept to some people and rooms."""
        agent = self.agents[handle]
        tables: dict[str, Restricted] = {f"agents.{handle}": agent}
        for kind in ("forges", "mcp", "tools", "knowledge"):
            known, names = getattr(self, kind), getattr(agent, kind)
            tables |= {f"{kind}.{name}": known[name] for name in names if name in known}
        return tables

    def forge_of(self, knowledge: str) -> str:
        """The one forge that allows a `[knowledge]` table's repository. Empty if there is no such forge."""
        table = self.knowledge[knowledge]
        fitting = [
            name for name, it in self.forges.items() if table.forge in ("", name) and it.allows(table.repo)
        ]
        return fitting[0] if table.repo and len(fitting) == 1 else ""

    def rooms_named(self, handle: str) -> list[tuple[str, str]]:
        """Each key that names a room for this agent, with the entry, such as "slack:#ops"."""
        agent = self.agents[handle]
        named = [(f"agents.{handle}.{key}", e) for key in ("notify", "reads") for e in getattr(agent, key)]
        named += [(f"groups.{name}.room", group.room) for name, group in self.groups.items() if group.room]
        return named + [(f"{at}.rooms", e) for at, table in self.sources(handle).items() for e in table.rooms]

    @property
    def live_member_groups(self) -> set[str]:
        """The groups that a `members` list names, and whose members only a platform knows."""
        live = {name for name, group in self.groups.items() if group.is_live}
        tables = (table for handle in self.agents for table in self.sources(handle).values())
        return live and live.intersection(name for table in tables for name in table.members)

    def policy(self, handle: str) -> Policy:
        agent = self.agents[handle]
        return Policy(handle, agent.ask, agent.two_approvals, agent.grants, agent.delegates, agent.approvals)

    def models_of(self, handle: str) -> list[str]:
        agent = self.agents[handle]
        return [] if agent.token else [agent.model, *filter(None, [self.models[agent.model].fallback])]

    @property
    def models_in_use(self) -> list[str]:
        return sorted({name for handle in self.agents for name in self.models_of(handle)})
