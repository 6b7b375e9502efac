"""Tools declared in the config file: an HTTP call, or a program with a list of arguments."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from yarl import URL

from skills import http, processes, templates
from skills.labels import label
from skills.settings import Declared, plain
from skills.tool import Context, FailedPartway, Tool, ToolError, Unsure
from storage.chat import Json
from storage.parts import Preview


def declared_tool(name: str, settings: Declared, folder: Path | None = None) -> Tool:
    """Make a tool of a `[tools]` table. Its program runs in `folder`, or else where the bot does."""

    async def preview(context: Context, arguments: Json) -> Preview:
        if settings.url:
            # The rest of the address may be a secret, as a webhook's is.
            target = f"{settings.method} to {_request(settings, arguments)[0].host}"
        else:
            target = shlex.join(_command(settings, arguments))
        return Preview(target, (("What it does", settings.description.partition("\n")[0]),))

    async def run(context: Context, arguments: Json) -> str:
        return await (_call(settings, arguments) if settings.url else _run(settings, arguments, folder))

    words = name.replace("_", " ").replace("-", " ").capitalize()
    where = settings.model_dump(include={"command", "url", "method", "body", "parameters"})
    return Tool(
        name=name,
        description=settings.description,
        schema={"type": "object", "properties": {}, "additionalProperties": False} | settings.parameters,
        effect=settings.effect,
        label=partial(label, words, settings.title, settings.parameters),
        run=run,
        preview=preview,
        config=json.dumps([where, plain(settings.env), plain(settings.headers)], sort_keys=True, default=str),
    )


@contextmanager
def _as_bad_arguments() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ToolError(f"Bad arguments: {error}.") from None


def _command(settings: Declared, arguments: Json) -> list[str]:
    with _as_bad_arguments():
        return templates.command(settings.command, settings.defaults | arguments)


def _request(settings: Declared, arguments: Json) -> tuple[URL, Json | None]:
    arguments, placed = settings.defaults | arguments, templates.names(settings.url)
    rest = {name: value for name, value in arguments.items() if name not in placed}
    with _as_bad_arguments():
        url = URL(templates.url(settings.url or "", arguments), encoded=True)
    if settings.body is not None:
        return url, templates.body(settings.body, arguments)
    if settings.method not in ("GET", "DELETE"):
        return url, rest
    lists = {name: value if isinstance(value, list) else [value] for name, value in rest.items()}
    query = [(name, templates.text(item)) for name in lists if name not in url.query for item in lists[name]]
    return url.extend_query(query), None


async def _run(settings: Declared, arguments: Json, folder: Path | None) -> str:
    env = processes.environment(plain(settings.env))
    ran = await processes.run(_command(settings, arguments), env, folder, seconds=settings.timeout_seconds)
    if ran.status is None or ran.status < 0:
        raise Unsure(ran.report[-500:])
    if ran.status:
        raise FailedPartway(ran.report)
    return ran.report


async def _call(settings: Declared, arguments: Json) -> str:
    url, body = _request(settings, arguments)
    answer = await http.request(
        settings.method,
        url,
        headers=plain(settings.headers),
        json=body,
        seconds=settings.timeout_seconds,
        most_bytes=processes.MOST_OUTPUT,
    )
    said = f"{url.host} answered {answer.status}."
    if 300 <= answer.status < 400:
        # A form is often answered with a redirect once it has been acted on.
        raise Unsure(f"{said} That is a redirect, which is not followed.")
    if answer.status >= 500:
        raise Unsure(f"{said} {answer.text[:300]}".strip())
    if answer.status >= 400:
        raise ToolError(f"{said} {answer.text[:4000]}".strip())
    return (answer.text or said) + ("" if answer.whole else "\n[The rest was too long to keep.]")
