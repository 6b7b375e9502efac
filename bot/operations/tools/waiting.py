"""The tool with which a task sleeps until a time, or until a commit's checks end."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from bot.core import personal_settings
from bot.core.config import times
from bot.engine.agents.context import BotContext
from skills.tool import Tool, ToolError, tool
from storage.record import MOST_WAKES
from storage.steps import Waiting, Woken

if TYPE_CHECKING:
    from skills.forge.client import Forge

A_DAY = 24 * 60 * 60 * 1000
MOST_DAYS = 30


@lru_cache(maxsize=64)
def wait_tool(forges: tuple["Forge", ...]) -> Tool:
    """Make the tool for a task that may use these forges."""

    @tool("read", "Wait", exempt=True)
    async def wait(
        context: BotContext, seconds: float = 0, until: str = "", checks: str = ""
    ) -> str | Waiting:
        """Sleep for `seconds`, `until` "YYYY-MM-DD HH:MM" in the requester's zone, or until the `checks` of
        `OWNER/NAME#PR` or `OWNER/NAME@REF` end. Your answer then notifies, as a reminder should."""
        if (seconds and until) or not (seconds or until or checks):
            raise ToolError(
                "Give seconds, until or checks. With checks, one of the others is its time limit."
            )
        waits = context.record.uses[context.call].waits
        if not waits and context.record.unanswered.wakes >= MOST_WAKES:
            raise ToolError(f"You have woken {MOST_WAKES} times with no word from a person. Report, and end.")
        async with context.store.reading() as tx:
            zone = await personal_settings.time_zone_of(
                tx, context.workspace.roles.identity(context.task.requester)
            )
        deadline = deadline_of(seconds, until, zone, waits, tx.now)
        ended: str | Waiting = "The wait is over."
        if checks:
            ended = await _for_checks(context, forges, checks, deadline)
        elif tx.now < deadline:
            ended = Waiting(context.call, "", deadline)
        return ended if isinstance(ended, Waiting) else f"{_clock(tx.now, zone)} {ended}"

    return wait


def deadline_of(seconds: float, until: str, zone: str, waits: Sequence[Waiting | Woken], at: int) -> int:
    """Work out when a wait ends. A length counts from its start, or anew if the clock has gone back."""
    if until:
        deadline = _instant(until, zone, at)
    elif not 0 <= seconds <= MOST_DAYS * A_DAY / 1000:
        raise ToolError(
            f"seconds must be above 0, and come to at most {MOST_DAYS} days. For later, use schedule."
        )
    else:
        deadline = min([at, *(step.at for step in waits)]) + (int(seconds * 1000) if seconds else A_DAY)
    if waits:  # A timer's first step is stamped a moment after its end was worked out.
        timers = (step.until for step in waits if isinstance(step, Waiting) and not step.event)
        return min([deadline, *timers])
    if deadline < at:
        raise ToolError(f"That time has passed. {_clock(at, zone)}")
    if deadline > at + MOST_DAYS * A_DAY:
        raise ToolError(f"A wait lasts at most {MOST_DAYS} days. For later, use schedule. {_clock(at, zone)}")
    return deadline


def _instant(text: str, zone: str, at: int) -> int:
    try:
        moment = datetime.fromisoformat(text.strip())
        return int(moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise ToolError(f'Write until as "YYYY-MM-DD HH:MM". {_clock(at, zone)}') from None


def _clock(at: int, zone: str) -> str:
    return f"It is now {times.with_zone(at, zone)}."


async def _for_checks(
    context: BotContext, forges: Sequence["Forge"], checks: str, deadline: int
) -> str | Waiting:
    if not forges:
        raise ToolError("You have no forge here, so there are no checks to wait for.")
    from skills.forge.awaiting import wait_for_checks
    from skills.forge.scope import Scope

    return await wait_for_checks(Scope(context, forges), checks, deadline)
