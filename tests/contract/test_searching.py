"""A room's history can be searched and opened."""

from tests.search.asking import indexed, lines, result, threads
from tests.waiting import until


async def test_a_thread_is_found_and_opened_and_the_index_follows_the_room(team, platform):
    await team.start()
    lunch = await team.says("bob", "Where shall we have lunch?")
    choice = await team.says("bob", "Which database should billing use?")
    answer = await choice.reply("ada", "We chose Postgres, for its locking.")
    await team.settle()
    question = "What did we choose for the billing databases?"
    if platform == "matrix-encrypted":
        assert "it is encrypted" in await result(team, "search_chat", query=question)
        assert indexed(team) == "[]"
        await team.restart(reads=[f"matrix:{team.room}"])

    found = await result(team, "search_chat", query=question)
    about, _, said = lines(found)
    assert (about["thread"], said["id"], said["from"].lower()) == (choice.root, answer, "ada")
    assert about["link"].startswith("http") and said["at"].endswith("UTC") and "searched back to" in found
    opened = lines(await result(team, "read_thread", thread=choice.root))
    assert [(line["id"], line["at"]) for line in opened] == [
        (choice.root, about["began"]),
        (answer, said["at"]),
    ]

    await team.chat.edit("bob", team.room, lunch.root, "Where shall we have supper?")
    await team.chat.delete("ada", team.room, answer)
    later = await team.says("ada", "The invoices go out on Monday.")
    await team.settle()
    assert "ostgres" not in indexed(team) + str(team.query("SELECT body FROM steps"))
    assert threads(await result(team, "search_chat", query="lunch Postgres")) == []
    found = await result(team, "search_chat", query=["supper", "invoice"])
    assert set(threads(found)) == {lunch.root, later.root}

    await team.chat.remove(team.room)
    await team.restart()
    await until(lambda: indexed(team) == "[]", "the index to go")
