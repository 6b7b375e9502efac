"""Single words in a DM, which the bot answers itself."""

from adapters.interface import Place
from adapters.markdown import literal
from adapters.posts import Post
from bot.intake.desk import Desk
from bot.view.overview import overview
from gate import audit
from storage import notes, tasks
from storage.chat import Message, Person
from storage.database import Transaction

HELP = """\
Send me a message, or mention me in a room. Its thread becomes a task, and any reply there steers it.

- **In a task's thread:** `approve`, `reject` with a reason, `withdraw`, `happened`, `did not happen`, \
`stop`, `continue`
- **Here:** `help`, `tasks`
- **Here, for admins:** `pause`, `resume`"""


async def answer(desk: Desk, message: Message, word: str) -> None:
    reply: str | Post = f"{literal(desk.agent.description)}\n\n{HELP}".strip()
    if word == "tasks":
        reply = await overview(desk.workspace, message.author)
    async with desk.settling() as tx:
        if word in ("pause", "resume"):
            reply = await _pause(desk, tx, message.author, word)
        await desk.tell(tx, Place(message.room, message.thread), reply)


async def _pause(desk: Desk, tx: Transaction, person: Person, word: str) -> str:
    if not desk.workspace.roles.is_admin(person):
        return f"Only an admin can {word} me. To end one task, reply “stop” in its thread."
    await audit.log(tx, word, person.account, "word", None, agent=desk.handle)
    await tasks.wake_working(tx, desk.handle)
    if word == "pause":
        await notes.write(tx, "paused", {desk.handle: person.account})
        return "Paused. I keep every message, and do nothing until you say “resume”."
    await notes.remove(tx, "paused", desk.handle)
    return "Resumed. I am picking up what came in meanwhile."
