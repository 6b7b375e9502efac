"""Several calls on one card, edits, allowances, rules by tool and argument, groups and expiry."""

import json

import pytest

from tests.rollbacks import rollback, rollbacks
from tests.stand_ins.model import call, says
from tests.waiting import until

__all__ = ["rollbacks"]

STAGING = {"granted_by": "ada", "runs_without_asking": True, "when": {"version": "staging-*"}}


@pytest.fixture
def proposes(team, rollbacks):
    """Start a team whose agent answers Ann with these calls, and then ends."""

    async def start(*calls, tables=None, **settings):
        tables = rollbacks.config | team.linking("ann", "bob") | (tables or {})
        await team.start(tools=["*", "rollback"], tables=tables, **settings)
        team.model.will(says("Here goes.", *calls), "Over.")
        return await team.says("ann", "@helper roll back")

    return start


async def test_approve_all_runs_a_batch_in_order_with_the_other_calls_in_their_places(team, proposes):
    deploys = [call("ops__deploy", service=name) for name in "abc"]
    thread = await proposes(deploys[0], call("ops__lookup", service="a"), *deploys[1:])
    card = await thread.card("3 calls of ops__deploy", "1. Deploy (ops): a", "3. Deploy (ops): c")
    assert {"Approve all", "Reject all", "Pick", "Edit"} <= team.chat.site.actions(
        team.chat.site.posts[card.id]
    ).keys()
    await thread.reply("ann", "and tell me afterwards")
    await thread.reply("ann", "Approve all")
    await thread.sees("Over.")
    assert team.ops.ledger == ["deploy a", "lookup a", "deploy b", "deploy c"]
    details = team.query("SELECT detail FROM audit WHERE action = 'approve'")
    assert len({detail for (detail,) in details}) == 3


@pytest.mark.parametrize(
    ("replies", "ran"),
    [
        (["approve 1, 3-4"], "acd"),
        (["drop 1", "reject 3", "approve"], "bd"),
        (["drop 1", "reject all"], ""),
        (["drop 1-4"], ""),
    ],
)
async def test_only_the_picked_calls_run(team, proposes, rollbacks, replies, ran):
    thread = await proposes(
        rollback("a"), call("ops__annotate", service="a", note="x"), *map(rollback, "bcd")
    )
    await thread.card()
    for text in replies:
        await thread.reply("ann", text)
    await thread.sees("Over.")
    assert rollbacks.ledger == [f"{name} 1.40" for name in ran]
    assert team.ops.ledger == ["annotate a"] * bool(ran)


async def test_a_batch_stops_at_its_first_failure(team, proposes, rollbacks):
    thread = await proposes(*map(rollback, ["a", "unknown", "c"]))
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("Over.")
    assert rollbacks.ledger == ["a 1.40"]
    assert team.model.requests[-1].results[2] == "Not run: an earlier call failed."


async def test_a_batch_waits_at_an_unconfirmed_effect_and_ends_if_it_did_not_happen(proposes, rollbacks):
    thread = await proposes(*map(rollback, ["flaky", "b"]))
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("Did this happen?")
    await thread.reply("ann", "yes it did")
    await thread.sees("That decided nothing. Reply “happened” or “did not happen”")
    await thread.reply("ann", "did not happen")
    await thread.sees("Over.")
    assert rollbacks.ledger == ["flaky 1.40"]


async def test_calls_with_different_deciders_get_cards_of_their_own(team, proposes, rollbacks):
    calls = rollback("a"), call("ops__deploy", service="b"), rollback("c")
    thread = await proposes(*calls, approvals={"rollback": {"approvers": ["bob"]}})
    first = await thread.card("2 calls of rollback", "from Bob")
    assert "Deploy" not in first.text
    await thread.click("bob", first, "Approve")
    second = await thread.card("Deploy (ops): b", "from Ann")
    assert rollbacks.ledger == ["a 1.40"]
    await thread.click("ann", second, "Approve")
    await thread.sees("Over.")
    assert (rollbacks.ledger, team.ops.ledger) == (["a 1.40", "c 1.40"], ["deploy b"])


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_batch_too_large_for_one_message_is_paged_with_its_buttons_last(team, proposes, rollbacks):
    notes = [f"{number}-{'long ' * 300}-end" for number in range(6)]
    thread = await proposes(*(rollback(f"s{at}", note=note) for at, note in enumerate(notes)))
    last = await thread.card()
    pages = [post for post in await thread.posts() if "-end" in post.text]
    assert len(pages) > 1 and all(not page.buttons for page in pages if page.id != last.id)
    assert all(note in "".join(page.text for page in pages) for note in notes)
    await thread.reply("ann", "approve all")
    await thread.sees("Over.")
    assert len(rollbacks.ledger) == 6


async def test_a_word_typed_between_the_pages_of_a_batch_approves_nothing(team, proposes, rollbacks):
    thread = await proposes(*(rollback(f"s{at}", note=f"{at}-{'long ' * 700}") for at in range(12)))
    await thread.card()
    first = await thread.sees("12 calls of rollback")
    site = team.chat.site
    real_now, site.now = site.now, lambda: site.posts[first.id]["create_at"]
    await thread.reply("ann", "approve all")
    site.now = real_now
    await thread.sees("That came before the card")
    assert rollbacks.ledger == []


async def test_an_edit_brings_a_new_card_and_the_old_one_decides_nothing(team, proposes, rollbacks):
    thread = await proposes(rollback("api", note="first"))
    old = await thread.card("Proposal: Roll back api to 1.40", "service: api", "version: 1.40")
    await thread.reply("ann", "edit version=1.41 replicas=3 note=")
    new = await thread.card("Edited proposal: Roll back api to 1.41", "replicas: 3")
    await thread.click("ann", old, "Approve")
    await thread.sees("already settled", "Edited by Ann")
    await thread.click("ann", new, "Approve")
    await thread.sees("Over.")
    assert rollbacks.bodies == [{"service": "api", "version": "1.41", "replicas": 3}]
    assert len(team.model.requests) == 2 and '"version": "1.41"' in team.model.requests[-1].results[0]
    [(detail,)] = team.query("SELECT detail FROM audit WHERE action = 'edit'")
    assert '"1.40"' in detail and '"1.41"' in detail


@pytest.mark.parametrize("platform", ["slack", "mattermost"])
async def test_the_form_is_made_from_the_schema(team, proposes, rollbacks):
    thread = await proposes(rollback("api", replicas=2, note=" two\nlines "))
    card = await thread.card()
    await team.chat.edit_call("ann", thread.room, card.id, 1, speed="slow", replicas="5")
    await thread.click("ann", await thread.card("Edited proposal"), "Approve")
    await thread.sees("Over.")
    changed = {"replicas": 5, "speed": "slow"}
    assert rollbacks.bodies == [{"service": "api", "version": "1.40", "note": " two\nlines "} | changed]


async def test_a_bad_edit_or_a_near_miss_is_told_what_is_wrong_and_changes_nothing(proposes, rollbacks):
    thread = await proposes(rollback("api"))
    card = await thread.card()
    for person, text, answer in [
        ("ann", "edit replicas=many", "replicas: 'many' is not of type 'integer'"),
        ("ann", "edit verison=2", "no argument verison; did you mean version?"),
        ("ann", "edit version=", "'version' is a required property"),
        ("ann", "edit version=1.40", "Those are its arguments already"),
        ("ann", "drop 2", "No call 2 waits"),
        ("bob", "edit version=2", "This waits for Ann"),
        ("ann", "approve with version 1.41", "Reply “approve”, “reject” or “edit NAME=VALUE”"),
    ]:
        await thread.reply(person, text)
        await thread.sees(answer)
    await thread.click("ann", card, "Approve")
    await thread.sees("Over.")
    assert rollbacks.ledger == ["api 1.40"]


async def test_an_edit_that_the_tool_cannot_preview_leaves_the_card_as_it_was(team, proposes):
    parameters = {"properties": {"word": {"type": "string"}}, "required": ["word"]}
    echo = {"description": "Say it.", "command": ["echo", "{word}"], "parameters": parameters}
    await team.start(tools=["echo"], tables={"tools": {"echo": echo}})
    team.model.will(call("echo", word="hello"), "Over.")
    thread = await team.says("ann", "@helper go")
    card = await thread.card("Echo: hello")
    await thread.reply("ann", "edit word=--help")
    await thread.sees("That edit did not work")
    await thread.click("ann", card, "Approve")
    await thread.sees("Over.")
    assert "hello" in team.model.requests[-1].results[0]


async def test_an_edit_resets_a_first_approval_and_reaches_no_grant(proposes, rollbacks):
    thread = await proposes(rollback("api"), two_approvals=["rollback"], grants={"rollback": STAGING})
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("Approved by Ann · Waiting for a second")
    await thread.reply("ada", "edit version=staging-2")
    card = await thread.card("staging-2", "Needs two people")
    await thread.click("ada", card, "Approve")
    await thread.sees("Approved by Ada · Waiting for a second")
    assert rollbacks.ledger == []
    await thread.click("ann", card, "Approve")
    await thread.sees("Over.")
    assert rollbacks.ledger == ["api staging-2"]


async def test_a_grant_covers_only_its_arguments(proposes, rollbacks):
    calls = rollback("a", "staging-7"), rollback("b"), rollback("c", "staging-8"), rollback("d")
    thread = await proposes(*calls, grants={"rollback": STAGING})
    await thread.card("2 calls of rollback", "1. Roll back b", "2. Roll back d")
    assert rollbacks.ledger == ["a staging-7"]


async def test_a_tool_allowed_for_the_task_runs_unasked_until_that_is_taken_back(team, rollbacks):
    await team.start(
        tools=["rollback"], tables=rollbacks.config, approvals={"rollback": {"allow_for_task": True}}
    )
    team.model.will(rollback("a"), rollback("b"), "Both done.")
    thread = await team.says("ann", "@helper roll back")
    card = await thread.sees("Proposal", buttons={"Approve", "Reject", "Allow for this task"})
    await thread.click("ann", card, "Allow for this task")
    await thread.sees("Both done.")
    notice = await thread.sees("Ann has allowed rollback", buttons={"Take back"})

    team.model.will(rollback("flaky"), rollback("flaky"), "Left it.")
    await thread.reply("ann", "one more")
    await thread.click("ann", await thread.sees("Did this happen?"), "It did not happen")
    await thread.click("ann", await thread.card("Proposal: Roll back flaky"), "Reject")
    await thread.sees("Left it.")

    await thread.click("ann", notice, "Take back")
    await thread.sees("Taken back by Ann", buttons=set())
    team.model.will(rollback("c"))
    await thread.reply("ann", "and another")
    await thread.sees("Proposal: Roll back c")
    assert rollbacks.ledger == ["a 1.40", "b 1.40", "flaky 1.40"]


async def test_a_card_escalates_and_then_expires(team, proposes, rollbacks):
    rule = {"approvers": ["ann"], "escalate_to": ["bob"], "escalate_seconds": 0.5, "expires_seconds": 2}
    thread = await proposes(rollback("a"), rollback("b"), approvals={"rollback": rule})
    assert "bob" in (await thread.sees("this now waits for Ann or Bob")).notified
    await team.gets_dm("bob", "2 calls of rollback")
    await thread.sees("2 calls of rollback", "It expired", buttons=set())
    await thread.sees("The card above has expired")
    await thread.sees("Over.")
    await thread.reply("ann", "approve all")
    await thread.sees("already settled", "It expired")
    assert rollbacks.ledger == [] and all("expired" in result for result in team.model.requests[-1].results)


@pytest.mark.parametrize("platform", ["slack", "mattermost"])
async def test_a_group_is_whoever_is_in_it_at_the_click(team, proposes, rollbacks):
    team.chat.group("oncall", "bob")
    groups = {"groups": {"rota": {team.chat.platform: "oncall"}, "lost": {team.chat.platform: "call"}}}
    thread = await proposes(rollback("a"), approvers=["rota", "lost"], tables=groups)
    card = await thread.card()
    await team.gets_dm("bob", "Roll back a")
    team.chat.group("oncall", "ann", "gus")
    for person in ("bob", "gus"):
        await thread.click(person, card, "Approve")
    await until(lambda: [action for action, _ in team.audit()].count("approve refused") == 2, "two refusals")
    assert rollbacks.ledger == []
    await thread.click("ann", card, "Approve")
    await thread.sees("Over.")


async def test_a_group_can_be_an_agents_members(team):
    team.chat.group("staff", "bob")
    await team.start(members=["staff"], tables={"groups": {"staff": {"mattermost": "staff"}}})
    await (await team.says("ann", "@helper hello")).sees("only for certain people")
    team.model.will("Hello, Bob.")
    await (await team.says("bob", "@helper hello")).sees("Hello, Bob.")


async def test_a_subtask_is_bound_by_the_rule_of_the_agent_above_it(team):
    rules = {"helper": {"approvers": ["bob"], "expires_seconds": 600}, "scout": {"allow_for_task": True}}
    agents = {name: {"approvals": {"ops__deploy": rule}} for name, rule in rules.items()}
    await team.start(agents=("helper", "scout"), tables=team.linking("bob") | {"agents": agents})
    team.model.will(call("delegate", agent="scout", task="Ship it."), call("ops__deploy", service="api"))
    thread = await team.says("ann", "@helper ship it")
    card = await thread.card("From scout", "from Bob", "Expires at")
    await thread.click("ann", card, "Approve")
    await thread.sees("This waits for Bob")
    await thread.reply("bob", "allow for this task")
    await thread.sees("This cannot be allowed")
    assert team.ops.ledger == []


async def test_a_call_on_a_card_that_holds_no_schema_can_be_edited(team, proposes, rollbacks):
    """Release 0.2.0 stored none."""
    thread = await proposes(rollback("api", replicas=2))
    await thread.card()
    await team.bot.stop()
    [(seq, body)] = team.query("SELECT seq, body FROM steps WHERE body LIKE '%fingerprint%'")
    del (proposal := json.loads(body))["schema"]
    team.query("UPDATE steps SET body = ? WHERE seq = ?", json.dumps(proposal), seq)
    await team.bot.start()
    await thread.reply("ann", "edit replicas=0")
    await thread.sees("That edit did not work", "replicas: 0 is less than the minimum")
    await thread.reply("ann", "edit replicas=3 version=2")
    await thread.click("ann", await thread.card("Edited proposal"), "Approve")
    await thread.sees("Over.")
    assert rollbacks.bodies == [{"service": "api", "version": "2", "replicas": 3}]


async def test_whoever_a_card_has_escalated_to_can_approve_their_own_edit(proposes, rollbacks):
    rule = {"escalate_to": ["bob"], "escalate_seconds": 1}
    thread = await proposes(rollback("api"), approvals={"rollback": rule})
    await thread.sees("this now waits for Ann or Bob")
    await thread.reply("bob", "edit version=2")
    await thread.click("bob", await thread.card("Edited proposal"), "Approve")
    await thread.sees("Over.")
    assert rollbacks.ledger == ["api 2"]
