"""Which of a post's buttons one person is shown: those that the gate would take from them."""

from dataclasses import replace
from typing import TypeGuard

from adapters.posts import Post
from bot.core import groups
from bot.core.access import Access
from gate import decisions
from storage.chat import Control
from storage.journal import Journal
from storage.tasks import Task


async def refusals(access: Access, task: Task, card: int | None, *controls: Control) -> dict[Control, str]:
    """Why the gate would refuse each of these controls now. Those that it would take are left out."""
    workspace, in_room = access.workspace, await access.can_open(task)
    requests = [decisions.Request(access.person, each, "", card, in_room=in_room) for each in controls]
    roles = await groups.roles_in(workspace, task, card, fresh=False)
    async with workspace.store.reading() as tx:
        record = (await Journal.of(tx, task.id)).record
        rulings = {each.control: decisions.rule(task, record, each, roles, tx.now) for each in requests}
    return {control: ruling for control, ruling in rulings.items() if _is_final(ruling)}


def _is_final(ruling: object) -> TypeGuard[str]:
    """Whether it is a refusal that no other choice of calls or arguments would get around."""
    return isinstance(ruling, str) and not isinstance(ruling, decisions.Unfit)


async def offered(access: Access, task: Task, card: int | None, post: Post) -> Post:
    """The post with this person's buttons. A proposal can also be withdrawn."""
    if not post.buttons:
        return post
    controls: tuple[Control, ...] = (*post.buttons, "withdraw") if "reject" in post.buttons else post.buttons
    refused = await refusals(access, task, card, *controls)
    buttons = tuple(control for control in controls if control not in refused)
    return replace(post, buttons=buttons, calls=post.calls if "reject" in buttons else ())
