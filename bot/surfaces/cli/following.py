"""Showing a thread, and following it as it grows."""

import asyncio

from rich.console import Group
from rich.live import Live

from bot.operations.tasks import reading
from bot.surfaces.cli import deciding
from bot.surfaces.cli.client import Client
from bot.surfaces.cli.drawing import Drawn, console
from bot.surfaces.cli.printing import dump
from storage.chat import State

ENDED = ("finished", "failed", "stopped", "out_of_budget")
HINTS: dict[State, str] = {
    "approval": "threadwork task approve {task} --card {number}  (or reject, or withdraw)",
    "unconfirmed": "threadwork task reconcile {task} --card {number} --happened  (or --did-not-happen)",
    "question": "threadwork task reply {task} TEXT",
}


class Screen:
    """Prints each post once, and a card again when it is settled."""

    def __init__(self, *, unfolded: bool = False, json: bool = False) -> None:
        self.console, self.unfolded, self.json = console(), unfolded, json
        self._shown: set[object] = set()

    def show(self, thread: reading.Thread, *, progress: bool) -> None:
        waiting = {card.number for card in thread.cards if card.task == thread.task.id}
        for entry in thread.entries:
            if entry.post.kind == "progress" and not progress:
                continue
            if entry.step not in waiting and self._is_new(entry):
                drawn = Drawn(entry.author, entry.post, unfolded=self.unfolded)
                dump(entry, indent=None) if self.json else self.console.print(drawn)
        for card in filter(self._is_new, thread.cards):
            if self.json:
                dump(card, indent=None)
            else:
                hint = HINTS[card.state].format(task=card.task[:8], number=card.number)
                self.console.print(deciding.drawn(card), f"{hint}\n", markup=False, highlight=False)

    def _is_new(self, item: reading.Entry | reading.Card) -> bool:
        post = item.post
        key = (item.step, post.text, post.doing, post.state) if isinstance(item, reading.Entry) else item
        new = key not in self._shown
        self._shown.add(key)
        return new


async def follow(bot: Client, id: str, *, json: bool, every: float) -> State:
    """On a terminal the progress is redrawn in place. Elsewhere it is printed whenever it changes."""
    screen, thread = Screen(json=json), await bot(reading.read_task, id)
    if thread.task.state not in ENDED:
        bot.warn_if_down()
    in_place = screen.console.is_terminal and not json
    with Live(console=screen.console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        while True:
            screen.show(thread, progress=not in_place)
            if thread.task.state in ENDED:
                return thread.task.state
            if in_place:
                working = (it for it in thread.entries if it.post.kind == "progress")
                live.update(Group(*(Drawn(it.author, it.post) for it in working)), refresh=True)
            await asyncio.sleep(every)
            thread = await bot(reading.read_task, thread.task.id, thread.since)
