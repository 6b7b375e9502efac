"""Stores indexes. Each covers one room of one account, or one body of documents.

An index holds sources (threads or files), and each source has documents, which are what a search finds.
All of it can be made again from the platform or the folder.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from storage.database import Store, Transaction, among

KNOWLEDGE = "knowledge"
AT_ONCE = 200
"""Sources in one transaction, so that live work never waits long for the database."""


@dataclass(frozen=True, slots=True)
class Index:
    id: int
    owner: str
    """An account, or `KNOWLEDGE`."""
    name: str
    """A room's id, or a name under `[knowledge]`."""
    cursor: str
    """Where filling goes on, or for a repository, the commit that was read."""
    complete: int
    reaches: int | None
    """The time back to which a room has been read."""
    size: int
    """How many documents it has, but for those set aside."""
    created_at: int
    watched_since: int
    """Before this, an edit or a deletion may have been missed."""


@dataclass(frozen=True, slots=True)
class Document:
    source: str
    body: str
    terms: Iterable[str]
    first_at: int = 0
    last_at: int = 0
    aside: bool = False
    """It is looked for apart from the others, so that it neither crowds them out nor weighs their terms."""


def token(index: int, term: str, aside: bool) -> str:
    """Marks a term with its index, so that a search never reads, or is swayed by, another's words."""
    return f"{index}{'y' if aside else 'x'}{term}"


async def select(tx: Transaction, condition: str = "1 = 1", **values: object) -> list[Index]:
    sql = f"""SELECT id, owner, name, cursor, complete, reaches, size, created_at, watched_since
              FROM search_indexes WHERE workspace = :workspace AND name IS NOT NULL AND {condition}"""
    return [Index(*row) for row in await tx.run(sql, **values)]


async def find(tx: Transaction, owner: str, name: str) -> Index | None:
    return next(iter(await select(tx, "owner = :owner AND name = :name", owner=owner, name=name)), None)


async def find_or_add(tx: Transaction, owner: str, name: str) -> Index:
    if found := await find(tx, owner, name):
        return found
    sql = """INSERT INTO search_indexes (workspace, owner, name, created_at, watched_since)
             VALUES (:workspace, :owner, :name, :now, :now) ON CONFLICT DO NOTHING"""
    await tx.run(sql, owner=owner, name=name)
    return await find_or_add(tx, owner, name)


async def watch(tx: Transaction, owner: str) -> None:
    """Notes that the account hears of every change from now on."""
    sql = "UPDATE search_indexes SET watched_since = :now WHERE workspace = :workspace AND owner = :owner"
    await tx.run(sql, owner=owner)


async def advance(tx: Transaction, index: int, cursor: str, complete: bool, reaches: int | None) -> None:
    sql = "UPDATE search_indexes SET cursor = :cursor, complete = :complete, reaches = :at WHERE id = :id"
    await tx.run(sql, id=index, cursor=cursor, complete=complete, at=reaches)


async def hold(tx: Transaction, index: int) -> bool:
    """Keeps other processes from changing an index until the transaction ends. False if it was dropped."""
    tx.lock(f"index {index}")
    return bool(await select(tx, "id = :id", id=index))


async def drop(store: Store, index: int) -> None:
    async with store.transaction() as tx:
        await hold(tx, index)
        await tx.run("UPDATE search_indexes SET name = NULL WHERE id = :id", id=index)
    await clear_dropped(store)


async def clear_dropped(store: Store) -> None:
    """Deletes the rows of every dropped index, also after a drop that was cut short."""
    async with store.reading() as tx:
        dropped = await tx.run("SELECT id FROM search_indexes WHERE workspace = :workspace AND name IS NULL")
    for (index,) in dropped:
        while await _clear_some(store, index):
            pass


async def _clear_some(store: Store, index: int) -> bool:
    async with store.transaction() as tx:
        await hold(tx, index)
        sql = f"SELECT source FROM search_sources WHERE index_id = :id LIMIT {AT_ONCE}"
        if sources := [row[0] for row in await tx.run(sql, id=index)]:
            await remove_sources(tx, index, sources)
        else:
            await tx.run("DELETE FROM search_messages WHERE index_id = :id", id=index)
            await tx.run("DELETE FROM search_indexes WHERE id = :id", id=index)
    return bool(sources)


async def versions(tx: Transaction, index: int) -> dict[str, tuple[str, str]]:
    """Maps each source to the version that was read, and to why it could not be, if so."""
    rows = await tx.run("SELECT source, version, problem FROM search_sources WHERE index_id = :id", id=index)
    return {source: (version, problem) for source, version, problem in rows}


async def set_version(tx: Transaction, index: int, source: str, version: str, problem: str) -> None:
    sql = """INSERT INTO search_sources VALUES (:workspace, :id, :source, :version, :problem, 0)
             ON CONFLICT (index_id, source) DO UPDATE SET version = :version, problem = :problem"""
    await tx.run(sql, id=index, source=source, version=version, problem=problem)


async def remove_sources(tx: Transaction, index: int, sources: Sequence[str]) -> None:
    listed, values = among(sources)
    await remove_documents(tx, index, sources)
    for table, column in (("search_sources", "source"), ("search_messages", "thread")):
        await tx.run(
            f"DELETE FROM {table} WHERE index_id = :index AND {column} IN {listed}", index=index, **values
        )


async def remove_documents(tx: Transaction, index: int, sources: Sequence[str]) -> None:
    listed, values = among(sources)
    theirs = f"FROM search_documents WHERE index_id = :index AND source IN {listed}"
    counted = f"SELECT count(*) {theirs} AND aside = 0"
    statements = [f"UPDATE search_indexes SET size = size - ({counted}) WHERE id = :index"]
    if tx.store.dialect == "sqlite":
        statements.append(
            f"""INSERT INTO search_words (search_words, rowid, tokens)
                SELECT 'delete', id, tokens {theirs} ORDER BY +id"""
        )
    for sql in (*statements, f"DELETE {theirs}"):
        await tx.run(sql, index=index, **values)


async def add_documents(tx: Transaction, index: int, documents: Sequence[Document]) -> None:
    await tx.run_each(
        """INSERT INTO search_documents (workspace, index_id, source, first_at, last_at, aside, body, tokens)
           VALUES (:workspace, :index, :source, :first_at, :last_at, :aside, :body, :tokens)""",
        (
            {"index": index, "source": it.source, "first_at": it.first_at, "last_at": it.last_at}
            | {"aside": it.aside, "body": it.body}
            | {"tokens": " ".join(token(index, term, it.aside) for term in set(it.terms))}
            for it in documents
        ),
    )
    counted = sum(not document.aside for document in documents)
    await tx.run("UPDATE search_indexes SET size = size + :more WHERE id = :index", index=index, more=counted)
    if documents and tx.store.dialect == "sqlite":  # At once, as FTS5 writes a segment for each statement.
        sql = """INSERT INTO search_words (rowid, tokens) SELECT id, tokens FROM search_documents
                 WHERE id > (SELECT max(id) FROM search_documents) - :count ORDER BY id"""
        await tx.run(sql, count=len(documents))


async def owned_by(tx: Transaction, owner: str) -> list[Index]:
    return await select(tx, "owner = :owner", owner=owner)
