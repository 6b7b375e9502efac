"""One event from a platform while it is handled: its account, its receipt and the way to answer it."""

import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Literal

from adapters.interface import Account, Place
from adapters.markdown import literal
from adapters.posts import Post
from bot.core.config.schema import Agent
from bot.core.meaning import Situation
from bot.core.workspace import Workspace
from bot.delivery.sending.sender import Sender
from bot.delivery.view.wanted import Wanted
from bot.operations.caller import Caller, Done
from storage import inbox, outbox
from storage.chat import Message, Person
from storage.database import Transaction
from storage.outbox import OutboxEntry
from storage.tasks import account_name


@dataclass
class Incoming:
    workspace: Workspace
    handle: str
    account: Account
    sender: Sender
    key: str
    settled: bool = False
    also: Callable[[Transaction], Awaitable[None]] | None = None
    """What commits with the receipt, whatever the event turns out to mean."""

    @property
    def platform(self) -> str:
        return self.account.me.platform

    @property
    def name(self) -> str:
        return account_name(self.platform, self.handle)

    @property
    def agent(self) -> Agent:
        return self.workspace.config.agents[self.handle]

    def permits(self, message: Message) -> bool:
        return self.workspace.roles.permits(self.agent, message.author, self.platform, message.room)

    def situation(self, message: Message, thread: Literal["free", "mine", "taken"]) -> Situation:
        return Situation(
            self.handle,
            self.account.me.id,
            self.workspace.identities.agent_ids(self.platform),
            thread=thread,
            needs_mention=self.agent.thread_replies == "mention",
            permitted=self.permits(message),
        )

    @asynccontextmanager
    async def settling(self, *, for_now: bool = False) -> AsyncIterator[Transaction]:
        """The one transaction in which the event takes effect."""
        async with self.workspace.store.transaction() as tx:
            yield tx
            if self.also:
                await self.also(tx)
            await (inbox.set_aside if for_now else inbox.done)(tx, self.name, self.key)
        self.settled = True

    async def tell(
        self, tx: Transaction, place: Place, what: str | Post, to: Person | None = None, *, once: str = ""
    ) -> None:
        """Answer the event with a notice in Markdown. Of all with the same `once`, only one is posted."""
        post = what if isinstance(what, Post) else Post("notice", text=what, notify=(to,) if to else ())
        key = "n" + hashlib.blake2b(f"{self.name} {once or self.key}".encode(), digest_size=10).hexdigest()
        wanted = Wanted(replace(post, text=tx.store.secrets.hide(post.text))).encoded()
        await outbox.want(tx, OutboxEntry(key, self.name, wanted, place.room, thread=place.thread))


class ChatCaller(Caller):
    """Calls an operation for an event, so that its effect, the receipt and the answer commit together.

    `saying` is Markdown to post in place of the operation's own message, which `{}` in it stands for.
    """

    def __init__(
        self, incoming: Incoming, person: Person, place: Place, route: str = "word", *, saying: str = ""
    ) -> None:
        super().__init__(incoming.workspace, person, route)
        self.incoming, self.place, self.saying = incoming, place, saying

    def answering(self, saying: str) -> "ChatCaller":
        return ChatCaller(self.incoming, self.person, self.place, self.route, saying=saying)

    async def answer(self, text: str | Post) -> None:
        """Answers an event that changes nothing, in Markdown."""
        async with self.transaction() as tx:
            await self.incoming.tell(tx, self.place, text)

    def transaction(self) -> AbstractAsyncContextManager[Transaction]:
        return self.incoming.settling()

    async def done(self, tx: Transaction, message: str) -> Done:
        await self.incoming.tell(tx, self.place, self.saying.replace("{}", message) or literal(message))
        return Done(message)
