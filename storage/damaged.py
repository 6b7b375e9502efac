"""What stands in for a record that cannot be read, so that one task takes no list, page or backup with it.

Part of a record cannot be trusted: the rest may hold an effect or an erasure. So none of it is shown or
acted on, and the stored steps are left as they are.
"""

from storage import steps as s
from storage.record import Record
from storage.refusal import Refusal


class Damaged(Record):
    """A run that failed and says why. It has as many steps as are stored, so that none is read again."""

    def __init__(self, length: int, first_unreadable: int) -> None:
        self.problem = (
            f"Step {first_unreadable} of this task cannot be read, so it cannot go on. "
            "Check what was done, and start a new task."
        )
        between = (s.TookIn(seq=seq) for seq in range(1, length - 1))
        super().__init__(
            [s.RunStarted(), *between, s.RunEnded("failed", self.problem, seq=max(1, length - 1))]
        )

    def turn_away(self, *steps: s.Step) -> None:
        """Whoever asks for something is told. Any other step would change nothing."""
        if any(isinstance(step, s.Said) and step.role != "context" for step in steps):
            raise Refusal(self.problem)
