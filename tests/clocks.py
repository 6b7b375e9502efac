"""Sets the clock of a bot that runs in the test's process."""

from types import SimpleNamespace

from storage import database

HOUR = 3_600_000
DAY = 24 * HOUR


def move_the_clock(patch, milliseconds):
    before = database.time
    patch(database, "time", SimpleNamespace(time_ns=lambda: before.time_ns() + milliseconds * 1_000_000))
