"""The config tables of the tools that reach outside the bot."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, SecretStr, field_validator, model_validator

from skills import templates
from skills.commands import check_command
from skills.labels import PLACE
from storage.secrets import is_secret
from storage.settings import Address, Restricted, Secret, Table


def plain(values: Mapping[str, str | SecretStr]) -> dict[str, str]:
    return {name: v if isinstance(v, str) else v.get_secret_value() for name, v in values.items()}


def _secrets_marked(values: dict[str, str | SecretStr]) -> dict[str, str | SecretStr]:
    return {name: SecretStr(v) if is_secret(name, v) else v for name, v in plain(values).items()}


def _sendable(headers: dict[str, str | SecretStr]) -> dict[str, str | SecretStr]:
    for name, value in plain(headers).items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name) or not re.fullmatch("[ -~]*", value):
            raise ValueError(f"write the header {name} on one line, in ASCII")
    return headers


def _host(text: str) -> str:
    if not re.fullmatch(r"(\*|(\*\.)?[\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d+)?", text, re.ASCII):
        raise ValueError('write a host alone, such as "wiki.example.org", "*.example.org" or "wiki:8080"')
    return text.lower()


def _mountable(path: Path) -> Path:
    if not path.is_absolute() or ".." in path.parts or ":" in str(path):
        raise ValueError('write a full path with no ".." or ":" in it, such as "/opt/node"')
    if path.parts[1:2] in ((), ("dev",), ("proc",), ("run",), ("sys",)):
        raise ValueError(f"{path} would let commands out of the sandbox; name a toolchain's own folder")
    return path


Variables = Annotated[dict[str, str | SecretStr], AfterValidator(_secrets_marked)]
"""A value is a secret if its name looks like a secret's."""
Headers = Annotated[Variables, AfterValidator(_sendable)]
Host = Annotated[str, AfterValidator(_host)]


class Web(Table):
    trusted_hosts: list[Host] = []
    """Any address on these hosts is fetched unasked. Write `"host"`, `"*.domain"` or `"host:port"`."""
    private_hosts: list[Host] = []
    """Hosts that may be fetched although their address is private, loopback or link-local."""
    searxng_url: Address | None = None
    """A SearXNG server with the `json` format turned on. It gives agents `web_search`."""
    brave_api_key: Secret | None = None
    """Instead of `searxng_url`, a key for Brave's search API."""
    brave_url: Address = "https://api.search.brave.com"
    """Where Brave's API is."""
    timeout_seconds: PositiveFloat = 30
    """How long a download or a search may take, and then how long turning it into text may take."""
    download_megabytes: PositiveFloat = 20
    """The largest page or PDF."""

    @model_validator(mode="after")
    def _one_search_engine(self) -> Self:
        if self.searxng_url and self.brave_api_key:
            raise ValueError("set searxng_url or brave_api_key, and not both")
        return self


class Shell(Table):
    timeout_seconds: PositiveFloat = 300
    """How long one command may take."""
    memory_megabytes: Annotated[int, Field(ge=32)] = 1024
    """How much memory a command's processes may hold together."""
    file_megabytes: Annotated[int, Field(ge=1)] = 200
    """The largest file a command may write, and the size of its temporary folder."""
    mounts: list[Annotated[Path, AfterValidator(_mountable)]] = []
    """Further folders and files that commands can read, such as toolchains. Each one's `bin` is on `PATH`."""
    allowed_hosts: list[Host] = []
    """The hosts that commands may reach unasked. Write `"host"`, `"*.domain"` or `"host:port"`."""
    private_hosts: list[Host] = []
    """Allowed hosts that may be reached although their address is private, loopback or link-local."""


class _Outside(Restricted):
    """Something that is reached by running a program, or over HTTP."""

    command: list[str] = []
    """The program and its arguments, run in the config file's folder with no shell."""
    env: Variables = {}
    """The program's environment. It inherits only HOME, LANG, LOGNAME, PATH, SHELL, TERM and USER."""
    url: str | None = None
    headers: Headers = {}
    """Sent with every request to `url`."""
    timeout_seconds: PositiveFloat = 120
    """How long one call may take."""

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('set either command = ["program", "argument"] or url, and not both')
        if self.headers if self.command else self.env:
            raise ValueError(
                "headers go with url, and env goes with command; take out the one that is unused"
            )
        return self


class Mcp(_Outside):
    url: Address | None = None
    """Instead of `command`, for a server that speaks streamable HTTP."""
    read: list[str] = []
    """Tools that change nothing. Patterns may hold `*`."""
    write: list[str] = []
    """Tools whose changes a person can take back. Every tool in neither list asks first."""
    hide: list[str] = []
    """Tools that no agent is offered."""
    titles: dict[str, str] = {}
    """By tool, what cards and step lists call a call, such as `"Deploy {service}"`."""
    trust_annotations: bool = False
    """Let the server's own hints class the tools that are in neither list."""
    start_seconds: PositiveFloat = 30
    """How long it may take to start and list its tools."""


class Declared(_Outside):
    description: Annotated[str, Field(min_length=1)]
    """What the tool does. The model reads it, and so does whoever approves a call."""
    title: str | None = None
    """What cards and step lists call a call, such as `"Roll back {service} to {version}"`."""
    effect: Literal["read", "write", "irreversible"] = "irreversible"
    """Its class. An irreversible tool asks first."""
    parameters: dict[str, Any] = {}
    """A JSON schema of its arguments. `{name}` in `command`, `url` or `body` stands for one of them."""
    url: str | None = None
    """Instead of `command`, the address to call."""
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    """The HTTP method."""
    body: dict[str, Any] | None = None
    """The JSON to send. By default the arguments not in `url`, which GET and DELETE put in the query."""

    @field_validator("parameters")
    @classmethod
    def _a_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        from skills.schemas import flaw

        if problem := flaw({"type": "object"} | schema):
            raise ValueError(f"write a JSON schema of an object: {problem}")
        if stray := schema.keys() - {"type", "properties", "required", "additionalProperties", "$defs"}:
            raise ValueError(f"put {min(stray)} under parameters.properties, or take it out")
        return schema

    @model_validator(mode="after")
    def _arguments_stay_data(self) -> Self:
        properties = self.parameters.get("properties", {})
        placed = templates.names([self.command, self.url, self.body]) | set(PLACE.findall(self.title or ""))
        if unknown := placed - properties.keys():
            raise ValueError(f"{{{min(unknown)}}} is not an argument; add it to parameters.properties")
        optional = properties.keys() - {*self.parameters.get("required", ()), *self.defaults}
        if self.url:
            templates.check_url(self.url, optional)
        else:
            check_command(self.command, properties, optional)
        return self

    @property
    def defaults(self) -> dict[str, Any]:
        properties = self.parameters.get("properties", {}).items()
        return {name: it["default"] for name, it in properties if isinstance(it, dict) and "default" in it}
