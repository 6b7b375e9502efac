"""Reading a config as people copy it in: inside a Markdown fence, or with an MCP server's README. Pure."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from bot.core.config.errors import ConfigError, toml_fix
from storage.chat import Json
from storage.secrets import is_plain, is_secret, passwords_in

_FENCE = re.compile(r"\s*(```|~~~)")
_SERVERS_IN_JSON = re.compile(r'"(?:mcpServers|servers)"\s*:\s*')
_AN_EXAMPLE = '[mcp.NAME]\ncommand = ["npx", "-y", "PACKAGE"]\nenv.API_TOKEN = "${API_TOKEN}"'
_TRANSPORTS = ("stdio", "http", "streamable-http", "streamableHttp")


def tables_in(text: str) -> Json:
    """Parse a config, leaving out a Markdown fence around it. A fence inside a string stays."""
    lines = text.split("\n")
    while True:
        try:
            return _with_servers_as_ours(tomllib.loads("\n".join(lines)))
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"line (\d+)", str(error))
            at = int(line[1]) - 1 if line else len(lines) - 1
            if not _FENCE.match(lines[at]):
                raise ConfigError(("", _json_fix("\n".join(lines[at:])) or toml_fix(text, error))) from None
            lines[at] = ""


def _with_servers_as_ours(tables: Json) -> Json:
    servers: Json = {}
    for heading in ("mcp", "mcpServers", "mcp_servers"):
        for name, server in tables.pop(heading).items() if isinstance(tables.get(heading), dict) else ():
            if name in servers:
                raise ConfigError((f"mcp.{name}", f"it is there twice; take out [{heading}.{name}]"))
            servers[name] = _as_ours(f"mcp.{name}", server) if isinstance(server, dict) else server
    return {"mcp": servers} | tables if servers else tables


def _as_ours(key: str, server: Json) -> Json:
    """One server's settings, from those that other MCP clients take."""
    ours = dict(server)
    if ours.pop("type", "stdio") not in _TRANSPORTS:
        fix = "only stdio and streamable HTTP work; take it out, and use the address that ends in /mcp"
        raise ConfigError((f"{key}.type", fix))
    for name in ("autoApprove", "alwaysAllow"):
        if ours.pop(name, None):
            raise ConfigError((f"{key}.{name}", "name the tools that need no approval under read or write"))
    if ours.get("disabled") is False:
        del ours["disabled"]
    if "serverUrl" in ours and "url" not in ours:
        ours["url"] = ours.pop("serverUrl")
    if isinstance(command := ours.get("command"), str):
        if " " in command.strip() and "args" not in ours:
            fix = 'write each word apart, as in command = ["npx", "-y", "PACKAGE"]'
            raise ConfigError((f"{key}.command", fix))
        command = [command]
    if isinstance(command, list):
        if not isinstance(arguments := ours.pop("args", []), list):
            raise ConfigError((f"{key}.args", 'write a list, such as ["-y", "PACKAGE"]'))
        ours["command"] = [*command, *arguments]
    return ours


def _json_fix(rest: str) -> str:
    """Say how to write pasted JSON as TOML, if `rest` begins with a list of MCP servers. Otherwise empty."""
    if not (rest.lstrip().startswith(("{", '"')) and (found := _SERVERS_IN_JSON.search(rest))):
        return ""
    tables = []
    with suppress(json.JSONDecodeError):
        servers = json.JSONDecoder().raw_decode(rest, found.end())[0]
        for name, server in servers.items() if isinstance(servers, dict) else ():
            tables += ["\n".join(_as_toml(name, server))] if isinstance(server, dict) else []
    fix = "it holds JSON, and must be TOML. Put this in its place, put the value of any ${NAME} in .env"
    fix += ", and add each server's name to an agent's mcp list:"
    return "\n\n".join([fix, *(tables or [_AN_EXAMPLE])])


def _as_toml(name: str, server: Json) -> Iterator[str]:
    """Write MCP servers as TOML, with a variable in place of each secret, since the error may be logged."""
    name = re.sub("[^a-z0-9_-]+", "-", name.lower()).strip("-")
    yield f"[mcp.{name}]"
    for key, value in _as_ours(f"mcp.{name}", server).items():
        if isinstance(value, dict):
            for inner, text in ((inner, str(text)) for inner, text in value.items()):
                hidden = is_secret(inner, text) or not is_plain(text)
                yield f"{key}.{inner} = {_written(_variable(inner) if hidden else _shown(name, text))}"
        elif key == "command" and isinstance(value, list):
            words = [str(word) for word in value]
            flags = [word if re.fullmatch(r"--[\w-]+", word) else "" for word in words]
            pairs = zip(["", *flags], words, strict=False)
            shown = [_variable(flag) if is_secret(flag, word) else _shown(name, word) for flag, word in pairs]
            yield f"command = {_written(shown)}"
        else:
            yield f"{key} = {_written(_shown(name, value) if isinstance(value, str) else value)}"


def _shown(server: str, text: str) -> str:
    for value, before, after, _ in list(passwords_in(text)):
        text = text.replace(before + value + after, before + _variable(f"{server} password") + after)
    return text


def _variable(name: str) -> str:
    return "${" + re.sub(r"\W+", "_", name).strip("_").upper() + "}"


def _written(value: Any) -> str:
    """Write a value as TOML, which has the same strings, numbers and lists as JSON."""
    return json.dumps(value, ensure_ascii=False)
