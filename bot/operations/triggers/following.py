"""Looking at what tasks wait for on a forge, and at the pull requests that they follow.

A webhook only has this done sooner, so the outcome is the same with and without one.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from urllib.parse import quote

from adapters.markdown import literal
from bot.core.access import still_a_member
from bot.core.workspace import Workspace
from bot.engine.tasks import outside_news
from skills.forge import awaiting, pull_news
from skills.forge.awaiting import Awaited
from skills.forge.client import Forge
from skills.forge.pull_news import News
from skills.forge.repo import Repo
from storage import followed_pulls, tasks
from storage.chat import Json
from storage.followed_pulls import Pull
from storage.journal import Journal, announce
from storage.record import Record
from storage.steps import Waiting, Woken
from storage.tasks import Task

MOST_ROUNDS = 5
"""How often news wakes a task with no word from a person between, so that it and CI cannot loop."""
_HAPPENED = {
    "checks": "checks failed",
    "review": "a reviewer asked for changes",
    "comment": "a collaborator named you in a comment",
}


async def look_at_checks(workspace: Workspace, forges: Mapping[str, Forge], awaited: Awaited) -> None:
    """Wake the calls that wait for these checks, if they have ended or are now out of bounds."""
    forge = _still_allowed(forges, awaited)
    if not forge or await awaiting.is_over(await Repo.open([forge], awaited.repo), awaited):
        async with workspace.store.transaction() as tx:
            await announce(tx, str(awaited))


async def look_at_pull(workspace: Workspace, forges: Mapping[str, Forge], pull: Pull) -> None:
    """Pass on to its task whatever is new on a pull request. Each piece of news comes once."""
    async with workspace.store.reading() as tx:
        if not (follower := await followed_pulls.follower(tx, pull)):
            return
        task, seen = await tasks.get(tx, follower[0]), follower[1]
    forge = _still_allowed(forges, pull)
    repo = await Repo.open([forge], pull.repo) if forge and _may_use(workspace, task, forge) else None
    found = await repo.find(f"pulls/{pull.number}") if repo else None
    if not (repo and found and found["state"] == "open"):
        return await _end(workspace, pull, found)
    if not (fresh := [news for news in await pull_news.on(repo, found) if news.key not in seen]):
        return
    if not await still_a_member(workspace, task.requester):
        return await _end(workspace, pull, None)
    authors = {news.by for news in fresh if news.by}
    trusted = {"", *[by for by in authors if await pull_news.collaborates(repo.forge, repo.name, by)]}
    await _pass_on(workspace, pull, [news for news in fresh if news.by in trusted], fresh)


def _still_allowed(forges: Mapping[str, Forge], subject: Awaited | Pull) -> Forge | None:
    forge = forges.get(subject.forge)
    return forge if forge and forge.settings.allows(subject.repo) else None


def _may_use(workspace: Workspace, task: Task, forge: Forge) -> bool:
    tables = workspace.config.agents.get(task.agent), forge.settings
    return all(it and workspace.roles.permits(it, task.requester, task.platform, task.room) for it in tables)


async def _pass_on(workspace: Workspace, pull: Pull, counting: Sequence[News], fresh: Sequence[News]) -> None:
    async with workspace.store.transaction() as tx:
        tx.lock(f"following {pull}")
        if not (follower := await followed_pulls.follower(tx, pull)):
            return
        journal, seen = await Journal.of(tx, follower[0]), follower[1]
        record = journal.record
        due = {news.key for news in fresh if not _is_about(news, record.waiting)} - seen
        await followed_pulls.note_seen(tx, pull, seen | due)
        new = [news for news in counting if news.key in due and not _came_as_a_result(news, record)]
        if new and outside_news.can_hear(journal):
            data = [json.dumps({news.kind: news.facts}, ensure_ascii=False) for news in new]
            outside_news.add_as_data(workspace, journal, str(pull), data)
            happened = ", and ".join(dict.fromkeys(_HAPPENED[news.kind] for news in new))
            why = f"On {pull}, which this task opened, {happened}. Deal with it as far as you were asked to."
            await outside_news.wake(journal, why, MOST_ROUNDS)


def _is_about(news: News, wait: Waiting | Woken | None) -> bool:
    """Tell whether these are the failed checks of the commit that a call waited for."""
    awaited = Awaited.named(wait.event) if isinstance(wait, Waiting) else None
    return bool(awaited and news.kind == "checks" and awaited.sha == news.facts["commit"])


def _came_as_a_result(news: News, record: Record) -> bool:
    """Tell whether these checks have ended a wait, so that the agent knows of them."""
    pairs = (pair for use in record.uses.values() for pair in pairwise(use.waits))
    return any(isinstance(end, Woken) and end.by == "event" and _is_about(news, wait) for wait, end in pairs)


async def _end(workspace: Workspace, pull: Pull, closed: Json | None) -> None:
    """Stop following. The thread is told if that is because the pull request was merged or closed."""
    async with workspace.store.transaction() as tx:
        tx.lock(f"following {pull}")
        if not (follower := await followed_pulls.follower(tx, pull)):
            return
        await followed_pulls.remove(tx, pull)
        journal = await Journal.of(tx, follower[0])
        if closed and outside_news.can_hear(journal):
            fate = "was merged" if closed["merged"] else "was closed without a merge"
            outside_news.add_as_data(workspace, journal, str(pull), [f"It {fate}."])
            link = f"[{literal(str(pull))}](<{quote(closed['html_url'], safe='%/:')}>)"
            await outside_news.tell(
                journal, f"pull{len(journal.record.steps)}", f"{link} {fate}.", notify=False
            )
            await journal.save_without_waking()
