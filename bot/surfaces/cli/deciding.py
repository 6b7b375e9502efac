"""Finding the card that a command means, and showing it before it is decided."""

from rich.prompt import Confirm

from bot.core.refusals import Forbidden, Refusal
from bot.operations.tasks import reading
from bot.surfaces.cli.client import Client, typed
from bot.surfaces.cli.drawing import Drawn, console
from gate.decisions import VERDICTS
from storage.chat import Control


async def shown_card(bot: Client, id: str, verdict: Control) -> reading.Card:
    try:
        cards = (await bot(reading.read_task, id)).cards
    except Forbidden:  # An approver is shown cards of tasks that they cannot open.
        if not (cards := [it for it in await bot(reading.list_waiting) if it.task.startswith(id)]):
            raise
    match [card for card in cards if verdict in VERDICTS.get(card.state, ())]:
        case [card]:
            console().print(drawn(card))
            return card
        case []:
            raise Refusal(f"Nothing in that task waits for “{verdict}”, so nothing changed.")
        case several:
            raise Refusal(f"{len(several)} subtasks wait. Name one: {', '.join(it.task for it in several)}.")


def drawn(card: reading.Card) -> Drawn:
    return Drawn(f"Card {card.number} of task {card.task}", card.post)


def agrees(question: str) -> bool:
    return typed(lambda: Confirm.ask(question))
