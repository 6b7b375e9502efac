"""What goes with a message, and the pictures that come back."""

import io

import pytest
from PIL import Image

from tests.stand_ins.model import call
from tests.team import Thread

IN_CHAT = ["slack", "matrix", "mattermost"]


def link(team, room, message):
    return {
        "slack": f"https://example.slack.com/archives/{room}/p{message.replace('.', '')}",
        "matrix": f"https://matrix.to/#/{room}/{message}?via=example.org",
        "mattermost": f"https://chat.example.org/team/pl/{message}",
        "console": f"https://bot.example.org/chat/{room}/{message}",
    }[team.chat.platform]


async def test_a_linked_message_comes_with_its_files_but_only_from_the_same_room(team):
    await team.start()
    elsewhere = await team.chat.room("bob")
    secret = await team.chat.say("bob", elsewhere, "the pay rise", files={"pay.txt": b"a lot"})
    root = await team.chat.say("bob", team.room, "plans")
    meant = await team.chat.say("bob", team.room, "the lease", thread=root, files={"lease.txt": b"March"})
    team.model.will(call("read_file", path="inbox/lease.txt"), "In March.", "Gone.")
    links = [link(team, team.room, meant), link(team, elsewhere, secret), link(team, team.room, secret)]
    thread = await team.says("ann", f"@helper when? {' '.join(links)}")
    await thread.sees("In March.")
    last = team.model.requests[-1]
    assert '"the next message refers to this": true, "text": "the lease' in last.heard
    assert last.results == ["March"] and "pay" not in last.heard

    await team.chat.delete("bob", team.room, meant)
    await team.settle()
    await thread.reply("ann", "and now?")
    await thread.sees("Gone.")
    assert "the lease" not in team.model.requests[-1].heard and "March" not in team.model.requests[-1].heard


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_forwarded_message_brings_its_files(team):
    await team.start()
    file = await team.chat.say("bob", team.room, "the lease", files={"lease.txt": b"March"})
    team.model.will(call("read_file", path="inbox/lease.txt"), "In March.")
    forward = {"is_share": True, "text": "the lease", "from_url": link(team, team.room, file)}
    root = await team.chat.say("ann", team.room, "@helper when?", attachments=[forward])
    await Thread(team.chat, team.room, root).sees("In March.")
    assert team.model.requests[-1].results == ["March"]


@pytest.mark.parametrize("platform", ["matrix-encrypted"])
async def test_a_reply_to_a_file_asks_about_it(team):
    await team.start()
    file = await team.chat.say("bob", team.room, "", files={"lease.txt": b"March"})
    team.model.will(call("read_file", path="inbox/lease.txt"), "In March.")
    reply = team.chat.compose("ann", "@helper when?") | {
        "m.relates_to": {"m.in_reply_to": {"event_id": file}}
    }
    root = await (await team.chat.user("ann")).send(team.room, reply)
    await Thread(team.chat, team.room, root).sees("In March.")
    assert team.model.requests[-1].results == ["March"]


@pytest.mark.parametrize("platform", ["matrix", "slack"])
async def test_files_sent_before_their_question_in_a_dm_make_one_task(team, patch):
    patch("bot.surfaces.chat.loose_files.PATIENCE", 60_000)
    await team.start()
    team.model.will("They agree.", "Sunny.")
    thread, *_ = [await team.dms("ann", "", files={f"{name}.txt": name.encode()}) for name in "abcd"]
    await team.dms("ann", "compare these")
    await thread.sees("They agree.")
    heard = team.model.requests[0].heard
    assert "compare these" in heard and all(f"inbox/{name}.txt" in heard for name in "abcd")
    await (await team.dms("ann", "and the weather?")).sees("Sunny.")
    assert len(team.query("SELECT id FROM tasks")) == 2


@pytest.mark.parametrize("platform", ["matrix"])
async def test_a_file_joins_the_question_just_before_it_and_a_later_one_stands_alone(team, patch):
    patch("bot.surfaces.chat.loose_files.PATIENCE", 100)
    await team.start()
    team.model.will("Send it.", "Fine.", "What of it?")
    thread = await team.dms("ann", "check this")
    await thread.sees("Send it.")
    await team.dms("ann", "", files={"a.txt": b"a"})
    await thread.sees("Fine.")
    assert "inbox/a.txt" in team.model.requests[1].news
    patch("bot.surfaces.chat.loose_files.TOGETHER", 0)
    await (await team.dms("ann", "", files={"b.txt": b"b"})).sees("What of it?")


@pytest.mark.parametrize("platform", IN_CHAT)
async def test_charts_and_diagrams_arrive_as_pictures(team):
    await team.start()
    chart = {"title": "Sales", "labels": ["Q1", "Q2"], "series": {"North": [1, 2]}}
    team.model.will(
        call("use_tool", name="draw_chart", arguments=chart),
        "So:\n\n```mermaid\nflowchart LR\n A[Order] --> B[Ship]\n```\n\n```mermaid\nnonsense\n```",
    )
    thread = await team.says("ann", "@helper draw it")
    await thread.sees("I could not attach diagram-2.png. Its Mermaid cannot be drawn.", seconds=60)
    files = {name: content for post in await thread.posts() for name, content in post.files.items()}
    images = {name: Image.open(io.BytesIO(content)) for name, content in files.items()}
    assert list(images) == ["chart.png", "diagram-1.png"]
    assert all(image.format == "PNG" and image.convert("L").getextrema()[0] < 80 for image in images.values())
