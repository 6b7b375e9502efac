"""Lists of tasks filter before they page, on both databases."""

from dataclasses import replace

from storage import listings, search, tasks
from storage.chat import Person
from storage.listings import Audience, Filter
from tests.storage.rows import ANN

BOB = Person("slack", "U2", "Bob")


async def test_a_list_holds_what_its_reader_can_open_however_much_else_matches(store):
    ours = tasks.Task("a", "helper", "mention", BOB, "slack", "C1", None, "Feed the Überheron")
    async with store.transaction() as tx:
        await tasks.create(tx, ours)
        await tasks.create(tx, replace(ours, id="a1", parent="a", title="Buy fish", state="approval"))
        for id in map(str, range(30)):
            await tasks.create(tx, tasks.Task(f"b{id}", "helper", "dm", BOB, "slack", "D2", None, "", True))
            await search.index(tx, f"b{id}", ["Feeding it."])

    async def found(audience, **only):
        async with store.reading() as tx:
            return [task.id for task in await listings.newest(tx, audience, Filter(**only), (2**62, ""), 3)]

    ann = Audience([ANN.account], {"slack": ["C1"], "console": []})
    assert await found(ann, words="überHERON, feed") == await found(ann, words="a", state="approval") == ["a"]
    assert await found(ann, state="approval") == ["a1", "a"]
    assert await found(ann, state="working") == await found(ann, words="%_*") == []
    assert await found(None, words="feed", origin="dm") == ["b9", "b8", "b7"]
    async with store.reading() as tx:
        assert await listings.shared_rooms(tx, "slack") == {"C1": "helper"}
        assert (await listings.best_matches(tx, (["feed"], []), "b0", 2, 2**62))[2:] == [("a", ours.title)]
        latest = await listings.latest_in_each_room(tx, {"slack": BOB.id}, 2)
    assert sorted(task.room for task in latest) == ["C1", "D2", "D2"]
