"""From a file to a checked `Config`."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import BaseModel, SecretStr, ValidationError

from bot.config.errors import ConfigError, suggestion
from bot.config.schema import PLATFORMS, Config
from storage.secrets import Secrets

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile("key|token|secret|pass|credential|auth|dsn", re.IGNORECASE)


@dataclass(frozen=True)
class Loaded:
    config: Config
    folder: Path
    """The config file's."""
    secrets: Secrets

    @property
    def data_dir(self) -> Path:
        return self.folder / self.config.data_dir.expanduser()


def load(path: Path) -> Loaded:
    folder = path.absolute().parent
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        saved = dotenv_values(folder / ".env", encoding="utf-8-sig", interpolate=False)
    except FileNotFoundError:
        raise ConfigError(("", "there is no such file; copy config.example.toml, or pass --config")) from None
    except OSError as error:
        raise ConfigError(("", f"{error.filename} cannot be read: {error.strerror}")) from None
    except UnicodeDecodeError:
        raise ConfigError(("", "it, or the .env beside it, is not UTF-8; save it as UTF-8")) from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(("", f"it is not valid TOML; fix this: {error}")) from None

    used: list[tuple[str, str]] = []
    variables = {name: value for name, value in saved.items() if value is not None} | dict(os.environ)
    tables = _expanded(tables, "", variables, used)
    if unset := [(key, name) for key, name in used if name not in variables]:
        fix = "{} is not set; export it, or put it in a .env file beside this one"
        raise ConfigError(*((key, fix.format(name)) for key, name in unset))
    try:
        config = Config(**tables)
    except ValidationError as error:
        raise ConfigError.of(error) from None
    if problems := list(_loose_ends(config)):
        raise ConfigError(*problems)

    given = [variables[name] for key, name in used if _SECRET_NAME.search(name) or ".env." in key]
    for server in config.mcp.values():
        given += [value for name, value in server.env.items() if _SECRET_NAME.search(name)]
    return Loaded(config, folder, Secrets([*given, *_secrets(config)]))


def _expanded(value: Any, key: str, variables: Mapping[str, str], used: list[tuple[str, str]]) -> Any:
    """`value` with each ${VARIABLE} filled in. Adds each key and variable to `used`."""
    if isinstance(value, dict):
        return {name: _expanded(v, f"{key}.{name}".lstrip("."), variables, used) for name, v in value.items()}
    if isinstance(value, list):
        return [_expanded(item, key, variables, used) for item in value]
    if isinstance(value, str):
        used += [(key, name) for name in _VARIABLE.findall(value)]
        return _VARIABLE.sub(lambda match: variables.get(match[1], ""), value)
    return value


def _secrets(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel | dict):
        for item in dict(value).values():
            yield from _secrets(item)


def _loose_ends(config: Config) -> Iterator[tuple[str, str]]:
    """Problems that no one table shows."""
    admins = {name for name, person in config.people.items() if person.admin}
    for handle, agent in config.agents.items():
        at = f"agents.{handle}"
        for key, names, table in (
            ("model", [agent.model], "models"),
            ("mcp", agent.mcp, "mcp"),
            ("approvers", agent.approvers, "people"),
        ):
            for name in names:
                if name not in (known := getattr(config, table)):
                    yield f"{at}.{key}", f"there is no [{table}.{name}]; {suggestion(name, known)}"
        if not agent.platforms:
            yield at, f"it has no chat account; add [{at}.slack], [{at}.matrix] or [{at}.mattermost]"
        for entry in agent.notify:
            if entry.partition(":")[0] not in agent.platforms:
                yield f"{at}.notify", f'start {entry} with one of the agent\'s platforms, as in "slack:#ops"'
        for name in set(agent.approvers) & config.people.keys():
            if not any(name in config.references(platform) for platform in agent.platforms):
                yield f"{at}.approvers", f"{name} has no account on its platforms; add one to [people.{name}]"
        if agent.two_approvals and len({*admins, *(agent.approvers or ["the requester"])}) < 2:
            yield f"{at}.two_approvals", "only one person could approve; name an admin, or two approvers"
    for platform in PLATFORMS:
        owners: dict[str, str] = {}
        for name, entry in config.references(platform).items():
            if (owner := owners.setdefault(entry, name)) != name:
                yield f"people.{name}.{platform}", f"that account is also {owner}'s; give it to one of them"
