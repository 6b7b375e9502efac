"""Lists and searches the tasks that a person can open."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from bot.operations.caller import Caller
from bot.operations.operation import Limit, operation
from bot.operations.tasks.summary import Summary, summary_of
from storage import listings
from storage.chat import State
from storage.tasks import Task

Cursor = Annotated[str, Field(pattern=r"^([0-9]{1,15}-[0-9a-f]+)?$", description="The last page's `next`.")]


@dataclass(frozen=True, slots=True)
class Page:
    tasks: list[Summary]
    next: str | None


@operation("GET", "/api/tasks", mcp=True)
async def list_tasks(
    caller: Caller,
    state: State | None = None,
    agent: str = "",
    words: Annotated[str, Field(description="Only tasks whose title or answer has them all.")] = "",
    limit: Limit = 20,
    cursor: Cursor = "",
) -> Page:
    """List the tasks that you can open, newest first. A subtask is listed only while it waits."""
    found, following = await page(caller, listings.Filter(state or "", agent, words=words), limit, cursor)
    async with caller.workspace.store.reading() as tx:
        return Page([await summary_of(tx, caller.workspace, task) for task in found], following)


async def page(
    caller: Caller, only: listings.Filter, limit: int, cursor: str
) -> tuple[list[Task], str | None]:
    """Gives one page of the tasks that fit, newest first, and the cursor of the next page if there is one."""
    audience, (at, _, id) = await caller.audience(), cursor.partition("-")
    async with caller.workspace.store.reading() as tx:
        found = await listings.newest(tx, audience, only, (int(at or 2**62), id), limit + 1)
    return found[:limit], f"{found[limit - 1].created_at}-{found[limit - 1].id}" if found[limit:] else None
