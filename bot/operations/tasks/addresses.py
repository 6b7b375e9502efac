"""Finds a task from whatever a person pastes: its id, or the address of its page or its thread."""

import re
from urllib.parse import unquote

from adapters.console import messages
from bot.core.access import Access
from bot.core.refusals import Missing
from storage import listings
from storage.secrets import storable
from storage.tasks import Task

MOST_PARTS = 30


async def task_at(access: Access, address: str) -> Task:
    if found := re.fullmatch("([0-9a-f]+)", address) or re.search("/tasks/([0-9a-f]+)", address):
        return await access.task(found[1])
    # Slack writes the id 1700000000.000100 as p1700000000000100.
    address = re.sub(r"/p([0-9]{10})([0-9]{6})", r"/\1.\2", address)
    parts = [storable(unquote(part)) for part in re.split("[/?&=#]", address) if part][-MOST_PARTS:]
    async with access.workspace.store.reading() as tx:
        chat = re.search("/chat/([0-9a-f]+)/([0-9a-f]+)", address)
        message = await messages.get(tx, chat[1], chat[2]) if chat else None
        homed = await listings.in_threads(tx, [message.root] if message else parts)
    for task in homed:
        if await access.can_open(task):
            return task
    raise Missing("That leads to no task that you can open. Paste a task's id, or its address.")
