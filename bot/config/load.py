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

from bot.config.checks import loose_ends
from bot.config.errors import ConfigError
from bot.config.schema import Config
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
    if problems := list(loose_ends(config)):
        raise ConfigError(*problems)

    given = [
        variables[name].strip()
        for key, name in used
        if _SECRET_NAME.search(name) or ".env." in key or ".headers." in key
    ]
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
