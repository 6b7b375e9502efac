"""The chat pages. They speak through the console's adapter, as any platform's client would."""

import asyncio
from pathlib import Path

from aiohttp import web

from adapters.console import messages, rooms, speaking
from adapters.console.messages import Stored, Upload
from adapters.console.rooms import Room
from bot.console import guard
from bot.console.task import chosen_control
from bot.console.visit import Visit, download, number, to
from bot.intake.rules import Situation, Start, meaning
from bot.refusals import Forbidden, Invalid, Missing, Refusal
from skills.space import NoSpace, leave_room
from storage import tasks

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
    before, earlier = (number(visit.query(name)) or 2**62 for name in ("before", "earlier"))
    async with visit.store.reading() as tx:
        roots = await messages.latest(tx, room.id, "", ROOTS_SHOWN, before)
        counts = await messages.reply_counts(tx, room.id, [message.id for message in roots])
        replies = await messages.latest(tx, room.id, root.id, REPLIES_SHOWN, earlier) if root else []
        task = await tasks.in_thread(tx, "console", room.id, root.id) if root else None
        task = task and (await tasks.as_shown(tx, [task]))[0]
    return await visit.page(
        "chat",
        room=room,
        roots=[message for message in roots if message.id in counts or not message.deleted],
        counts=counts,
        before=roots[0].at if len(roots) == ROOTS_SHOWN else None,
        root=root,
        replies=[message for message in replies if not message.deleted],
        earlier=replies[0].at if len(replies) == REPLIES_SHOWN else None,
        task=task,
    )


async def say(visit: Visit) -> web.Response:
    room = await visit.room(visit.part("room"))
    root = await _root(visit, room)
    sent = [file for file in visit.form.getall("files", []) if isinstance(file, web.FileField)]
    text = _text(visit, may_be_empty=bool(sent))
    if len(sent) > MOST_FILES:
        raise Invalid(f"Attach at most {MOST_FILES} files to one message.")
    nonce = visit.field("nonce")
    id = tasks.new_id(nonce and f"{visit.person.id} {room.id} {nonce}")
    files = [await asyncio.to_thread(_keep, visit, f"{id}-{n}", file) for n, file in enumerate(sent)]
    message = Stored(room.id, id, visit.person, root.id if root else "", text, files=tuple(files))
    async with visit.store.transaction() as tx:
        await speaking.say(tx, room, message)
    thread = root.id if root else id if _starts_a_task(room, message) else ""
    return to(f"/chat/{room.id}/{thread}".rstrip("/"))


async def edit(visit: Visit) -> web.Response:
    room, message = await _mine(visit)
    async with visit.store.transaction() as tx:
        await speaking.edit(tx, room, message, _text(visit, may_be_empty=bool(message.files)))
    return visit.back()


async def delete(visit: Visit) -> web.Response:
    room, message = await _mine(visit)
    async with visit.store.transaction() as tx:
        await speaking.delete(tx, room, message)
    for file in message.files:
        await asyncio.to_thread((_folder(visit) / file.id).unlink, missing_ok=True)
    return visit.back()


async def click(visit: Visit) -> web.Response:
    message = await _message(visit, await visit.room(visit.part("room")))
    if not message.key:
        raise Invalid("That message has no buttons.")
    person, remember = (
        await guard.member(visit.site, visit.person, afresh=True),
        bool(visit.field("remember")),
    )
    async with visit.store.transaction() as tx:
        await speaking.click(
            tx, message, person, chosen_control(visit), visit.field("reason"), remember=remember
        )
    return visit.back()


async def file(visit: Visit) -> web.StreamResponse:
    message = await _message(visit, await visit.room(visit.part("room")))
    for upload in message.files:
        if upload.id == visit.part("file"):
            return download(upload.name, _folder(visit) / upload.id)
    raise Missing("That message has no such file.")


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
    if message.author.id != visit.person.id:
        raise Forbidden(f"Only {message.author.name} can change that message.")
    if message.deleted:
        raise Missing("That message has been deleted.")
    return room, message


def _folder(visit: Visit) -> Path:
    return messages.files_in(visit.workspace.data_dir / "accounts" / "console")


def _keep(visit: Visit, id: str, sent: web.FileField) -> Upload:
    name = visit.store.secrets.hide(sent.filename)[-200:]
    try:
        leave_room(_folder(visit), len(content := sent.file.read()))
    except NoSpace as error:
        raise Refusal(f"The file was not saved: {error}") from None
    return messages.keep_file(_folder(visit), id, name, content)
