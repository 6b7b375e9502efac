"""Which tasks one person's words reached, and which words. Nothing is changed here.

Words reach a task and its subtasks when one of them heard, gathered or read them. They go on to a task that
was handed the work, and to one whose tool told of the first by its id. A remembered line reaches the tasks
whose prompt held it.
"""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from bot.app.upkeep.deleting import TASK_ID
from bot.app.upkeep.traces import Them, lines_of
from storage import codec, deletion
from storage import steps as s
from storage.database import Row, Store
from storage.memory import Memory


@dataclass
class Reach:
    heard: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The lines that each task has from them at first hand. A task that only names them has none."""
    passed_on: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The lines that came to each task by way of another task, or of the agent's memory."""
    began: set[str] = field(default_factory=set)
    """The tasks whose first message is theirs, such as a branch of one of their own."""

    def tasks(self) -> set[str]:
        return {*self.heard, *self.passed_on}

    def lines(self, task: str) -> set[str]:
        return self.heard.get(task, set()) | self.passed_on.get(task, set())


async def survey(store: Store, them: Them, remembered: list[Memory], reach: Reach) -> None:
    """Add what the database shows to `reach`, and the names that they went by to `them`."""
    ids = [json.dumps(account.partition(":")[2], ensure_ascii=False) for account in them.accounts]
    async for task, step in _steps(store, lambda body: any(id in body for id in ids)):
        if names := them.named_in(step):
            them.names.update(names)
            reach.began.update([task] if isinstance(step, s.Said) and step.seq == 0 else [])
            reach.heard[task].update(*map(lines_of, them.said_in(step)))
    async for page in deletion.pages(store, deletion.CONSOLE):
        authors = (json.loads(row["body"])["author"] for row in page)
        them.names.update(who["name"] for who in authors if f"{who['platform']}:{who['id']}" in them.accounts)

    told_of: dict[str, set[str]] = defaultdict(set)
    async for task, step in _steps(store, _may_quote):
        if isinstance(step, s.Finished):
            for text in them.said_in(step):
                reach.heard[task] |= lines_of(text)
            for other in TASK_ID.findall(step.text):
                told_of[other].add(task)
    await _follow(store, remembered, reach, told_of)


def _may_quote(body: str) -> bool:
    return '"kind":"finished"' in body and ('{\\"from\\": ' in body or bool(TASK_ID.search(body)))


async def _steps(store: Store, worth_reading: Callable[[str], bool]) -> AsyncIterator[tuple[str, s.Step]]:
    async for page in deletion.pages(store, deletion.STEPS):
        for row in page:
            with suppress(codec.Unreadable):
                if worth_reading(row["body"]):
                    yield row["task"], codec.decoded(row["body"])


async def _follow(
    store: Store, remembered: list[Memory], reach: Reach, leads_to: dict[str, set[str]]
) -> None:
    """Pass the words in `reach` along each way by which one task's words get into another."""
    async for page in deletion.pages(store, deletion.TITLES):
        for task in page:
            id, saga = task["id"], f"saga {task['saga']}"
            leads_to[id].add(saga)
            if task["origin"] == "handoff":
                leads_to[saga].add(id)
            if id in reach.began:  # Its title is the start of their message.
                reach.heard[id] |= lines_of(task["title"])
            if parent := task["parent"]:
                leads_to[parent].add(id)
                leads_to[id].add(parent)
            if lines := [kept.line for kept in remembered if _was_in_the_prompt(kept, task)]:
                reach.passed_on[id].update(*map(lines_of, lines))
    for source, lines_heard in reach.heard.items():
        for id in _reachable(source, leads_to) if lines_heard else ():
            if TASK_ID.fullmatch(id):
                reach.passed_on[id] |= lines_heard


def _was_in_the_prompt(kept: Memory, task: Row) -> bool:
    here = kept.room is None or (kept.platform, kept.room) == (task["platform"], task["room"])
    return here and kept.agent == task["agent"] and task["updated_at"] >= kept.created_at


def _reachable(source: str, leads_to: dict[str, set[str]]) -> Iterable[str]:
    found, left = {source}, [source]
    while left:
        new = leads_to.get(left.pop(), set()) - found
        left += new
        found |= new
    return found - {source}
