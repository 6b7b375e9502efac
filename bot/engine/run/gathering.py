"""Fetching what goes with a message: the talk before it, and its attachments."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from adapters.errors import PlatformError, Unavailable
from adapters.interface import Place
from bot.core.words import BROKEN, clipped
from bot.core.workspace import Workspace
from skills.builtin.chat import with_file_names
from skills.folder import take_in
from skills.space import Space
from skills.tool import ToolError
from storage.chat import Message
from storage.database import StorageError
from storage.parts import Line
from storage.retrying import retried
from storage.steps import Gathered, Said
from storage.tasks import Task

log = logging.getLogger(__name__)

EARLIER_MESSAGES = 20
EARLIER_CHARACTERS = 500
ROOT_CHARACTERS = 20_000
ATTEMPTS = 4
PATIENCE = 280
"""Seconds. Less than any move is given."""

T = TypeVar("T")


async def gather(workspace: Workspace, task: Task, said: Said, folder: Path) -> Gathered:
    """Fetch a message's context and files. A failure is noted, so that the message still goes on."""
    try:
        async with asyncio.timeout(PATIENCE):
            return await _gather(workspace, task, said, folder)
    except StorageError:
        raise
    except TimeoutError:
        why = "It took too long."
    except Exception:
        log.exception("Task %s broke while fetching", task.id)
        why = BROKEN
    return Gathered(said.seq, problems=(f"Earlier messages and attachments could not be fetched. {why}",))


async def _gather(workspace: Workspace, task: Task, said: Said, folder: Path) -> Gathered:
    directory = await workspace.connections.wait_for(said.account or task.account)
    earlier: list[Message] = []
    files, problems = [], []
    if said.look_back:
        try:
            place = Place(said.room, said.thread)
            found = await _patiently(partial(directory.history, place, said.message, EARLIER_MESSAGES))
            earlier = [workspace.store.secrets.hide_in(message) for message in found]
        except PlatformError as error:
            problems.append(f"The earlier messages could not be read: {error}")

    # "Explain this file" is often said under the message that holds it.
    roots = [m for m in earlier if m.id == said.thread and m.author.standing == "member"]
    most = int(workspace.config.limits.attachment_megabytes * 1_000_000)
    space = Space(folder, workspace.config.limits.task_megabytes)
    attachments = [(root.id, file) for root in roots for file in root.attachments]
    for message, attachment in (*attachments, *(("", file) for file in said.attachments)):
        try:
            content = await _patiently(partial(directory.download, attachment, most))
            saved = await asyncio.to_thread(take_in, space, "inbox", attachment.name, content)
            files.append(replace(saved, message=message))
        except (PlatformError, ToolError, OSError) as error:
            problems.append(f"The attachment “{clipped(attachment.name, 80)}” was not saved: {error}")

    def line(message: Message) -> Line:
        most = ROOT_CHARACTERS if message.id == said.thread else EARLIER_CHARACTERS
        return Line(message.id, message.author, clipped(with_file_names(message), most))

    return Gathered(said.seq, tuple(map(line, earlier)), tuple(files), tuple(problems))


async def _patiently(request: Callable[[], Awaitable[T]]) -> T:
    return await retried(request, lambda it: isinstance(it, Unavailable) and it.retry_after <= 60, ATTEMPTS)
