"""The chat pages. They speak through the console's adapter, as any platform's client would."""

import asyncio
from dataclasses import replace
from pathlib import Path

from aiohttp import web

from adapters.console import messages, speaking
from adapters.console.messages import Stored, Upload
from bot.core.meaning import Situation, Start, meaning
from bot.core.refusals import Forbidden, Invalid, Missing, Refusal
from bot.delivery.view import buttons
from bot.surfaces.console import guard
from bot.surfaces.console.visit import Visit, download, number, to
from skills.space import NoSpace, leave_room
from storage import listings, outbox, tasks
from storage.chat import Control
from storage.console import message_rows, rooms
from storage.console.rooms import Room
from storage.database import Transaction
from storage.tasks import Task, account_name

ROOTS_SHOWN = 40
REPLIES_SHOWN = 200
MOST_FILES = 10


async def home(visit: Visit) -> web.Response:
    return to(f"/chat/@{next(iter(visit.workspace.config.agents))}")


async def show(visit: Visit) -> web.Response:
    room = await visit.room(visit.part("room"))
    if visit.part("room") != room.id:
        return to(f"/chat/{room.id}")
    root = await _root(visit, room)
    most_roots = number(visit.query("messages")) or ROOTS_SHOWN
    most_replies = number(visit.query("replies")) or REPLIES_SHOWN
    async with visit.store.reading() as tx:
        roots = await messages.latest(tx, room.id, "", most_roots + 1)
        counts = await message_rows.reply_counts(tx, room.id, [message.id for message in roots])
        replies = await messages.latest(tx, room.id, root.id, most_replies + 1) if root else []
        task = await tasks.in_thread(tx, "console", room.id, root.id) if root else None
        task = task and (await tasks.as_shown(tx, [task]))[0]
        under_way = await listings.under_way_in(tx, "console", room.id)
    return await visit.page(
        "chat",
        room=room,
        roots=[await _offered(visit, it) for it in roots[-most_roots:] if it.id in counts or not it.deleted],
        counts=counts,
        agents={each.thread: each.agent for each in under_way},
        more_roots=most_roots + ROOTS_SHOWN if len(roots) > most_roots else None,
        root=root and await _offered(visit, root),
        replies=[await _offered(visit, it) for it in replies[-most_replies:] if not it.deleted],
        more_replies=most_replies + REPLIES_SHOWN if len(replies) > most_replies else None,
        task=task,
    )


async def say(visit: Visit) -> web.Response:
    room = await visit.room(visit.part("room"))
    root = await _root(visit, room)
    sent = [file for file in visit.form.getall("files", []) if isinstance(file, web.FileField)]
    text = _text(visit, may_be_empty=bool(sent))
    if len(sent) > MOST_FILES:
        raise Invalid(f"Attach at most {MOST_FILES} files to one message.")
    id = tasks.new_id(visit.key)
    files = [await asyncio.to_thread(_keep, visit, f"{id}-{n}", file) for n, file in enumerate(sent)]
    message = Stored(room.id, id, visit.person, root.id if root else "", text, files=tuple(files))
    async with visit.store.transaction() as tx:
        if await speaking.say(tx, room, message):
            await _note_absent_agents(tx, visit, room, message)
    thread = root.id if root else id if _starts_a_task(room, message) else ""
    return to(f"/chat/{room.id}/{thread}".rstrip("/"))


async def edit(visit: Visit) -> web.Response:
    room, message = await _mine(visit)
    text = _text(visit, may_be_empty=bool(message.files))
    async with visit.store.transaction() as tx:
        await speaking.edit(tx, room, message, text)
        await _note_absent_agents(tx, visit, room, replace(message, text=text), before=message.text)
    return visit.back()


async def delete(visit: Visit) -> web.Response:
    room, message = await _mine(visit)
    async with visit.store.transaction() as tx:
        await speaking.delete(tx, room, message)
    for file in message.files:
        await asyncio.to_thread((_folder(visit) / file.id).unlink, missing_ok=True)
    return visit.back()


async def click(visit: Visit) -> web.Response:
    """A press that the gate would refuse is answered on the page, where nobody else sees it."""
    message = await _message(visit, await visit.room(visit.part("room")))
    control: Control = visit.pressed("control", Control)
    if not (behind := await _behind(visit, message)):
        raise Invalid("That message has no buttons.")
    person = await guard.member(visit.site, visit.person, afresh=True)
    calls, texts = visit.chosen_calls()
    if refused := await buttons.refusals(visit.access, *behind, control):
        raise Refusal(refused[control])
    remember = bool(visit.field("remember"))
    async with visit.store.transaction() as tx:
        reason = visit.field("reason")
        await speaking.click(
            tx, message, person, control, reason, remember=remember, calls=calls, texts=texts
        )
    return visit.back()


async def file(visit: Visit) -> web.StreamResponse:
    message = await _message(visit, await visit.room(visit.part("room")))
    for upload in message.files:
        if upload.id == visit.part("file"):
            return download(upload.name, _folder(visit) / upload.id)
    raise Missing("That message has no such file.")


async def _behind(visit: Visit, message: Stored) -> tuple[Task, int] | None:
    """The task and the step that an agent's post shows."""
    async with visit.store.reading() as tx:
        entry = await outbox.get(tx, account_name("console", message.author.name), message.key)
        return (await tasks.get(tx, entry.task), entry.step) if entry and entry.task else None


async def _offered(visit: Visit, message: Stored) -> Stored:
    if not (message.post and message.post.buttons):
        return message
    behind = await _behind(visit, message)
    post = await buttons.offered(visit.access, *behind, message.post) if behind else None
    return replace(message, post=post or replace(message.post, buttons=()))


async def _note_absent_agents(
    tx: Transaction, visit: Visit, room: Room, message: Stored, before: str = ""
) -> None:
    named = set(speaking.names_in(message.text)) - set(speaking.names_in(before))
    for handle in visit.workspace.config.agents:
        if handle.lower() in named and handle not in room.agents:
            advice = "Write to it in its own DM" if room.direct else "Add it under Members, then ask again"
            text = f"named {handle}, which is not in this room. {advice}."
            await messages.note(tx, room.id, visit.person, text, message.thread)


def _starts_a_task(room: Room, message: Stored) -> bool:
    """Its thread is then opened at once. A word such as `help` is answered in the room itself."""
    heard, ids = speaking.heard(room, message), {handle: rooms.agent(handle).id for handle in room.agents}
    situations = (Situation(handle, id, set(ids.values()), "free") for handle, id in ids.items())
    return any(isinstance(meaning(heard, at), Start) for at in situations)


def _text(visit: Visit, *, may_be_empty: bool) -> str:
    text, most = visit.field("text"), visit.workspace.config.limits.message_characters
    if len(text) > most:
        raise Invalid(f"That is over the limit of {most:,} characters. Attach it as a file.")
    if not (text or may_be_empty):
        raise Invalid("Write a message first.")
    return text


async def _message(visit: Visit, room: Room, id: str = "") -> Stored:
    async with visit.store.reading() as tx:
        message = await messages.get(tx, room.id, id or visit.part("message"))
    if not message:
        raise Missing("That message is no longer there.")
    return message


async def _root(visit: Visit, room: Room) -> Stored | None:
    if not visit.part("message"):
        return None
    message = await _message(visit, room)
    return await _message(visit, room, message.thread) if message.thread else message


async def _mine(visit: Visit) -> tuple[Room, Stored]:
    room = await visit.room(visit.part("room"))
    message = await _message(visit, room)
    if message.note:
        raise Invalid("A note of what happened in a room cannot be changed.")
    if message.author.id != visit.person.id:
        raise Forbidden(f"Only {message.author.name} can change that message.")
    if message.deleted:
        raise Missing("That message has been deleted.")
    return room, message


def _folder(visit: Visit) -> Path:
    return messages.files_in(visit.workspace.paths.data / "accounts" / "console")


def _keep(visit: Visit, id: str, sent: web.FileField) -> Upload:
    """Browsers escape three characters in a file's name, and no others."""
    name = sent.filename.replace("%22", '"').replace("%0D", "").replace("%0A", " ")
    name = visit.store.secrets.hide(name)[-200:]
    try:
        leave_room(_folder(visit), len(content := sent.file.read()))
    except NoSpace as error:
        raise Refusal(f"The file was not saved: {error}") from None
    return messages.keep_file(_folder(visit), id, name, content)
