"""People in the console's chat. They act on the database from outside the bot, as a second process would."""

from contextlib import AsyncExitStack, asynccontextmanager

from bs4 import BeautifulSoup

from adapters.console import messages, speaking
from adapters.console.messages import Stored
from adapters.posts import BUTTON_LABELS
from bot.core.config.load import load
from bot.core.workspace import opened
from bot.surfaces.console.drawing import templates
from storage import inbox, tasks
from storage.chat import Person
from storage.console import rooms
from tests.platforms import GUEST, MEMBERS, OTHER_BOT, Seen

PEOPLE = {name: Person("console", name, name.capitalize()) for name in MEMBERS} | {
    GUEST: Person("console", GUEST, GUEST.capitalize(), "guest"),
    OTHER_BOT: Person("console", OTHER_BOT, OTHER_BOT.capitalize(), "bot"),
}
CONTROLS = {label: control for control, label in BUTTON_LABELS.items()}


@asynccontextmanager
async def open_chat(folder):
    async with AsyncExitStack() as stack:
        yield ConsoleChat(folder, stack)


def drawn(message):
    """With the console's own template."""
    html = templates.get_template("parts.html").module.content(message, "csrf")
    return BeautifulSoup(html, "lxml")


class ConsoleChat:
    platform = "console"

    def __init__(self, folder, stack):
        self.extra_config = {"people": {name: {} for name in MEMBERS}}
        self._folder, self._stack, self._workspace = folder, stack, None
        self._files = messages.files_in(folder / "data" / "accounts" / "console")
        self._names, self._seen = {}, {}

    def account(self, agent):
        return None

    def reference(self, person):
        return None

    async def workspace(self):
        if not self._workspace:
            self._workspace = await self._stack.enter_async_context(
                opened(load(self._folder / "config.toml"))
            )
            async with self._workspace.store.transaction() as tx:
                for person in PEOPLE.values():
                    await rooms.meet(tx, person)
        return self._workspace

    @asynccontextmanager
    async def _writing(self):
        async with (await self.workspace()).store.transaction() as tx:
            yield tx

    async def room(self, *people, agents=("helper",), name=None):
        async with self._writing() as tx:
            name = name or f"room-{len(self._names)}"
            self._names[name] = await rooms.create(tx, name, [*people, *(rooms.agent(a).id for a in agents)])
        return self._names[name]

    async def dm(self, person, agent="helper"):
        async with self._writing() as tx:
            return await rooms.open_dm(tx, agent, person)

    async def dms(self, person, agent="helper"):
        return await self.messages(rooms.dm_id(agent, person))

    async def say(self, person, room, text, thread=None, files=None):
        id = tasks.new_id()
        kept = tuple(messages.keep_file(self._files, tasks.new_id(), *file) for file in (files or {}).items())
        async with self._writing() as tx:
            root = (await messages.get(tx, room, thread)).root if thread else ""
            message = Stored(room, id, PEOPLE[person], root, text, files=kept)
            await speaking.say(tx, await rooms.get(tx, room), message)
        return id

    async def edit(self, person, room, message, text):
        async with self._writing() as tx:
            await speaking.edit(tx, await rooms.get(tx, room), await messages.get(tx, room, message), text)

    async def delete(self, person, room, message):
        async with self._writing() as tx:
            await speaking.delete(tx, await rooms.get(tx, room), await messages.get(tx, room, message))

    async def click(self, person, room, message, label, reason="", remember=False):
        async with self._writing() as tx:
            on = await messages.get(tx, room, message)
            await speaking.click(tx, on, PEOPLE[person], CONTROLS[label], reason, remember=remember)

    async def edit_call(self, person, room, message, number, **texts):
        async with self._writing() as tx:
            on = await messages.get(tx, room, message)
            await speaking.click(tx, on, PEOPLE[person], "edit", calls=[number], texts=texts)

    async def pick(self, person, room, message, numbers):
        async with self._writing() as tx:
            await speaking.click(
                tx, await messages.get(tx, room, message), PEOPLE[person], "approve", calls=numbers
            )

    async def _stored(self, room):
        async with (await self.workspace()).store.reading() as tx:
            rows = await tx.run("SELECT id FROM console_messages WHERE room = :room ORDER BY at", room=room)
            found = [await messages.get(tx, room, row["id"]) for row in rows]
        return [message for message in found if message and not message.deleted]

    async def messages(self, room):
        found = await self._stored(room)
        self._seen |= {message: self._see(message) for message in found if message not in self._seen}
        return [self._seen[message] for message in found]

    def _see(self, message):
        page = drawn(message)
        buttons = {
            button.get_text(strip=True).removesuffix(" all") for button in page.select("button[name=control]")
        }
        for folded in page.select("details > :not(summary)"):
            folded.decompose()
        return Seen(
            id=message.id,
            author=message.author.name.lower(),
            thread=message.thread or None,
            text=page.get_text(),
            buttons=buttons & CONTROLS.keys(),
            notified={tag.get_text().lstrip("@").lower() for tag in page.select(".ping")},
            reactions={message.reaction} - {""},
            files={file.name: (self._files / file.id).read_bytes() for file in message.files},
            tables=[
                [[cell.get_text() for cell in row.select("th, td")] for row in table.select("tr")]
                for table in page.select("table")
            ],
            edits=message.edits,
        )

    async def unfold(self, person, room, message):
        [stored] = [each for each in await self._stored(room) if each.id == message]
        return "\n".join(fold.get_text() for fold in drawn(stored).select("details.fold"))

    async def remove(self, room, agent="helper"):
        async with self._writing() as tx:
            await rooms.remove(tx, room, [rooms.agent(agent).id])

    async def garble(self, room):
        payloads = [{}, {"kind": "Message", "event": {"room": 7}}, {"kind": "Click", "event": None}]
        async with self._writing() as tx:
            await inbox.put(tx, "console/helper", [(tasks.new_id(), room, payload) for payload in payloads])
