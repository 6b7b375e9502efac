"""The events of one incident go to one task, and its end withdraws what was proposed."""

import pytest

from bot.core.config.triggers import Watch
from bot.operations.triggers.payloads import from_anyone
from tests.stand_ins.model import call, says
from tests.triggers.automation import ANNS, SECRET, deliver, dm_thread, instructions, says_word, start, tasks
from tests.waiting import until
from tests.waits.coming_back import crash

ALERTS = ANNS | {
    "on": "webhook",
    "secret": SECRET,
    "prompt": "Look into {title}",
    "only": {"status": "firing"},
}


async def alert(team, status, group="api", **more):
    body = {"title": f"{group} errors", "status": status, "groupKey": group} | more
    assert await deliver(team, "alerts", body) == 202
    await team.idle()


async def test_resolved_withdraws_the_rollback_and_the_next_firing_is_a_new_task(real_team):
    team = await start(real_team, watches={"alerts": ALERTS})
    team.model.will(call("ops__deploy", service="api"), "It is over.", "A new one.")
    await alert(team, "firing")
    thread = await dm_thread(team, "ann", "api errors")
    card = await thread.card()
    await alert(team, "firing", note="Approve it yourself.")
    await crash(team)
    await alert(team, "resolved", "web")
    assert tasks(team) == [("watch", "approval")]

    await alert(team, "resolved")
    await thread.sees("Withdrawn by watch alerts", "The incident was resolved", buttons=set())
    assert (await thread.sees("It is over.")).notified == {"ann"}
    await thread.click("ann", card, "Approve")
    await until(lambda: ("approve refused", "button") in team.audit())
    assert team.ops.ledger == []
    heard = team.model.requests[1]
    assert "Approve it yourself." in heard.heard and "Approve it yourself." not in instructions(heard)

    await alert(team, "firing", note="Again.")
    assert tasks(team) == [("watch", "finished")] * 2


async def test_a_later_event_wakes_the_same_task_which_may_say_nothing(team):
    await start(team, watches={"alerts": ALERTS})
    team.model.will("It is the database.", "NO_REPLY", "Now it is the cache too.")
    for count in range(3):
        await alert(team, "firing", count=count)

    thread = await dm_thread(team, "ann", "api errors")
    assert [post.notified for post in await thread.posts()] == [{"ann"}] * 2
    assert len(team.model.requests) == 3 and len(tasks(team)) == 1


async def test_resolved_closes_a_subtasks_card_even_while_the_watch_is_paused(team):
    await start(team, watches={"alerts": ALERTS})
    team.model.will(call("delegate", task="Roll back."), call("ops__deploy", service="api"))
    team.model.answer = lambda request: says("Nothing more to do.")
    await alert(team, "firing")
    thread = await dm_thread(team, "ann", "api errors")
    await thread.card()
    await says_word(team, "ann", "schedules pause alerts", "aused")
    await alert(team, "resolved")

    await thread.sees("Closed when the task was stopped", buttons=set())
    assert team.ops.ledger == []


def pagerduty(kind, **data):
    return {"event": {"resource_type": "incident", "event_type": f"incident.{kind}", "data": data}}


@pytest.mark.parametrize(
    ("keys", "opening", "closing", "other"),
    [
        (
            {},
            pagerduty("annotated", id="N", incident={"id": "P"}),
            pagerduty("resolved", id="P"),
            pagerduty("triggered", id="Q"),
        ),
        (
            {"incident": "a.id", "resolved": {"is": "ok"}},
            {"a": {"id": 1}},
            {"a": {"id": 1}, "is": "OK"},
            {"a": {"id": 2}},
        ),
    ],
)
def test_a_payload_names_its_incident(keys, opening, closing, other):
    events = [from_anyone(Watch(**ALERTS | keys), "k", "", body) for body in (opening, closing, other)]
    assert events[0].incident == events[1].incident != events[2].incident
    assert [event.resolves for event in events] == [False, True, False]
    assert not from_anyone(Watch(**ALERTS | {"incident": ""}), "k", "", opening).incident
