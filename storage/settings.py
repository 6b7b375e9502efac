"""What every table in the config file has in common."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, HttpUrl, SecretStr, TypeAdapter


class Table(BaseModel):
    """A table of the config file. A validator's `ValueError` follows the key's name, and gives the fix."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


def _address(text: str) -> str:
    try:
        TypeAdapter(HttpUrl).validate_python(text)
    except ValueError:
        raise ValueError("write a full address that starts with https:// or http://") from None
    return text.rstrip("/")


def _filled(secret: SecretStr) -> SecretStr:
    if not (value := secret.get_secret_value().strip()):
        raise ValueError("it is empty; put the value here, or name a variable that holds it")
    if not value.isprintable():
        raise ValueError("it holds a line break or an invisible character; copy it again")
    return SecretStr(value)


Address = Annotated[str, AfterValidator(_address)]
"""A web address, without a slash at the end."""
Secret = Annotated[SecretStr, AfterValidator(_filled)]
"""A value that is kept out of prompts, steps, messages and logs."""


class Restricted(Table):
    members: list[str] = []
    """People or groups. If set, only they may use it."""
    rooms: list[str] = []
    """Rooms by id or name, as `"slack:#ops"`. If set, it is used only in them."""
