"""Stores the messages of indexed rooms. A change marks its thread stale, and `threads` then indexes it anew.

A deleted message leaves a row with no text, so that a page of history fetched earlier cannot bring it back.
"""

import hashlib
from collections.abc import Iterable, Sequence, Set

from storage import notes
from storage.chat import Message, Person, with_file_names
from storage.database import Row, Store, Transaction, among
from storage.fulltext import indexes

LONGEST = 20_000
"""Characters of one message."""
_DELETED_PEOPLE = "left out of indexes"
_BLANK = "text = NULL, author = '', name = ''"


def person_term(account: str) -> str:
    """Stands for a person in an index, without saying who they are."""
    return hashlib.sha256(account.encode()).hexdigest()[:24]


async def put(tx: Transaction, index: int, messages: Sequence[Message], as_of: int, agents: Set[str]) -> None:
    """Stores messages as they read at `as_of`, unless a later version is known. Agents' own are left out."""
    tx.lock(f"index {index}")
    kept = [it for it in messages if it.author.id not in agents]
    await tx.run_each(
        f"""INSERT INTO search_messages SELECT :workspace, :index, :id, :thread, :at, :author, :name,
           :standing, :text, :to_agent, :as_of FROM search_indexes WHERE id = :index AND name IS NOT NULL
           AND :at > coalesce((SELECT CAST(value AS BIGINT) FROM notes WHERE workspace = :workspace
                               AND owner = '{_DELETED_PEOPLE}' AND notes.name = :person), -1)
           ON CONFLICT (index_id, id) DO UPDATE SET text = :text, name = :name, seen_at = :as_of
           WHERE search_messages.text IS NOT NULL AND search_messages.seen_at <= :as_of""",
        (
            {"index": index, "id": it.id, "thread": it.root, "at": it.at, "as_of": as_of}
            | {"author": it.author.account, "name": it.author.name, "standing": it.author.standing}
            | {"text": tx.store.secrets.hide(with_file_names(it))[:LONGEST]}
            | {"to_agent": not agents.isdisjoint(it.mentions), "person": person_term(it.author.account)}
            for it in kept
        ),
    )
    await _mark_stale(tx, index, {it.root for it in kept})


def author_of(row: Row) -> Person:
    platform, _, id = row["author"].partition(":")
    return Person(platform, id, row["name"], row["standing"])


async def of_threads(tx: Transaction, index: int, threads: Sequence[str]) -> list[Row]:
    listed, values = among(threads)
    sql = f"""SELECT * FROM search_messages WHERE index_id = :index AND thread IN {listed}
              AND text IS NOT NULL ORDER BY thread, at"""
    return await tx.run(sql, index=index, **values)


async def take_stale(tx: Transaction, index: int) -> list[str]:
    """Gives some threads that have changed, for the caller to index in this transaction."""
    sql = f"""UPDATE search_sources SET stale = 0 WHERE index_id = :index AND source IN (
                  SELECT source FROM search_sources WHERE index_id = :index AND stale = 1
                  LIMIT {indexes.AT_ONCE}) RETURNING source"""
    return [row[0] for row in await tx.run(sql, index=index)]


async def remove_emptied(tx: Transaction, index: int, threads: Iterable[str]) -> None:
    sql = "DELETE FROM search_sources WHERE index_id = :index AND source = :thread"
    await tx.run_each(sql, ({"index": index, "thread": thread} for thread in threads))


async def forget(tx: Transaction, index: int, id: str) -> None:
    await _blank(tx, index, "id = :id", id=id)
    sql = """INSERT INTO search_messages SELECT :workspace, :index, :id, '', :now, '', '', '', NULL, 0, :now
             FROM search_indexes WHERE id = :index ON CONFLICT DO NOTHING"""
    await tx.run(sql, index=index, id=id)


async def forget_unseen(tx: Transaction, index: int, thread: str, since: int, read_from: int) -> None:
    """Takes out what a reading of the thread, back to `read_from`, no longer held."""
    tx.lock(f"index {index}")
    sql = """DELETE FROM search_messages WHERE index_id = :index AND thread = :thread AND seen_at < :since
             AND at >= :at AND text IS NOT NULL RETURNING thread"""
    await _withdraw(tx, index, await tx.run(sql, index=index, thread=thread, since=since, at=read_from))


async def doubt(tx: Transaction, index: int, thread: str) -> bool:
    """Has a thread's messages checked before they are shown again. Says whether it has any."""
    sql = """UPDATE search_messages SET seen_at = 0 WHERE index_id = :index AND thread = :thread
             AND text IS NOT NULL RETURNING 1"""
    return bool(await tx.run(sql, index=index, thread=thread))


async def forget_threads(tx: Transaction, places: Sequence[tuple[str, str]]) -> None:
    """Takes these threads, each given with its room, out of every account's index."""
    for index in await indexes.select(tx) if places else ():
        for thread in (thread for room, thread in places if room == index.name):
            await _blank(tx, index.id, "thread = :thread", thread=thread)


async def forget_person(tx: Transaction, accounts: Iterable[str]) -> None:
    """Takes out all that they have written so far, and keeps it out of any index that is filled later."""
    for account in accounts:
        await notes.write(tx, _DELETED_PEOPLE, {person_term(account): str(tx.now)})
        for index in await indexes.select(tx):
            await _blank(tx, index.id, "author = :author", author=account)


async def forget_older(store: Store, index: int, cutoff: int) -> None:
    sql = f"""DELETE FROM search_messages WHERE index_id = :index AND id IN (
                  SELECT id FROM search_messages WHERE index_id = :index AND at < :cutoff
                  LIMIT {indexes.AT_ONCE}) RETURNING thread"""
    while True:
        async with store.transaction() as tx:
            tx.lock(f"index {index}")
            await _withdraw(tx, index, gone := await tx.run(sql, index=index, cutoff=cutoff))
        if not gone:
            return


async def _blank(tx: Transaction, index: int, condition: str, **values: str) -> None:
    tx.lock(f"index {index}")
    sql = f"UPDATE search_messages SET {_BLANK} WHERE index_id = :index AND {condition} RETURNING thread"
    await _withdraw(tx, index, await tx.run(sql, index=index, **values))


async def _withdraw(tx: Transaction, index: int, changed: Sequence[Row]) -> None:
    """Removes the documents of these rows' threads at once, because they hold the words that went."""
    threads = sorted({row["thread"] for row in changed})
    for start in range(0, len(threads), indexes.AT_ONCE):
        await indexes.remove_documents(tx, index, threads[start : start + indexes.AT_ONCE])
    await _mark_stale(tx, index, threads)


async def _mark_stale(tx: Transaction, index: int, threads: Iterable[str]) -> None:
    await tx.run_each(
        """INSERT INTO search_sources SELECT :workspace, :index, :thread, '', '', 1
           FROM search_indexes WHERE id = :index ON CONFLICT (index_id, source) DO UPDATE SET stale = 1""",
        ({"index": index, "thread": thread} for thread in threads),
    )
