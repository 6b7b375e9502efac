"""Writing and reading the audit log."""

from storage import audit
from tests.gate.world import SECRET


async def test_the_audit_log_hides_secrets_in_text_and_leaves_names_whole(world):
    await world.do(audit.log, "grant", "ada", "cli", None, tool=SECRET, reason=f"Use {SECRET}")
    [entry] = await world.do(audit.entries, 5)
    assert entry["detail"] == {"tool": SECRET, "reason": "Use [secret]"}


async def test_the_audit_log_pages_without_losing_entries_of_one_millisecond(world):
    times = [10, 20, 20, 4_000_000_000_000]
    for at in times:
        await world.do(audit.log, "sign in", "ada", "console", None, at=at)

    async def page(*arguments):
        return [entry["at"] for entry in await world.do(audit.entries, *arguments)]

    assert [await page(1), await page(2), await page(2, 20)] == [times[3:], times[:0:-1], [10]]


async def test_the_audit_log_is_filtered_before_it_is_paged(world):
    rows = [("approve", "ann", "a1"), ("reject", "bob", "a1"), ("reject", "cy", "b2")]
    for at, (action, actor, task) in enumerate(rows):
        await world.do(audit.log, action, actor, "word", task, at=at)

    for limit, filters, actors in [
        (1, {"action": "approve"}, ["ann"]),
        (1, {"task": "a1"}, ["bob"]),
        (9, {"action": "reject", "task": "a1"}, ["bob"]),
        (2, {"actors": ["ann", "cy"]}, ["cy", "ann"]),
    ]:
        assert [entry["actor"] for entry in await world.do(audit.entries, limit, **filters)] == actors
    assert await world.do(audit.distinct, "action") == ["approve", "reject"]


async def test_a_deleted_reason_leaves_its_own_rejection_alone(world):
    rejections = [("a1", 2), ("a1", 3), ("b2", 2)]
    for task, card in rejections:
        await world.do(audit.log, "reject", "ann", "word", task, card=card, reason="why", at=1)
    await world.do(audit.forget_reason, "a1", 2, 1, at=5)

    left = {
        (it["task"], it["detail"]["card"]): it["detail"]["reason"] for it in await world.do(audit.entries, 9)
    }
    assert [left[each] for each in rejections] == ["", "why", "why"]
