"""Sends an account's outbox: each thread in order, and each post once."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from adapters.errors import Gone, RateLimited, Refused, Unavailable
from adapters.interface import Account, Place
from adapters.markdown import literal
from adapters.posts import File, Post
from bot.core.lanes import Lanes
from bot.delivery.sending.budget import Budget, Urgency
from bot.delivery.sending.plan import SENT, STALE, Job, Page, Request, Sent
from bot.delivery.view.wanted import Wanted
from skills.reading import diagrams
from storage import outbox, signals, tasks
from storage.database import Store, Transaction
from storage.outbox import OutboxEntry
from storage.retrying import nap

log = logging.getLogger(__name__)

SLOW_TO_DRAW = 2000
"""Characters of Markdown past which a post is drawn off the event loop."""
BUSY_PAST = 3
"""With more lanes than this waiting for the budget, a person gives way to the rest."""


class Sender:
    def __init__(self, store: Store, name: str, account: Account, alone: Callable[[], bool]) -> None:
        self._store, self._name, self._alone = store, name, alone
        self._writer, self._directory = account.writer, account.directory
        self._budget = Budget()
        self._lanes = Lanes(f"Sending as {name}", self._work)
        self._in_doubt: set[str] = set()
        """Lanes whose last request may have arrived unnoted."""
        self._queues: defaultdict[str, set[str]] = defaultdict(set)
        """By requester: the lanes that have had to wait for the budget."""
        self._queue_of: dict[str, set[str]] = {}
        self._rescans = Lanes(f"Sending as {name}", lambda key, poked: self.start())

    async def start(self) -> None:
        """Send all that is pending, and whatever is signalled from now on."""
        async with self._store.reading() as tx:
            self._store.listen(signals.OUTBOX.of(self._name), self._lanes.poke, if_missed=self._rescans.poke)
            for lane in await outbox.pending_lanes(tx, self._name):
                self._in_doubt.add(lane)
                self._lanes.poke(lane)

    async def close(self, grace: float) -> None:
        await self._rescans.close()
        await self._lanes.close(grace)

    async def posted_at(self, entry: OutboxEntry) -> int | None:
        """When the last page of an entry's post appeared, on the platform's clock."""
        job = Job(entry, self._writer)
        if (missing := len(job.pages) - len(job.sent.pages)) > 1:
            return None
        mark = job.sent.pages[-1].mark if job.sent.pages and missing < 1 else job.page_mark
        found = await self._writer.find(_place(job), mark) if job.room else None
        return found.at if found else None

    async def _work(self, lane: str, poked: asyncio.Event) -> None:
        in_doubt = lane in self._in_doubt
        try:
            jobs = await self._jobs(lane)
            while jobs:
                await self._step(jobs, poked, in_doubt)
                if poked.is_set():
                    poked.clear()
                    jobs = await self._jobs(lane)
        except Exception:
            self._in_doubt.add(lane)
            raise
        finally:
            self._queue_of.pop(lane, set()).discard(lane)

    async def _jobs(self, lane: str) -> list[Job]:
        async with self._store.reading() as tx:
            jobs = [Job(entry, self._writer) for entry in await outbox.pending(tx, self._name, lane)]
        for job in jobs:
            if job.wanted.post and len(job.wanted.post.text) > SLOW_TO_DRAW:
                await asyncio.to_thread(getattr, job, "pages")
        for job in jobs if lane in self._in_doubt else ():
            await self._look_for(job)
        self._in_doubt.discard(lane)
        return jobs

    async def _step(self, jobs: list[Job], poked: asyncio.Event, in_doubt: bool) -> None:
        """Make the most urgent request that the budget allows, or wait. Finished jobs leave the list."""
        requests = [(job, job.next()) for job in jobs]
        ready = sorted(((j, r) for j, r in requests if r), key=lambda pair: pair[1].urgency)
        if not ready:
            await self._note(jobs[:])
            jobs.clear()
            return
        waits, busy = [], len(self._queue_of.get(jobs[0].entry.lane, ())) > BUSY_PAST
        for job, request in ready:
            limit = self._writer.limit(request.action, job.room or job.entry.person or "")
            if wait := self._budget.take(limit, request.urgency, time.monotonic(), busy=busy):
                if job.may_post_instead(request) and not in_doubt:  # Or the edit may have been made.
                    job.sent.stale += [page.message for page in job.sent.pages]
                    job.sent.pages = []
                    return await self._note([job])
                waits.append(wait)
                if request.urgency == Urgency.NEEDED:
                    break
                continue
            try:
                await self._send(job, request)
            except RateLimited as error:
                self._budget.refused(limit, error.retry_after, time.monotonic())
                return
            except Refused as error:
                if not await self._after_refusal(job, request, error):
                    await self._note([job], give_up=True)
                    jobs.remove(job)
                    return
            await self._note([job, *(other for other, request in requests if not request)])
            jobs[:] = [job for job in jobs if job.next()]
            return
        await self._queue(jobs[0].entry)
        await nap(poked, min(waits))

    async def _queue(self, entry: OutboxEntry) -> None:
        """Count a waiting lane against its requester. Notices that belong to no task share one queue."""
        if entry.lane not in self._queue_of:
            async with self._store.reading() as tx:
                task = await tasks.find(tx, entry.task or "")
            queue = self._queue_of[entry.lane] = self._queues[task.requester.account if task else ""]
            queue.add(entry.lane)

    async def _send(self, job: Job, request: Request) -> None:
        writer, sent = self._writer, job.sent
        job.room = job.room or await self._directory.dm(job.entry.person or "")
        place = _place(job)
        if not self._alone():
            raise Unavailable("another process may have taken this account over")
        match request.action:
            case "post":
                page, digest = job.pages[request.page]
                sent.pages.append(Page(await writer.post(place, job.page_mark, page), job.page_mark, digest))
                sent.posted += 1
            case "edit":
                (page, digest), there = job.pages[request.page], sent.pages[request.page]
                await writer.edit(place, there.message, there.mark, page)
                there.digest = digest
            case "delete":
                stale = request.page == STALE
                await writer.delete(place.room, sent.stale[-1] if stale else sent.pages[-1].message)
                _forget(sent, request.page)
            case "upload":
                assert job.wanted.post
                file = job.wanted.post.files[sent.files]
                await writer.upload(place, job.file_mark, file.name, await _content(file))
                sent.files += 1
            case "react":
                # Noted first, or one that arrived unnoted would stay for good once it is no longer wanted.
                target, _ = sent.reactions.setdefault(request.emoji, (job.reaction_target or "", ""))
                await self._note([job])
                sent.reactions[request.emoji] = target, await writer.react(place.room, target, request.emoji)
            case "unreact":
                await writer.unreact(place.room, *sent.reactions[request.emoji])
                del sent.reactions[request.emoji]

    async def _look_for(self, job: Job) -> None:
        post, sent = job.wanted.post, job.sent
        try:
            if post and not job.room and job.entry.person:
                job.room = await self._directory.dm(job.entry.person)
            if post and (found := await self._writer.find(_place(job), job.page_mark)):
                sent.pages.append(Page(found.id, job.page_mark))
                sent.posted += 1
                await self._note([job])
            if post and post.files and await self._writer.find(_place(job), job.file_mark):
                sent.files += 1
                await self._note([job])
        except Refused as error:
            log.warning("%s could not look for an earlier copy of a post: %s", self._name, error)

    async def _after_refusal(self, job: Job, request: Request, error: Refused) -> bool:
        """Find another way to send what the platform refused, and return whether there is one."""
        entry, post, sent = job.entry, job.wanted.post, job.sent
        if request.action in ("react", "unreact"):
            sent.reactions.pop(request.emoji, None)
        if request.action == "unreact":
            return True
        if request.action == "delete":
            _forget(sent, request.page)
            return True
        if isinstance(error, Gone) and request.action == "edit":
            _forget(sent, request.page)
            return bool(post and (post.kind != "card" or post.buttons))
        log.warning("%s could not %s in %s: %s", self._name, request.action, job.room, error)
        if request.action == "upload" and post:
            text = f"I could not attach {literal(post.files[sent.files].name)}. {literal(str(error))}"
            await self._tell(entry, job.file_mark, text, room=job.room, thread=_place(job).thread)
            sent.files += 1
            return True
        in_a_tasks_room = entry.thread or (job.wanted.starts_thread and not entry.person)
        if request.urgency != Urgency.NEEDED or sent.diverted or not (entry.task and in_a_tasks_room):
            return False
        async with self._store.reading() as tx:
            task = await tasks.home_of(tx, await tasks.get(tx, entry.task))
        try:
            job.room = await self._directory.dm(task.requester.id)
        except Refused:
            sent.pages.clear()  # Progress that could not become the answer does not count as showing it.
            return False
        text = literal(f"I cannot post in the thread of “{task.title}”, so it goes on here. {error}")
        await self._tell(entry, f"{task.id}.diverted", text, room=job.room)
        job.sent = Sent(posted=sent.posted + 1, diverted=True)
        return True

    async def _tell(
        self, cause: OutboxEntry, key: str, text: str, room: str | None, thread: str | None = None
    ) -> None:
        wanted, about = Wanted(Post("notice", text=text)).encoded(), cause.task or cause.about
        async with self._store.transaction() as tx:
            await outbox.want(tx, OutboxEntry(key, self._name, wanted, room, thread=thread, about=about))

    async def _note(self, jobs: list[Job], *, give_up: bool = False) -> None:
        async with self._store.transaction() as tx:
            tx.lock(jobs[0].entry.lane)
            for job in jobs:
                if job.wanted.starts_thread and job.sent.pages and await self._root_is_taken(tx, job):
                    job.sent.pages.clear()
                first = job.sent.pages[0].message if job.sent.pages else None
                sent, complete = SENT.dump_json(job.sent).decode(), give_up or not job.next()
                await outbox.note_sent(tx, job.entry, sent, job.room, first, complete=complete)
                if job.wanted.starts_thread and job.entry.task and first:
                    await tasks.settle_in(tx, job.entry.task, job.room or "", first)

    async def _root_is_taken(self, tx: Transaction, job: Job) -> bool:
        """Whether a reply came before this root was noted, and has started a task of its own under it."""
        platform = self._name.partition("/")[0]
        task = await tasks.in_thread(tx, platform, job.room or "", job.sent.pages[0].message)
        return task is not None and task.id != job.entry.task


def _place(job: Job) -> Place:
    return Place(job.room or "", None if job.sent.diverted else job.entry.thread)


def _forget(sent: Sent, page: int) -> None:
    gone = sent.stale.pop() if page == STALE else sent.pages.pop(page).message
    sent.reactions = {emoji: at for emoji, at in sent.reactions.items() if at[0] != gone}


async def _content(file: File) -> bytes:
    if file.mermaid:
        if picture := await diagrams.drawn(file.mermaid, as_png=True):
            return picture
        raise Refused("Its Mermaid cannot be drawn. Ask me to correct it.")
    try:
        return await asyncio.to_thread(Path(file.path).read_bytes) if file.path else file.text.encode()
    except OSError as error:
        raise Refused(f"It cannot be read: {error.strerror}.") from None
