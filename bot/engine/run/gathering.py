"""Fetching what goes with a message: the talk before it, what it refers to, and its attachments."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from adapters.errors import PlatformError, Unavailable
from adapters.interface import Directory, Place
from bot.core.config.schema import Model
from bot.core.words import BROKEN, clipped
from bot.core.workspace import Workspace
from bot.engine.run.attachments import converted, heard, is_speech
from skills.folder import take_in
from skills.reading.converting import Unreadable
from skills.space import Space
from skills.tool import ToolError
from storage.chat import Attachment, Message, with_file_names
from storage.database import StorageError
from storage.parts import Line, SavedFile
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
READING_PATIENCE = 220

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
    found, problems = await _context(directory, said)
    earlier = [workspace.store.secrets.hide_in(message) for message in found]
    # "Explain this file" is often said under the message that holds it, or in a reply to that.
    meant = {said.thread, *said.refers_to}
    holders = [message for message in earlier if message.id in meant and message.author.standing == "member"]
    attachments = [(holder.id, file) for holder in holders for file in holder.attachments]
    attachments += [("", file) for file in said.attachments]

    config = workspace.config
    transcriber = config.models.get(config.agents[task.agent].transcription_model or "")
    most = int(config.limits.attachment_megabytes * 1_000_000)
    space = Space(folder, config.limits.task_megabytes)
    saved: list[tuple[Attachment, SavedFile]] = []
    for message, attachment in attachments:
        try:
            content = await _patiently(partial(directory.download, attachment, most))
            file = await asyncio.to_thread(take_in, space, "inbox", attachment.name, content)
            saved.append((attachment, replace(file, message=message)))
        except (PlatformError, ToolError, OSError) as error:
            problems.append(f"The attachment “{clipped(attachment.name, 80)}” was not saved: {error}")

    read = await asyncio.gather(*(_read(directory, space, transcriber, *each) for each in saved))

    def line(message: Message) -> Line:
        most = ROOT_CHARACTERS if message.id in meant else EARLIER_CHARACTERS
        text = clipped(with_file_names(message), most)
        return Line(message.id, message.author, text, referred_to=message.id in said.refers_to, at=message.at)

    return Gathered(
        said.seq,
        tuple(map(line, earlier)),
        tuple(it.file for it in read),
        (*problems, *(it.problem for it in read if it.problem)),
        tuple(
            Line(said.message, said.author, clipped(it.spoken, ROOT_CHARACTERS)) for it in read if it.spoken
        ),
    )


async def _context(directory: Directory, said: Said) -> tuple[list[Message], list[str]]:
    """The messages before it and those that it refers to, oldest first, and what could not be read."""
    found: dict[str, Message] = {}
    problems = []
    if said.look_back:
        try:
            earlier = partial(
                directory.history, Place(said.room, said.thread), said.message, EARLIER_MESSAGES
            )
            found = {message.id: message for message in await _patiently(earlier)}
        except PlatformError as error:
            problems.append(f"The earlier messages could not be read: {error}")
    referred = []
    for id in (id for id in said.refers_to if id not in found):
        try:
            referred.append(await _patiently(partial(directory.message_in, said.room, id)))
        except PlatformError as error:
            problems.append(f"A message that yours refers to could not be read: {error}")
    return [*sorted(filter(None, referred), key=lambda message: message.at), *found.values()], problems


class _Read(NamedTuple):
    file: SavedFile
    spoken: str = ""
    """The words in a voice note of the message itself. Any other recording is only a file."""
    problem: str = ""


async def _read(
    directory: Directory, space: Space, transcriber: Model | None, attachment: Attachment, file: SavedFile
) -> _Read:
    try:
        async with asyncio.timeout(READING_PATIENCE):
            if not is_speech(attachment):
                return _Read(await converted(space, file))
            words = await heard(space, file, transcriber, await _transcript(directory, attachment))
    except (Unreadable, ToolError, TimeoutError) as error:
        name, why = clipped(attachment.name, 80), str(error).removesuffix(".") or "that took too long"
        return _Read(replace(file, converted="failed"), problem=f"I could not read “{name}”: {why}.")
    file = replace(file, converted="to text", converted_size=len(words.encode()))
    return _Read(file, words if attachment.voice and not file.message else "")


async def _transcript(directory: Directory, attachment: Attachment) -> str:
    """The platform's own transcript, if it has made one."""
    with suppress(PlatformError):
        if attachment.transcript:
            source = Attachment(attachment.name, attachment.transcript)
            return (await _patiently(partial(directory.download, source, 1_000_000))).decode(errors="replace")
    return ""


async def _patiently(request: Callable[[], Awaitable[T]]) -> T:
    return await retried(request, lambda it: isinstance(it, Unavailable) and it.retry_after <= 60, ATTEMPTS)
