"""`threadwork token`, `login`, `keys` and `audit`."""

import getpass
import sys
from json import dumps
from typing import Annotated

from cyclopts import App, Parameter

from bot.operations import audit_log, tokens
from bot.operations import keys as model_keys
from bot.surfaces.cli.client import HERE, Where, ask, do, piped, typed
from bot.surfaces.cli.printing import AsJson, remark, say, table, when

token, keys = App(name="token"), App(name="keys")

Who = Annotated[
    str,
    Parameter(help="A name under `[people]`, or an account such as `slack:U123`. By default, the operator."),
]
Model = Annotated[str, Parameter(help="A name under `[models]`.")]


@token.command
async def create(
    person: Who = "", /, *, name: Annotated[str, Parameter(help="What it is for.")] = "", where: Where = HERE
) -> None:
    """Print a new personal token. Only on the bot's host."""
    say(await ask(where, tokens.create_token, person, name))
    holder = person or "the operator, who can open every task,"
    remark(f"It acts as {holder} for a year. It is not shown again.")


@token.command(name="list")
async def list_tokens(*, json: AsJson = False, where: Where = HERE) -> None:
    """List personal tokens."""
    table(
        await ask(where, tokens.list_tokens),
        json,
        "No tokens.",
        id=lambda it: it.id,
        created=lambda it: when(it.created_at),
        expires=lambda it: when(it.expires_at),
        used=lambda it: when(it.used_at),
        person=lambda it: it.name,
        name=lambda it: it.label,
    )


@token.command
async def revoke(id: Annotated[str, Parameter(help="From `token list`.")], /, *, where: Where = HERE) -> None:
    """Revoke a personal token."""
    await do(where, tokens.revoke_token, id)


async def login(person: Who = "", /, *, where: Where = HERE) -> None:
    """Print a one-time link that signs in to the console."""
    say(await ask(where, tokens.create_link, person))
    remark("It works once, within ten minutes.")


@keys.command(name="list")
async def list_keys(*, json: AsJson = False, where: Where = HERE) -> None:
    """List the stored keys by their last four characters."""
    table(
        await ask(where, model_keys.list_keys),
        json,
        "No keys are stored.",
        model=lambda key: key.model,
        key=lambda key: f"…{key.ending}" + ("" if key.in_use else " (not in use: set it again)"),
    )


@keys.command(name="set")
async def set_key(model: Model, /, *, where: Where = HERE) -> None:
    """Store the workspace's own key for a model. It is read from stdin, or asked for unseen."""
    key = typed(lambda: getpass.getpass("Key: ")) if sys.stdin.isatty() else piped()
    await do(where, model_keys.set_key, model, key)


@keys.command
async def remove(model: Model, /, *, where: Where = HERE) -> None:
    """Remove a stored key, so that the one in the config is used again."""
    await do(where, model_keys.remove_key, model)


async def audit(
    *,
    limit: Annotated[int, Parameter(help="About how many entries, up to 500.", show_default=True)] = 50,
    before: Annotated[int | None, Parameter(help="Only entries with an earlier `at`.")] = None,
    json: AsJson = False,
    where: Where = HERE,
) -> None:
    """Show the audit log, newest first."""
    table(
        await ask(where, audit_log.read_audit, limit, before),
        json,
        "The audit log is empty.",
        at=lambda event: when(event.at),
        action=lambda event: event.action,
        by=lambda event: event.actor,
        route=lambda event: event.route,
        task=lambda event: (event.task or "-")[:8],
        detail=lambda event: dumps(event.detail, ensure_ascii=False) if event.detail else "",
    )
