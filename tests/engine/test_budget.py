import asyncio
import time
from types import SimpleNamespace

import pytest

from adapters.interface import Limit
from adapters.posts import Post
from bot.delivery.sending.budget import Budget, Urgency
from bot.delivery.sending.plan import Job, Request
from bot.delivery.view.painter import pause_between_paints
from bot.delivery.view.wanted import Wanted
from storage.outbox import OutboxEntry
from tests.platforms import matrix, slack
from tests.platforms.synapse import running_synapse
from tests.stand_ins.model import call, says
from tests.waiting import until


def test_what_matters_less_leaves_tokens_for_what_matters_more():
    budget, limit = Budget(), Limit("send", per_second=0.2, burst=10)

    def taken(urgency):
        return sum(budget.take(limit, urgency, now=0) == 0 for _ in range(20))

    assert [taken(urgency) for urgency in (Urgency.NICE, Urgency.USEFUL, Urgency.NEEDED)] == [6, 3, 1]


def test_a_limit_that_servers_may_lift_counts_only_after_a_429():
    budget, limit = Budget(), Limit("send", per_second=0.2, burst=10, certain=False)
    assert not any(budget.take(limit, Urgency.NICE, now=0) for _ in range(100))

    budget.refused(limit, retry_after=5, now=0)
    assert budget.take(limit, Urgency.NEEDED, now=4) == pytest.approx(1, abs=0.01)
    assert budget.take(limit, Urgency.NEEDED, now=5) == 0


@pytest.mark.parametrize(("keep", "anew"), [("always", True), ("if sent", False)])
def test_only_an_answer_that_may_be_posted_takes_the_place_of_its_edit(keep, anew):
    writer = SimpleNamespace(leaves_tombstones=False, limit=lambda action, room: Limit(action, 1, 1))
    entry = OutboxEntry(
        "key", "slack/helper", Wanted(Post("answer", text="Done."), keep=keep).encoded(), "room"
    )

    assert Job(entry, writer).may_post_instead(Request("edit", Urgency.NEEDED)) == anew


def test_a_day_of_streaming_edits_a_message_under_300_times():
    age, edits = 0, 0
    while age < 86_400:
        age, edits = age + pause_between_paints(age, "matrix"), edits + 1

    assert edits < 300


class TestSynapsesDefaultLimit:
    @pytest.fixture
    async def chat(self, tmp_path):
        with running_synapse(tmp_path / "synapse", rate_limits=True) as synapse:
            async with matrix.open_chat(synapse) as chat:
                yield chat

    async def test_five_tasks_at_once_all_show_their_cards_within_30_seconds(self, team):
        await team.start()
        team.model.answer = lambda request: says("Shipping.", call("ops__deploy", service="api"), delay=2)
        threads = [await team.says(person, "@helper ship") for person in ("ann", "bob", "ada", "ann", "bob")]

        await asyncio.gather(*(thread.sees("Proposal", seconds=30) for thread in threads))


class TestSlacksLimits:
    @pytest.fixture
    async def chat(self):
        async with slack.open_chat(rate_limits=True) as chat:
            yield chat

    async def test_edits_merge_and_every_final_text_arrives(self, team):
        await team.start()
        rooms = [await team.chat.room("ann") for _ in range(10)]
        threads = [await team.says("ann", "@helper write", room=room) for room in rooms * 5]
        requests = [await team.model.asked() for _ in threads]
        began = time.monotonic()

        def streamed_for_a_while():
            for request in requests:
                request.stream("word ")
            return time.monotonic() - began > 4

        await until(streamed_for_a_while)
        for request in requests:
            request.reply("The end.")
        for thread in threads:
            await thread.sees("The end.", "Finished")
        assert team.chat.slack.calls["chat.update"] <= 50 and team.chat.slack.rate_limited.total() <= 5

        await until(lambda: team.chat.slack.calls["chat.delete"] > 5, "passed-by progress to be deleted")
        for thread in threads:
            assert sum("The end." in post.text for post in await thread.posts()) == 1
