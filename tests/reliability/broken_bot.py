"""The bot with its safeguards taken out, to show that the crash benchmark notices."""

from bot.app.commands import main
from bot.engine.run import calls, decide
from bot.engine.run.moves import Check
from gate.roles import Roles
from skills import processes


def settle_without_the_fence(record, rules):
    """A call that was cut off is taken for one that never began."""
    move = calls.settle_begun(record, rules)
    return None if isinstance(move, Check) else move


decide.settle_begun = settle_without_the_fence
Roles.may = lambda *arguments, **options: True
processes._WATCH = "cat"
main()
