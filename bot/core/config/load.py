"""From a file to a checked `Config`."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import BaseModel, SecretStr, ValidationError
from pydantic_settings import SettingsError

from bot.core.config.checks import loose_ends
from bot.core.config.errors import ConfigError, problems_in
from bot.core.config.pasted import tables_in
from bot.core.config.schema import Config
from storage.chat import Json
from storage.secrets import Secrets, is_plain, is_secret

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PROSE = ("instructions", "description", "prompt", "parameters")


@dataclass(frozen=True)
class Loaded:
    config: Config
    folder: Path
    """The config file's."""
    secrets: Secrets

    @property
    def data_dir(self) -> Path:
        return self.folder / self.config.data_dir.expanduser()


@dataclass(frozen=True, slots=True)
class VariableUse:
    """One ${VARIABLE} in the file."""

    key: str
    name: str
    value: str | None

    @property
    def is_secret(self) -> bool:
        """Whether the variable holds a secret. Under `env` and `headers`, its key and its value count too."""
        value, (*tables, name) = (self.value or "").strip(), self.key.split(".")
        passed_on = tables[-1:] in (["env"], ["headers"])
        return is_secret(self.name, value) or (passed_on and (is_secret(name, value) or not is_plain(value)))


def load(path: Path) -> Loaded:
    tables, uses = read(path)
    if unset := [use for use in uses if use.value is None]:
        fix = "{} is not set; export it, or put it in a .env file beside this one"
        raise ConfigError(*((use.key, fix.format(use.name)) for use in unset))
    try:
        config = Config(**tables)
    except SettingsError as error:
        fix = f"a THREADWORK_ variable for a list or a table must hold JSON; {error}"
        raise ConfigError(("", fix)) from None
    except ValidationError as error:
        empty = {use.key: f"{use.name} is empty; give it a value in .env" for use in uses if not use.value}
        raise ConfigError(*((key, empty.get(key, fix)) for key, fix in problems_in(error))) from None
    if problems := loose_ends(config):
        raise ConfigError(*problems)
    given = [use.value.strip() for use in uses if use.value and use.is_secret]
    settings = list(_settings(config))
    secrets = Secrets(
        [*given, *(it.get_secret_value() for it in settings if isinstance(it, SecretStr))],
        addresses=[it for it in (*settings, *(use.value for use in uses)) if isinstance(it, str)],
    )
    return Loaded(config, path.absolute().parent, secrets)


def read(path: Path) -> tuple[Json, list[VariableUse]]:
    """The file's tables, unchecked, with each ${VARIABLE} filled in. One that is not set is left empty."""
    try:
        text = path.read_text("utf-8-sig")
    except FileNotFoundError:
        raise ConfigError(("", "there is no such file; run `threadwork init`, or pass --config")) from None
    except OSError as error:
        raise ConfigError(("", f"it cannot be read: {error.strerror}")) from None
    except UnicodeDecodeError:
        raise ConfigError(("", "it is not UTF-8; save it as UTF-8")) from None
    uses: list[VariableUse] = []
    return _expanded(tables_in(text), "", saved_beside(path) | dict(os.environ), uses), uses


def saved_beside(path: Path) -> dict[str, str]:
    """The variables in the `.env` beside a config file."""
    try:
        saved = dotenv_values(path.absolute().parent / ".env", encoding="utf-8-sig", interpolate=False)
    except OSError as error:
        raise ConfigError(("", f"the .env beside it cannot be read: {error.strerror}")) from None
    except UnicodeDecodeError:
        raise ConfigError(("", "the .env beside it is not UTF-8; save it as UTF-8")) from None
    return {name: value for name, value in saved.items() if value is not None}


def _expanded(value: Any, key: str, variables: Mapping[str, str], uses: list[VariableUse]) -> Any:
    if isinstance(value, dict):
        return {name: _expanded(v, f"{key}.{name}".lstrip("."), variables, uses) for name, v in value.items()}
    if isinstance(value, list):
        return [_expanded(item, key, variables, uses) for item in value]
    if isinstance(value, str):
        uses += [VariableUse(key, name, variables.get(name)) for name in _VARIABLE.findall(value)]
        return _VARIABLE.sub(lambda match: variables.get(match[1], ""), value)
    return value


def _settings(value: object) -> Iterator[object]:
    """Every value but those written for a model, where an address is as likely to be an example."""
    if isinstance(value, BaseModel):
        value = {name: item for name, item in value if name not in _PROSE}
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _settings(item)
    else:
        yield value
