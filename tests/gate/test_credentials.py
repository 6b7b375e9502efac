"""Whose a link, session or token is, and whether they still belong here."""

import hashlib
import re
from dataclasses import replace

import pytest

from adapters.errors import RateLimited, Refused, Unavailable
from gate.roles import OPERATOR
from storage import credentials
from storage.chat import Person
from tests.gate.cast import ANN, ANN_ON_MATRIX, BOB, CY, DAN, GUS, ROBO
from tests.gate.world import refusals, still_a_member

MINUTE, DAY = 60_000, 24 * 60 * 60_000
LIFETIMES = {"link": 10 * MINUTE, "session": 7 * DAY, "token": 365 * DAY}


async def test_a_secret_works_as_its_own_kind_alone_until_it_expires(world):
    for kind, lifetime in LIFETIMES.items():
        secret = await world.do(credentials.issue, kind, ANN_ON_MATRIX, at=0)
        assert re.fullmatch(f"tw{kind[0]}-[0-9a-f]{{48}}", secret)
        for used_as in LIFETIMES:
            holder = await world.do(credentials.holder, used_as, secret, at=lifetime)
            assert holder == (ANN_ON_MATRIX if used_as == kind else None)
        assert await world.do(credentials.holder, kind, secret, at=lifetime) == ANN_ON_MATRIX
        assert not await world.do(credentials.holder, kind, secret, at=lifetime + 1)
        assert not await world.do(credentials.holder, kind, secret + "\ud800", at=0)


async def test_a_sign_in_link_works_once(world):
    address, _, secret = (
        await world.do(credentials.sign_in_link, world.workspace.config.server.address, ANN)
    ).rpartition("/")
    assert address == "http://127.0.0.1:8477/sign-in"
    assert [await world.do(credentials.holder, "link", secret, use_up=True) for _ in range(2)] == [ANN, None]


async def test_tokens_are_listed_and_revoked_by_the_start_of_their_digest(world):
    await world.do(credentials.issue, "session", ANN, at=1)
    anns, bobs = [await world.do(credentials.issue, "token", it, at=at) for at, it in ((1, ANN), (2, BOB))]
    id = hashlib.sha256(anns.encode()).hexdigest()[:8]
    first, second = await world.do(credentials.tokens, at=2)
    assert first == {
        "id": id,
        "person": ANN.account,
        "name": "Ann",
        "created_at": 1,
        "expires_at": 1 + 365 * DAY,
        "label": "",
        "used_at": None,
    }
    assert await world.do(credentials.tokens, at=2 + 365 * DAY) == [second]

    assert [await world.do(credentials.revoke, id) for _ in range(2)] == [True, False]
    assert [await world.do(credentials.holder, "token", it, at=2) for it in (anns, bobs)] == [None, BOB]


async def test_a_token_has_a_label_and_its_use_is_noted_once_a_minute(world):
    token = await world.do(credentials.issue, "token", ANN, "CI")
    for at, noted in ((DAY, DAY), (DAY + MINUTE, DAY), (DAY + MINUTE + 1, DAY + MINUTE + 1)):
        with world.clock(at):
            await credentials.note_use(world.store, token)
        assert [(it["label"], it["used_at"]) for it in await world.do(credentials.tokens)] == [("CI", noted)]


async def test_who_is_still_a_member(world):
    world.slack.people = (replace(ANN, standing="guest"), replace(CY, standing="guest"), DAN, GUS, ROBO)
    world.matrix.people = (ANN_ON_MATRIX,)
    for person, expected in [
        (ANN, True),  # Matrix vouches for her.
        (Person("console", "ann", "Ann"), True),
        (BOB, False),
        (CY, False),
        (DAN, True),
        (Person("console", DAN.account, "Dan"), True),
        (replace(GUS, standing="member"), False),
        (ROBO, False),
        (OPERATOR, True),
        (Person("console", "eve", "Eve"), True),  # She is under [people], with no platform.
        (Person("console", "zoe", "Zoe"), False),
        (Person("mattermost", "zoe", "Zoe"), False),  # No agent is there.
    ]:
        assert await still_a_member(world.workspace, person) is expected, person


async def test_someone_under_people_is_asked_about_even_before_their_id_is_known(world):
    world.workspace.identities.roles, world.slack.people = replace(world.workspace.roles, names={}), ()
    assert not await still_a_member(world.workspace, Person("console", "cy", "Cy"))


@pytest.mark.parametrize("trouble", [Unavailable("Down."), RateLimited(5), Refused("No."), None])
async def test_a_platform_that_cannot_be_asked_vouches_for_nobody(world, trouble):
    world.slack.trouble = trouble
    if not trouble:
        world.disconnect("slack/helper", "slack/strict", "slack/paired")
    with pytest.raises(refusals.TryLater) as refusal:
        await still_a_member(world.workspace, CY)
    assert str(refusal.value) == "I cannot ask Slack whether Cy is a member. Try again shortly."
    assert await still_a_member(world.workspace, ANN)  # Matrix vouches for her.


async def test_in_a_command_the_operator_answers_for_whoever_no_platform_denies(world):
    world.workspace.connections.signs_in = False
    assert not await still_a_member(world.workspace, GUS)
    world.disconnect("slack/helper", "slack/strict", "slack/paired")
    assert await still_a_member(world.workspace, CY)
    assert not await still_a_member(world.workspace, Person("console", "zoe", "Zoe"))
