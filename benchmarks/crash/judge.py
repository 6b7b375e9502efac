"""What went wrong, from the platforms' messages and the tools' own traces. Pure."""

from collections import Counter
from collections.abc import Mapping, Sequence

from benchmarks.crash.agent import answered
from benchmarks.crash.people import EFFECT, Notes
from tests.platforms import Seen

Faults = dict[str, list[str]]
_ENDED = {"🏁", "⏹️"}


def faults(
    notes: Notes,
    posts: Sequence[Seen],
    effects: Sequence[str],
    activity: Mapping[str, int],
    orphans: list[str],
) -> Faults:
    """`activity` is that of each stopped task, as it is now."""
    answers = Counter(code for post in posts for code in answered(post.text))
    stops = Counter(post.thread for post in posts if "Stopped by Ann" in post.text)
    answers.update({code: stops[thread] for code, thread in notes.to_stop.items()})
    cards = Counter(e for post in posts if "Proposal: " in post.text for e in {*EFFECT.findall(post.text)})
    payments = Counter(effect.partition("try")[0] for effect in effects)
    return {
        "messages unanswered": [
            *(code for code in sorted({*notes.owed, *notes.to_stop}) if not answers[code]),
            *(f"{code} has no effect" for code in sorted(notes.paid) if answers[code] and not payments[code]),
        ],
        "answers doubled": [
            *(code for code, times in (answers + cards).items() if times > 1),
            *(f"left over: {post.text!r}" for post in posts if post.buttons or post.reactions - _ENDED),
        ],
        "gated effects repeated or unapproved": [
            *(f"{code} repeated" for code, times in payments.items() if times > 1),
            *(f"{effect} unapproved" for effect in effects if effect not in notes.approved),
        ],
        "stopped tasks woken": [code for code, then in notes.stopped.items() if activity[code] != then],
        "orphaned tool processes": orphans,
    }
