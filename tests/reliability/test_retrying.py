import pytest

from adapters.console.account import Listener
from adapters.errors import RateLimited, Refused, Unavailable
from bot.app.gateway import Gateway
from storage.retrying import Backoff, retried
from tests.waiting import until


def test_pauses_double_up_to_their_limit_and_start_again_after_a_reset():
    pauses = Backoff(first=1, most=10)
    for longest in (1, 2, 4, 8, *[10] * 2000):
        assert 0.75 * longest <= pauses.after(Unavailable()) <= longest
    assert pauses.after(RateLimited(45)) == 45
    pauses.reset()
    assert pauses.after() <= 1


@pytest.mark.parametrize(("error", "tries"), [(Unavailable("away"), 3), (Refused("no"), 1)])
async def test_a_request_is_repeated_only_so_often_and_only_if_its_error_may_pass(error, tries):
    made = []

    async def request():
        made.append(error)
        raise error

    with pytest.raises(type(error)):
        await retried(request, lambda it: isinstance(it, Unavailable), attempts=3, first=0.001)
    assert len(made) == tries


async def test_an_account_that_has_been_connected_starts_its_pauses_afresh(team, patch):
    sign_in, listen, counted = Gateway.sign_in, Listener.listen, []

    class Counting(Backoff):
        def after(self, error=None):
            super().after(error)
            counted.append(self.failures)
            return 0

    async def failing_three_times(self, stack):
        if self.host.platform == "console" and len(counted) < 3:
            raise Unavailable("away")
        return await sign_in(self, stack)

    async def dropping_once(self):
        if len(counted) == 3:
            raise Unavailable("dropped")
        await listen(self)

    patch(Gateway, "sign_in", failing_three_times)
    patch(Listener, "listen", dropping_once)
    patch("bot.app.gateway.Backoff", Counting)
    await team.start()
    await until(lambda: len(counted) >= 4, lambda: counted)

    assert counted == [1, 2, 3, 1]
