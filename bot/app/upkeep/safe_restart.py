"""Keeps a restored database from doing again what may have been done since its backup was made.

So nothing in it goes on by itself. It obeys no event again, makes up for no schedule, and resumes no run.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from adapters.interface import RESTORED
from bot.core.config.schema import PLATFORMS, Config
from bot.operations.tools.catalogue import DELEGATING, own_tools
from bot.operations.triggers.definitions import next_run
from bot.surfaces.chat.replays import REPLAYING
from bot.surfaces.webhooks import deliveries
from gate.policy import matches
from gate.roles import OPERATOR
from storage import audit, notes, outbox, restores, tasks, triggers
from storage import steps as s
from storage.database import Store, Transaction
from storage.journal import Journal
from storage.record import Record

WHY = "I was restored from a backup, and may have done this after it was made."
ENDING = "I was restored from a backup, so I may have got further than I remember. Check what was done."
WARNING = (
    "The system was restored from a backup at this point. You may have done more since, of which there is no"
    " record here. Before you change anything, read the thread and check that it is not done already."
)


async def make_safe(store: Store, config: Config) -> int:
    """Halt every task that was under way and drop what may be stale. Returns the number of those tasks."""
    async with store.transaction() as tx:
        under_way = await tasks.under_way(tx)
        for task in under_way:
            journal = await Journal.open(tx, task)
            for step in halting(journal.record, partial(_only_reads, config, task.agent)):
                journal.add(step)
            await journal.wake()
            # Its progress message may have become the answer, which must not be edited or deleted.
            await outbox.disown_replies(tx, task.id, since=journal.record.runs[-1].start.seq)
        await _start_afresh(tx)
        await notes.write(tx, "restores", {str(tx.now): ""})
        await audit.log(tx, "restore", OPERATOR.account, "cli", None, under_way=len(under_way))
    return len(under_way)


def halting(record: Record, only_reads: Callable[[str], bool]) -> Iterator[s.Step]:
    """Steps after which each open call is asked about, and the run ends. Apply each before the next."""
    if not record.run:
        yield s.RunStarted()
    yield from (s.TookIn(), s.Prompted(WARNING), s.Interrupted(0, error=ENDING))
    if record.card and record.card.state != "unconfirmed":
        yield s.Decided(record.card.step.seq, "withdraw", OPERATOR, "restore", "Restored from a backup")
    for use in record.open_uses:
        call, card = use.call.id, use.cards[-1] if use.cards else None
        if card and card.state == "unconfirmed":
            continue
        if use.children:
            yield s.Finished(call, "unknown", WHY)
        elif only_reads(use.call.tool) and not (card and card.state == "approval"):
            yield s.Finished(call, "skipped", "Its result is not in the backup.")
        elif use is record.open_uses[0]:
            yield s.Unconfirmed(call, WHY)
        else:  # One card waits at a time. A call that has started gets its own when its turn comes.
            yield s.Started(call, "irreversible")


def _only_reads(config: Config, agent: str, name: str) -> bool:
    """Whether a tool only reads, as far as can be told without asking a server. Delegating never counts."""
    server, _, tool = name.partition("__")
    if tool and server in config.mcp:
        return matches(tool, config.mcp[server].read)
    if name in config.tools:
        return config.tools[name].effect == "read"
    known = own_tools(config, agent, ()) if agent in config.agents and name not in DELEGATING else ()
    return any(each.name == name and each.effect == "read" for each in known)


async def _start_afresh(tx: Transaction) -> None:
    for account in await restores.known_accounts(tx):  # An account may rejoin the config later.
        platform, _, agent = account.partition("/")
        if agent and platform in (*PLATFORMS, "console"):
            await notes.write(tx, REPLAYING, {account: ""})
            await notes.write(tx, account, {RESTORED: str(tx.now)})
    await restores.discard_what_may_be_stale(tx, deliveries.INBOX)
    for trigger in await triggers.select(tx):
        if trigger.due_at is not None:
            await triggers.put(tx, replace(trigger, due_at=next_run(trigger, tx.now)))
