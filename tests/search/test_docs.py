"""The team's documents can be searched, as they are now, by those whom the config allows."""

import zipfile

import pytest

from bot.core.config.errors import ConfigError
from bot.core.config.load import load
from bot.engine.search import docs
from storage.fulltext import passages
from tests.search.asking import indexed, lines, result
from tests.stand_ins.model import KEY
from tests.waiting import until

LEAVE = "# Leave\n\nAsk first.\n\n## Parental\n\nParents get sixteen weeks.\n\n## Sick\n\nStay at home.\n"


@pytest.fixture
def handbook(tmp_path):
    (folder := tmp_path / "handbook" / "people").mkdir(parents=True)
    (folder / "leave.md").write_text(LEAVE)
    return folder.parent


async def start(team, tables=None, **table):
    knowledge = {"knowledge": {"handbook": {"path": "handbook", "description": "How we work"} | table}}
    await team.start(tables=knowledge | team.linking("ann", "bob") | (tables or {}), knowledge=["handbook"])


async def test_a_question_finds_its_passage_and_changes_need_no_restart(team, handbook):
    await start(team)
    best = lines(await result(team, "search_docs", query="How long is parental leave?"))[0]
    assert list(best.values()) == [
        "handbook",
        "people/leave.md",
        "Leave > Parental",
        "Parents get sixteen weeks.",
    ]
    assert "handbook: How we work" in team.model.requests[0].system

    (handbook / "people/leave.md").write_text(LEAVE.replace("sixteen", "fifteen"))
    (handbook / "broken.docx").write_bytes(b"PK\3\4\0\0")
    with zipfile.ZipFile(handbook / "office.zip", "w") as archive:
        archive.writestr("rules.txt", "会議室の予約は総務部に連絡してください。".encode("utf-16"))
    found = await result(team, "search_docs", query=["parental leave", "会議室を予約するには"])
    assert "fifteen" in found and "総務部" in found and "cannot be read: broken.docx" in found

    (handbook / "people/leave.md").unlink()
    assert not lines(await result(team, "search_docs", query="parental leave"))
    assert "teen" not in indexed(team)
    await team.restart({"knowledge": None}, knowledge=None)
    await until(lambda: indexed(team) == "[]", "the index to go")


async def test_nothing_hidden_secret_or_outside_the_folder_is_indexed(team, handbook, tmp_path):
    (tmp_path / "outside.txt").write_text("heron outside")
    (handbook / "link.txt").symlink_to(tmp_path / "outside.txt")
    (handbook / "up").symlink_to(tmp_path)
    (handbook / ".notes").write_text("heron hidden")
    (handbook / "keys.txt").write_text(f"heron {KEY}")
    await start(team)
    assert [line["file"] for line in lines(await result(team, "search_docs", query="heron"))] == ["keys.txt"]
    assert KEY not in indexed(team)


async def test_the_bots_own_data_is_never_a_document(team, handbook):
    await start(team, path=".")
    (team.bot.folder / "data/private.txt").write_text("heron")
    assert not lines(await result(team, "search_docs", query="heron"))


@pytest.mark.parametrize("limit", [{"members": ["bob"]}, {"rooms": ["mattermost:hr"]}])
async def test_members_and_rooms_keep_documents_from_everyone_else(team, handbook, limit):
    hr = await team.chat.room("ann", "bob", name="hr")
    await start(team, **limit)
    allowed = {"dm": "bob"} if "members" in limit else {"at": hr}
    assert "sixteen" in await result(team, "search_docs", query="parental", **allowed)
    assert "kept to other people" in await result(team, "search_docs", query="parental")
    assert "handbook" not in team.model.requests[-1].system


async def test_a_result_says_what_it_could_not_cover(team, handbook, patch):
    await start(team)
    patch(docs, "READING_SECONDS", 0)
    assert "1 files of handbook have not been read" in await result(team, "search_docs", query="parental")
    handbook.rename(handbook.with_name("moved"))
    assert "folder is missing" in await result(team, "search_docs", query="parental")


async def test_a_folder_in_a_repository_follows_its_pushes(team, gitea):
    repo = await gitea.repo()
    await repo.push({"docs/people/leave.md": LEAVE, "src/leave.md": "Parental code."})
    await start(team, {"forges": {"work": gitea.config()}}, repo=repo.name, path="docs")
    found = lines(await result(team, "search_docs", query="parental"))
    assert [line["file"] for line in found] == ["docs/people/leave.md"]
    assert "read_code" not in str(team.model.requests[0].body)
    await repo.push({"docs/travel.md": "# Travel\nTake the train."})
    assert "Take the train" in await result(team, "search_docs", query="trains")


@pytest.mark.parametrize(
    ("table", "fix"),
    [({}, "give a folder"), ({"repo": "acme/handbook"}, "name the forge"), (None, "there is no")],
)
async def test_a_table_that_leads_nowhere_is_refused(team, table, fix):
    team.configure(tables={"knowledge": {"handbook": table}}, knowledge=["handbook"])
    with pytest.raises(ConfigError, match=fix):
        load(team.bot.path)


def test_passages_keep_every_word_under_its_own_heading():
    text = (
        "Intro\n=====\nFirst.\n```\n# no heading\n```\n## Bare\n## Long\n" + "Some words. " * 300 + "x" * 2000
    )
    about = [document.body for document in passages.documents("a.md", text)]
    assert "# no heading" in about[0] and '["Intro > Bare","Bare"]' in about[1]
    assert all(body.startswith('[["Intro > Long"') for body in about[2:])
    assert "".join(about).count("Some words.") == 300
