"""Passes stored webhooks to the watches that want them. Their tasks commit together with the receipt."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast
from urllib.parse import quote

from adapters.errors import Unavailable
from bot.core.config.triggers import Watch
from bot.core.workspace import Workspace
from bot.operations.triggers import firing, payloads
from bot.operations.triggers.definitions import table_of
from bot.operations.triggers.payloads import Happening
from skills.tool import ToolError
from storage import inbox, notes, triggers
from storage.chat import Json
from storage.database import StorageError, Transaction
from storage.triggers import Trigger

if TYPE_CHECKING:
    from skills.forge.client import Forge

log = logging.getLogger(__name__)

INBOX = "webhooks"
BATCH = 20

Forges = Mapping[str, "Forge"]
Watches = list[tuple[Trigger, Watch]]


async def work(workspace: Workspace, forges: Forges, source: str, poked: asyncio.Event) -> None:
    """`source` is "forges/NAME", or the id of a watch."""
    async with workspace.store.reading() as tx:
        rows = await inbox.unread(tx, INBOX, source, BATCH)
    for key, delivery in rows:
        async with workspace.store.reading() as tx:
            active = await triggers.select(tx, kind="watch", paused="")
        tables = [(trigger, cast(Watch, table_of(trigger))) for trigger in active]
        watches = [(it, watch) for it, watch in tables if source in (it.id, f"forges/{watch.forge}")]
        for trigger, _ in watches:
            await firing.signed_in(workspace, trigger)
        take = partial(_from_a_forge, forges) if source.startswith("forges/") else _from_anyone
        try:
            await take(workspace, watches, key, delivery)
        except (Unavailable, StorageError, OSError):
            raise
        except Exception:
            log.exception("A webhook for %s could not be read, and is kept for the next start", source)
            async with workspace.store.transaction() as tx:
                await inbox.set_aside(tx, INBOX, key)
    if len(rows) == BATCH:
        poked.set()


async def _from_anyone(workspace: Workspace, watches: Watches, key: str, delivery: Json) -> None:
    event = payloads.from_anyone(watches[0][1], key, delivery["event"], delivery["body"]) if watches else None
    why = await firing.obstacle(workspace, watches[0][0]) if event else ""
    async with workspace.store.transaction() as tx:
        if event:
            await firing.offer(tx, workspace, watches[0][0].id, event, why)
        await inbox.done(tx, INBOX, key)


async def _from_a_forge(
    forges: Forges, workspace: Workspace, watches: Watches, key: str, delivery: Json
) -> None:
    forge = forges.get(watches[0][1].forge) if watches else None
    seen = forge and payloads.from_a_forge(delivery["event"], delivery["body"], github=forge.github)
    allowed = forge and seen and forge.settings.allows(seen.repo)
    wanting = [trigger for trigger, watch in watches if allowed and seen and seen.fits(watch)]
    if not (forge and seen and wanting):
        async with workspace.store.transaction() as tx:
            return await inbox.done(tx, INBOX, key)
    me, counts, problem = await _judged(forge, seen)
    obstacles = {trigger.id: await firing.obstacle(workspace, trigger) for trigger in wanting if counts}
    async with workspace.store.transaction() as tx:
        news = seen.on != "assigned" or not me or await _newly_assigned(tx, forge.name, seen, me)
        for id, why in obstacles.items() if news else ():
            await firing.offer(tx, workspace, id, seen.event(key, delivery["body"]), why)
        for each in wanting if problem else ():
            if trigger := await triggers.take(tx, each.id):
                await triggers.put(tx, replace(trigger, failure=problem, failed_at=tx.now))
        await (inbox.set_aside if problem else inbox.done)(tx, INBOX, key)


async def _judged(forge: "Forge", seen: Happening) -> tuple[str, bool, str]:
    """The forge's own login, whether this may start work, and why that could not be told."""
    from skills.forge.client import Refused, TooLarge

    try:
        me = (await forge.login()).lower()
        for_another = seen.on == "mention" and me not in map(str.lower, seen.concerns)
        if for_another or me in map(str.lower, seen.actors):
            return me, False, ""
        return me, not seen.open_to_anyone or await _collaborates(forge, seen.repo, seen.actors[0]), ""
    except (Refused, TooLarge) as error:
        why = f"An event in {seen.repo} is kept for the next start, as its sender could not be checked."
        return "", False, f"{why} {error}"
    except ToolError as error:
        raise Unavailable(str(error)) from None


async def _collaborates(forge: "Forge", repo: str, login: str) -> bool:
    """Whoever can be assigned an issue does. Unlike a list of collaborators, any token may ask for that."""
    from skills.forge.client import Missing

    path = f"repos/{quote(repo)}/assignees"
    if not forge.github:
        return any(user["login"] == login for user in await forge.get(path))
    try:
        return bool(login and await forge.read(f"{path}/{quote(login, safe='')}"))
    except Missing:
        return False


async def _newly_assigned(tx: Transaction, forge: str, seen: Happening, me: str) -> bool:
    """Gitea does not say whom an event is about, so the issues that are ours are remembered."""
    issue = f"issue {forge} {seen.repo}#{seen.facts['number']}"
    if me not in map(str.lower, seen.concerns):
        await notes.remove(tx, issue, "assigned")
        return False
    known = await notes.read(tx, issue)
    await notes.write(tx, issue, {"assigned": me})
    assignee = seen.facts["assignee"].lower()
    return seen.facts["action"] == "assigned" and (assignee == me if assignee else not known)
