from datetime import datetime

import pytest

from bot.core.config import times


def runs(when, after, count=3, zone="Europe/Berlin"):
    """In UTC, and each worked out from the one before, as the bot does."""
    at, found = int(datetime.fromisoformat(after).timestamp() * 1000), []
    while len(found) < count and (coming := times.following(when, zone, at, 1)):
        found.append(times.written(at := coming[0], "UTC"))
    return found


def test_nine_in_berlin_stays_nine_across_a_clock_change():
    assert runs("0 9 * * 1-5", "2027-03-25T12:00Z") == [
        "Fri 26 Mar 2027 08:00",
        "Mon 29 Mar 2027 07:00",
        "Tue 30 Mar 2027 07:00",
    ]


def test_a_time_that_the_clocks_skip_comes_as_the_gap_ends():
    assert runs("30 2 * * *", "2027-03-27T12:00Z", 2) == ["Sun 28 Mar 2027 01:00", "Mon 29 Mar 2027 00:30"]


def test_a_time_that_the_clocks_repeat_comes_once():
    assert runs("30 2 * * *", "2027-10-30T12:00Z", 2) == ["Sun 31 Oct 2027 00:30", "Mon 1 Nov 2027 01:30"]
    assert runs("30 2 * * *", "2027-10-31T01:10Z", 1) == ["Mon 1 Nov 2027 01:30"]


@pytest.mark.parametrize(
    ("written", "utc"), [("2027-07-01 09:00", "07:00"), ("2027-07-01T09:00-04:00", "13:00")]
)
def test_a_single_run_is_local_unless_it_has_an_offset(written, utc):
    assert runs(datetime.fromisoformat(written), "2027-01-01T00:00Z") == [f"Thu 1 Jul 2027 {utc}"]
