"""Small things to store, and to read back."""

from storage import notes, search, tasks
from storage.chat import Person
from storage.journal import Journal
from storage.steps import Said
from storage.tasks import Task

ANN = Person("slack", "U1", "Ann")


async def new_task(store, title="Ship it", thread=None):
    async with store.transaction() as tx:
        return await tasks.create(tx, Task(tasks.new_id(), "helper", "dm", ANN, "slack", "C1", thread, title))


async def say(store, task, text):
    async with store.transaction() as tx:
        journal = await Journal.open(tx, await tasks.get(tx, task.id))
        journal.add(Said("C1", tasks.new_id(), ANN, text, "request"))
        await journal.wake()


async def said(store, task):
    async with store.reading() as tx:
        return [step.text for step in (await Journal.open(tx, await tasks.get(tx, task.id))).record.steps]


async def note(store, **values):
    async with store.transaction() as tx:
        await notes.write(tx, "test", values)


async def noted(store):
    async with store.reading() as tx:
        return await notes.read(tx, "test")


async def concluded(tx, query):
    sql, values = search.concluded(tx, query)
    return [(row["task"], row["text"]) for row in await tx.run(f"{sql} ORDER BY score", **values)]
