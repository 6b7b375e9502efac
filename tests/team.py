"""People, a bot and a model in one chat, so that a test reads as a conversation."""

from tests.ops import free_port
from tests.waiting import until


class Team:
    def __init__(self, chat, model, bot, ops):
        self.chat, self.model, self.bot, self.ops = chat, model, bot, ops
        self.room = None

    def configure(self, *, agents=("helper",), tables=None, provider="anthropic", **settings):
        """`settings` go into each agent's table."""
        chat = self.chat
        agent = {"description": "Helps the team", "mcp": ["ops"], "cooldown_seconds": 0}
        self.bot.configure(
            {
                "server": {"listen": f"127.0.0.1:{free_port()}"},
                "people": {"ada": {"admin": True, chat.platform: chat.reference("ada")}},
                "models": {"default": self.model.config(provider)},
                "mcp": {"ops": self.ops.config},
                "agents": {name: agent | {chat.platform: chat.account(name)} | settings for name in agents},
            },
            chat.extra_config,
            tables or {},
        )

    async def start(self, *, agents=("helper",), **options):
        self.configure(agents=agents, **options)
        await self.bot.start()
        self.room = await self.chat.room("ann", "bob", "ada", "gus", "robo", agents=agents)
        return self

    async def restart(self, tables=None, **settings):
        await self.bot.stop()
        self.bot.configure({"agents": {"helper": settings}}, tables or {})
        await self.bot.start()

    def linking(self, *people):
        """The `[people]` table for these people."""
        return {"people": {name: {self.chat.platform: self.chat.reference(name)} for name in people}}

    async def says(self, person, text, *, room=None, files=None):
        """A top-level message, and so a new thread."""
        room = room or self.room
        return Thread(self.chat, room, await self.chat.say(person, room, text, files=files))

    async def dms(self, person, text, files=None):
        return await self.says(person, text, room=await self.chat.dm(person), files=files)

    async def gets_dm(self, person, text):
        async def found():
            return next(
                (m for m in await self.chat.dms(person) if text in m.text and m.author != person), None
            )

        return await until(found, f"{text!r} in {person}'s DM")

    async def settle(self):
        """Wait until the bot has dealt with everything said in the room so far."""
        await (await self.says("bob", "@helper stop")).sees("no task of mine")
        await self.idle()

    async def idle(self):
        busy = """SELECT 'reading', payload FROM inbox WHERE payload IS NOT NULL AND unreadable = 0
                  UNION ALL SELECT 'sending', wanted FROM outbox WHERE pending = 1
                  UNION ALL SELECT 'working', title FROM tasks
                            WHERE state = 'working' AND wake_at IS NOT NULL"""
        await until(lambda: not self.query(busy), lambda: f"the bot to be done with {self.query(busy)}")

    async def heard(self, message):
        await until(lambda: self.query("SELECT 1 FROM heard WHERE message = ?", message), "it to be heard")

    def audit(self):
        return self.query("SELECT action, route FROM audit ORDER BY at")

    def query(self, sql, *values):
        return self.bot.query(sql, *values)


class Thread:
    def __init__(self, chat, room, root):
        self.chat, self.room, self.root = chat, room, root

    async def reply(self, person, text, files=None):
        return await self.chat.say(person, self.room, text, thread=self.root, files=files)

    async def click(self, person, message, label, reason=""):
        await self.chat.click(person, self.room, message.id, label, reason)

    async def messages(self):
        return [m for m in await self.chat.messages(self.room) if m.thread == self.root]

    async def posts(self, agent="helper"):
        return [message for message in await self.messages() if message.author == agent]

    async def sees(self, *texts, buttons=None, agent="helper", seconds=20):
        """The agent's latest post that holds all these texts, once there is one."""
        posts = []

        async def found():
            posts[:] = await self.posts(agent)
            fitting = (post for post in reversed(posts) if all(text in post.text for text in texts))
            return next((post for post in fitting if buttons is None or post.buttons == buttons), None)

        return await until(found, lambda: f"{texts} with {buttons} among {posts}", seconds)

    async def card(self, *texts):
        return await self.sees(*texts, buttons={"Approve", "Reject"})

    async def marked(self, emoji):
        async def found():
            return any(
                m.id == self.root and m.reactions == {emoji} for m in await self.chat.messages(self.room)
            )

        await until(found, f"{emoji} alone on the root")

    async def unfold(self, message, person="ann"):
        return await self.chat.unfold(person, self.room, message.id)
