import re

import pytest

from bot.core.config.load import load
from bot.core.workspace import opened
from bot.surfaces.console.site import cookie_name
from tests.console.visitors import Visitor, issued


async def test_a_link_from_a_dm_survives_previews_and_works_once(team):
    await team.start()
    await team.dms("ann", "login")
    [path] = re.findall(r"/sign-in/[\w-]+", (await team.gets_dm("ann", "/sign-in/")).text)
    visitor = Visitor(team.bot.url)

    for _ in range(2):
        assert "Sign in as Ann" in (await visitor.get(path)).text
    cookie = (await visitor.post(path)).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie
    assert "has been used" in (await visitor.post(path)).text


async def test_an_old_link_is_refused(team):
    await team.start()
    link = await issued(team, "link", "ann")
    team.query("UPDATE credentials SET expires_at = expires_at - 601000")

    assert (await Visitor(team.bot.url).post(f"/sign-in/{link}")).status == 401


async def test_only_its_own_names_and_its_own_forms_are_served(team):
    await team.start(tables={"server": {"public_url": "https://bot.example.org"}})
    ann = await Visitor.signed_in(team, "ann")

    assert (await ann.get("/activity", Host="bot.example.org")).status == 200
    assert (await ann.get("/activity", Host="rebound.example.org")).status == 421
    assert (await ann.get("/healthz", Host="rebound.example.org")).status == 200
    assert (await ann.post("/settings", Origin="https://bot.example.org")).status == 303
    assert (await ann.post("/settings", Origin="https://other.example.org")).status == 403
    assert (await ann.post("/settings", {"csrf": "é"})).status == 403


async def test_two_workspaces_on_one_host_use_different_cookies(team):
    names = set()
    for port in (8001, 8002):
        team.configure(tables={"server": {"listen": f"127.0.0.1:{port}"}})
        async with opened(load(team.bot.path)) as workspace:
            names.add(cookie_name(workspace.config))

    assert len(names) == 2


@pytest.mark.parametrize("platform", ["mattermost"])
async def test_someone_who_becomes_a_guest_loses_their_session_and_gets_no_new_one(team, patch):
    patch("bot.surfaces.console.site.VOUCHED_FOR", 0)
    await team.start(tables=team.linking("ann"))
    ann = await Visitor.signed_in(team, "ann")
    team.chat.site.users[team.chat.ids["ann"]]["roles"] = "system_guest"

    assert "not a member" in (await ann.get("/activity")).text
    assert (await ann.post(f"/sign-in/{await issued(team, 'link', 'ann')}")).status == 401
