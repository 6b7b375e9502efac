"""What people do in a room, and what they are owed for it. They see only the platform and the ledger."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from benchmarks.crash.agent import answered
from benchmarks.crash.ledger import Ledger
from tests.platforms import Chat, Seen
from tests.stand_ins.mattermost.site import ApiError

AGAIN_AFTER, AGAIN_AFTER_A_KILL = 20, 1
"""Seconds for which a person watches a button do nothing."""
EFFECT = re.compile(r"job\w+try\d+")


@dataclass
class Notes:
    """What the people wrote down, for the judge."""

    owed: set[str] = field(default_factory=set)
    """Codes that need one answer each."""
    approved: set[str] = field(default_factory=set)
    """Effects that their requester approved before they happened."""
    paid: set[str] = field(default_factory=set)
    """Codes for which one effect must have happened."""
    to_stop: dict[str, str] = field(default_factory=dict)
    """The thread of each code that is to be stopped."""
    stopped: dict[str, int] = field(default_factory=dict)
    """For each code, its `activity` when its thread first said so."""
    kills: int = 0
    model_calls: Counter[str] = field(default_factory=Counter)
    acts: Counter[str] = field(default_factory=Counter)

    def activity(self, code: str, ledger: Ledger) -> int:
        return self.model_calls[code] + sum(line.startswith(code) for line in ledger.reads + ledger.effects)


class Room:
    """One reading of the room serves everyone in it."""

    def __init__(self, chat: Chat, id: str) -> None:
        self.chat, self.id = chat, id
        self._posts: list[Seen] = []
        self._stale_at, self._reading = 0.0, asyncio.Lock()

    async def posts(self) -> list[Seen]:
        """What the agent has written or put a reaction on, as of a moment from now."""
        seen = self._posts
        async with self._reading:
            if self._posts is seen:
                await asyncio.sleep(self._stale_at - time.monotonic())
                began = time.monotonic()
                messages = await self.chat.messages(self.id)
                self._posts = [m for m in messages if m.author == "helper" or m.reactions]
                self._stale_at = time.monotonic() + min(1, max(0.15, 3 * (time.monotonic() - began)))
        return self._posts


class Story:
    """One thread, from Ann's request to her answer. Bob is there too, and may not decide."""

    KINDS = ("ask", "correct", "approve", "reject", "stop", "stop_a_proposal", "plan", "schedule")

    def __init__(self, room: Room, code: str, random: Random, notes: Notes, ledger: Ledger) -> None:
        self.room, self.code, self.random, self.notes, self.ledger = room, code, random, notes, ledger
        self.root: str | None = None
        self._clicks: dict[tuple[str, str], tuple[float, int | None]] = {}

    async def tell(self, kind: str, after: float = 0) -> None:
        await asyncio.sleep(after)
        self.notes.acts[kind] += 1
        await getattr(self, kind)()

    async def ask(self) -> None:
        await self._request("answer")
        await self._see_through(self.code)

    async def correct(self) -> None:
        await self._request("answer")
        await asyncio.sleep(self.random.uniform(0, 1.5))
        self.notes.owed.add(more := f"{self.code}more")
        await self._say(f"and answer {more}")
        await self._see_through(self.code, more)

    async def approve(self) -> None:
        self.notes.paid.add(self.code)
        await self._request("pay")
        await self._see_through(self.code, typing=self.random.random() < 0.3)

    async def reject(self) -> None:
        await self._request("pay")
        await self._click("bob", await self._post(_is_proposal), "Approve")
        await asyncio.sleep(1)
        await self._see_through(self.code, verdict="Reject")

    async def stop(self) -> None:
        await self._request("loop", owed=False)
        await self._post(lambda post: "Stop" in post.buttons)
        await asyncio.sleep(self.random.uniform(0, 1))
        await self._stop(typing=self.random.random() < 0.5)

    async def stop_a_proposal(self) -> None:
        await self._request("pay", owed=False)
        card = await self._post(_is_proposal)
        await self._stop(typing=True)
        await self._click("ann", card, "Approve")

    async def plan(self) -> None:
        self.notes.paid.add(f"{self.code}b")
        await self._request("plan")
        await self._see_through(self.code)

    async def schedule(self) -> None:
        self.notes.owed.add(due := f"{self.code}due")
        await self._request("schedule")
        await self._see_through(self.code, due)

    async def _request(self, kind: str, *, owed: bool = True) -> None:
        self.root = await self._say(f"@helper {kind} {self.code}")
        if owed:
            self.notes.owed.add(self.code)
        else:
            self.notes.to_stop[self.code] = self.root

    async def _say(self, text: str) -> str:
        self.notes.acts["messages"] += 1
        return await self.room.chat.say("ann", self.room.id, text, thread=self.root)

    async def _post(self, fits: Callable[[Seen], bool]) -> Seen:
        while True:
            for post in await self.room.posts():
                if post.thread == self.root and fits(post):
                    return post

    async def _see_through(self, *codes: str, verdict: str = "Approve", typing: bool = False) -> None:
        decided = set()
        while True:
            posts = await self.room.posts()
            if {code for post in posts if "Finished" in post.text for code in answered(post.text)} >= {
                *codes
            }:
                return
            for post in (post for post in posts if post.thread == self.root):
                effects = set(EFFECT.findall(post.text))
                if _is_proposal(post) and post.id not in decided:
                    if verdict == "Approve":
                        self.notes.approved |= effects - set(self.ledger.effects)
                    if typing:
                        decided.add(post.id)
                        await self._say(verdict.lower())
                    else:
                        await self._click("ann", post, verdict)
                elif "It happened" in post.buttons:
                    self.notes.acts["unconfirmed effects"] += post.id not in decided
                    decided.add(post.id)
                    happened = effects & set(self.ledger.effects)
                    await self._click("ann", post, "It happened" if happened else "It did not happen")

    async def _stop(self, *, typing: bool) -> None:
        if typing:
            await self._say("stop")
        while True:
            for post in (post for post in await self.room.posts() if post.thread == self.root):
                if "Stopped by Ann" in post.text:
                    self.notes.stopped[self.code] = self.notes.activity(self.code, self.ledger)
                    return
                if "Stop" in post.buttons and not typing:
                    await self._click("ann", post, "Stop")

    async def _click(self, person: str, post: Seen, label: str) -> None:
        """A button pressed while the bot is down is lost, so it is pressed again. A reaction must not be."""
        if earlier := self._clicks.get((post.id, label)):
            at, kills = earlier
            patience = AGAIN_AFTER_A_KILL if kills != self.notes.kills else AGAIN_AFTER
            if self.room.chat.platform == "matrix" or time.monotonic() < at + patience:
                return
        self.notes.acts["clicks"] += 1
        kills = self.notes.kills
        try:
            await self.room.chat.click(person, self.room.id, post.id, label)
        except (ApiError, AssertionError):  # The platform says that the bot did not answer.
            kills = None
        self._clicks[post.id, label] = time.monotonic(), kills


def _is_proposal(post: Seen) -> bool:
    return "Approve" in post.buttons
