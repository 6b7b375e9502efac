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
from storage import followed_pulls, inbox, notes, signals, triggers
from storage.chat import Json
from storage.database import StorageError, Transaction
from storage.followed_pulls import Pull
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
            stored = await triggers.select(tx, kind="watch")
        tables = [(trigger, cast(Watch, table_of(trigger))) for trigger in stored]
        watches = [(it, watch) for it, watch in tables if source in (it.id, f"forges/{watch.forge}")]
        for trigger, _ in watches:
            await firing.signed_in(workspace, trigger)
        forge = forges.get(source.removeprefix("forges/"))
        take = partial(_from_a_forge, forge) if source.startswith("forges/") else _from_anyone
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
    wanted = event and not watches[0][0].paused and payloads.holds(delivery["body"], watches[0][1].only)
    act = firing.offer if wanted else firing.resolve if event and event.resolves else None
    why = await firing.obstacle(workspace, watches[0][0]) if act else ""
    async with workspace.store.transaction() as tx:
        if act and event:
            await act(tx, workspace, watches[0][0].id, event, why)
        await inbox.done(tx, INBOX, key)


async def _from_a_forge(
    forge: "Forge | None", workspace: Workspace, watches: Watches, key: str, delivery: Json
) -> None:
    seen = payloads.from_a_forge(delivery["event"], delivery["body"], github=forge.github) if forge else None
    allowed = forge and await _hurry_followers(workspace, forge, delivery["body"], seen)
    wanting = [t for t, watch in watches if allowed and seen and not t.paused and seen.fits(watch)]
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


async def _hurry_followers(workspace: Workspace, forge: "Forge", body: Json, seen: Happening | None) -> bool:
    """Have the tasks that wait on this repository look at it. Returns whether watches get the event."""
    if not (
        isinstance(repo := payloads.dig(body, "repository.full_name"), str) and forge.settings.allows(repo)
    ):
        return False
    async with workspace.store.transaction() as tx:
        tx.signal(signals.REPO_CHANGED, f"{forge.name} {repo[:300]}")
        number = seen.facts["number"] if seen and seen.on == "mention" else ""
        # A comment on a followed pull request is answered by the task that opened it.
        return not (
            number.isdecimal() and await followed_pulls.follower(tx, Pull(forge.name, repo, int(number)))
        )


async def _judged(forge: "Forge", seen: Happening) -> tuple[str, bool, str]:
    """The forge's own login, whether this may start work, and why that could not be told."""
    from skills.forge.client import Refused, TooLarge
    from skills.forge.pull_news import collaborates

    try:
        me = (await forge.login()).lower()
        is_its_own = me in map(str.lower, seen.actors) and not await _broke_by_a_merge(forge, seen)
        if is_its_own or (seen.on == "mention" and me not in map(str.lower, seen.concerns)):
            return me, False, ""
        return me, not seen.open_to_anyone or await collaborates(forge, seen.repo, seen.actors[0]), ""
    except (Refused, TooLarge) as error:
        why = f"An event in {seen.repo} is kept for the next start, as its sender could not be checked."
        return "", False, f"{why} {error}"
    except ToolError as error:
        raise Unavailable(str(error)) from None


async def _broke_by_a_merge(forge: "Forge", seen: Happening) -> bool:
    """Tell whether CI failed on a merge. That commit is the bot's in name only if the bot made the merge."""
    from skills.forge.client import Missing

    if seen.on != "ci" or forge.github:
        return seen.on == "ci" and not seen.open_to_anyone and seen.default_branch in seen.branches
    try:  # Gitea names no branch, and finds a pull request only by the commit that merged it.
        return bool(
            await forge.get(f"repos/{quote(seen.repo)}/commits/{quote(seen.facts['commit'], safe='')}/pull")
        )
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
