"""Sets the clock of a bot that runs in the test's process."""

import time
from types import SimpleNamespace

from storage import database

HOUR = 3_600_000
DAY = 24 * HOUR


def move_the_clock(patch, milliseconds):
    ahead = getattr(database.time, "ahead", 0) + milliseconds * 1_000_000
    patch(database, "time", SimpleNamespace(ahead=ahead, time_ns=lambda: time.time_ns() + ahead))
