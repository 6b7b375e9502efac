"""The index finds the same on both databases, in any script, and whatever a query holds."""

import pytest

from storage import search
from storage.chat import Message, Person
from storage.fulltext import indexes, matching, messages, terms, threads
from storage.fulltext.matching import Narrowing

ANN = Person("slack", "U1", "Ann Lee")
FOUND_BY = {
    "We bought two servers.": "What did we buy?",
    "来週の会議は大阪で行います": "会議はどこですか",
    "我们决定把数据库迁移到新的机房": "数据库迁移",
    "うちの猫が逃げた": "猫",
    "배포는 금요일에 합니다": "배포 언제",
    "เราจะประชุมวันจันทร์": "ประชุมเมื่อไร",
    "Мы выбрали новую базу данных": "какая база",
    "बैठक सोमवार को होगी": "बैठक कब",
    "Le café de Zürich": "CAFE zurich",
    "It fails with ERR_4711\0 \\ 'x'": "err_4711\" OR (NEAR* & !\\' \0 \ud800",
}


async def fill(store, said, room="room", as_of=1):
    async with store.transaction() as tx:
        index = await indexes.find_or_add(tx, "slack/helper", room)
        found = [Message(room, id, ANN, text, at) for at, (id, text) in enumerate(said.items(), 1)]
        await messages.put(tx, index.id, found, as_of, set())
    await threads.refresh(store, index.id)
    async with store.reading() as tx:
        return await indexes.find(tx, "slack/helper", room)


async def best(store, index, query, only=None):
    return [hit.thread for hit in await threads.best(store, [index], [query], only or Narrowing(), None)]


async def test_a_plain_question_finds_its_message_in_any_script(store):
    index = await fill(store, {str(number): text for number, text in enumerate(FOUND_BY)})
    await fill(store, {"elsewhere": " ".join(FOUND_BY)}, room="other")
    for number, query in enumerate(FOUND_BY.values()):
        assert (await best(store, index, query))[0] == str(number), query
    assert await best(store, index, "the ?") == []


async def test_the_same_questions_find_what_tasks_concluded(store):
    async with store.transaction() as tx:
        for number, text in enumerate(FOUND_BY):
            await search.index(tx, str(number), [text])
        for query, task in {
            "how many servers?": "0",
            "会議はどこ": "1",
            "猫 or": "3",
            "बैठक कब": "7",
            "?": None,
        }.items():
            sql, values = search.resembling(tx, *terms.words_of_query(query))
            assert [row[0] for row in await tx.run(sql, **values)] == ([task] if task else []), query


async def test_an_old_message_is_found_by_words_that_are_each_too_common_to_list(store, monkeypatch):
    monkeypatch.setattr(matching, "POSTINGS", 40)
    noise = {f"{word}{number}": word for word in ("deploy", "gateway") for number in range(80)}
    index = await fill(store, noise | {"both": "deploy gateway"} | {f"z{id}": it for id, it in noise.items()})
    assert (await best(store, index, "deploy gateway"))[0] == "both"
    assert await best(store, index, "deploy", Narrowing(before=2)) == ["deploy0"]


async def test_someone_who_has_left_is_found_by_the_name_on_their_messages(store):
    index = await fill(store, {"a": "heron"})
    for name, found in (("lee", ["a"]), ("Ann Lee", ["a"]), ("Ann Smith", [])):
        only = Narrowing(one_of={index.id: threads.name_tags(terms.terms(name))[:1]})
        assert await best(store, index, "heron", only) == found


async def test_a_page_of_history_that_was_fetched_earlier_undoes_no_edit_or_deletion(store):
    index = await fill(store, {"edited": "crane"}, as_of=5)
    async with store.transaction() as tx:
        await messages.forget(tx, index.id, "deleted")
    index = await fill(store, {"edited": "heron", "deleted": "heron", "new": "heron"}, as_of=4)
    assert (await best(store, index, "heron"), index.size) == (["new"], 2)


@pytest.mark.parametrize("how", ["dropped", "expired"])
async def test_nothing_is_left_of_what_goes(store, how):
    index = await fill(store, {str(number): "heron" for number in range(indexes.AT_ONCE + 1)})
    await (indexes.drop(store, index.id) if how == "dropped" else messages.forget_older(store, index.id, 999))
    await threads.refresh(store, index.id)
    assert await best(store, index, "heron") == []
    async with store.reading() as tx:
        for table in ("search_messages", "search_documents", "search_sources"):
            assert not await tx.run(f"SELECT 1 FROM {table}")
