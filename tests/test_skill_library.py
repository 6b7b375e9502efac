import re

import pytest

from skills.builtin import TOOLS
from skills.forge.tools import TOOLS as FORGE_TOOLS
from skills.library import SHIPPED, Library, read_skill_tool
from skills.tool import ToolError
from tests.cli.conftest import Cli
from tests.stand_ins.model import call
from tests.tools import Bench

DESCRIPTION = "Write the café’s notes: short, for #ops"
NOTES = (
    f"---\nname: notes\ndescription: {DESCRIPTION}\nmetadata:\n  needs: shell read_file\n---\n\nBe brief.\n"
)


def put(folder, path, content):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())


def own(library):
    return [skill for skill in library.skills() if not skill.file.is_relative_to(SHIPPED)]


async def read(library, folder, **arguments):
    return await Bench(folder, [read_skill_tool(library.skills())]).call("read_skill", **arguments)


def test_the_shipped_skills_are_brief_and_name_only_real_tools_and_parameters():
    library = Library([])
    assert len(library.skills()) == 11 and not library.problems()
    tools = [*TOOLS, *FORGE_TOOLS]
    known = {word for tool in tools for word in (tool.name, *tool.schema["properties"])}
    known |= {"shell", "web_search", "web_fetch", "search_tasks", "max_size", "wait", "checks"}
    for skill in library.skills():
        assert skill.name == skill.file.parent.name and len(skill.description) <= 60
        assert {*skill.needs, *re.findall("`([a-z_]+)`", skill.file.read_text())} <= known


@pytest.mark.parametrize(
    "saved",
    [
        NOTES,
        NOTES.replace("\n", "\r\n").encode("utf-8-sig"),
        NOTES.encode("utf-16"),
        NOTES.encode("cp1252"),
        "\n" + NOTES.replace("---", "--- "),
        NOTES.replace("name: notes", "license: MIT\nallowed-tools: Bash(git:*) Read"),
        NOTES.replace(DESCRIPTION, f'"{DESCRIPTION}"'),
        NOTES.replace(DESCRIPTION, f">-\n  {DESCRIPTION}"),
        NOTES.replace("short, ", "short,\n  "),
        NOTES.replace("shell read_file", "[shell, read_file]"),
        NOTES.replace("  needs", "\tneeds"),
        NOTES.replace("name: ", "name:\N{NO-BREAK SPACE}"),
    ],
)
async def test_a_skill_reads_the_same_however_it_was_saved(tmp_path, saved):
    put(tmp_path, "notes/SKILL.md", saved)
    (skill,) = own(library := Library([tmp_path]))
    assert (skill.name, skill.description, skill.needs) == ("notes", DESCRIPTION, ("shell", "read_file"))
    assert await read(library, tmp_path, name="notes") == "Be brief."


async def test_rare_characters_do_not_make_utf_8_pass_for_another_encoding(tmp_path):
    put(tmp_path, "notes/SKILL.md", NOTES.replace("Be brief.", "廊淮廉逼"))
    assert await read(Library([tmp_path]), tmp_path, name="notes") == "廊淮廉逼"


def test_changes_apply_at_once_and_later_folders_win(tmp_path):
    library = Library([tmp_path / "a", tmp_path / "b"])
    assert not own(library)
    for folder, description in [("a", "First"), ("a", "Edited"), ("b", "Later")]:
        put(tmp_path, f"{folder}/code-review/SKILL.md", f"---\ndescription: {description}\n---")
        assert [skill.description for skill in own(library)] == [description]
    (tmp_path / "b/code-review/SKILL.md").unlink()
    assert own(library)[0].description == "Edited" and len(library.skills()) == 11


@pytest.mark.parametrize(
    "broken, why",
    [
        ("# Notes", "between two lines of ---"),
        ("", "between two lines of ---"),
        ("---\nname: x\n---", "add a `description:`"),
        ("---\nname: [x\n---", "not valid YAML"),
        ("---\nname: ../x\ndescription: x\n---", "give it a name"),
        (bytes(range(256)), "not text"),
    ],
)
def test_a_broken_skill_is_named_once_and_skipped(tmp_path, caplog, broken, why):
    put(tmp_path, "broken/SKILL.md", broken)
    put(tmp_path, "notes/SKILL.md", NOTES)
    library = Library([tmp_path])
    assert [skill.name for skill in own(library)] == ["notes"]
    (problem,) = library.problems()
    assert "broken/SKILL.md" in problem and why in problem and caplog.messages == [problem]


async def test_bundled_files_can_be_read_and_nothing_else(tmp_path):
    put(tmp_path, "store/notes/SKILL.md", NOTES)
    put(tmp_path, "store/notes/references/form.md", "The form.")
    put(tmp_path, "store/private.txt", "Not for the model.")
    (tmp_path / "store/notes/link").symlink_to("../private.txt")
    (tmp_path / "skills").mkdir()
    (tmp_path / "skills/notes").symlink_to("../store/notes")
    library = Library([tmp_path / "skills"])

    assert (await read(library, tmp_path, name="notes")).endswith(": references/form.md]")
    assert await read(library, tmp_path, name="notes", file="./references/form.md") == "The form."
    for file in ("../private.txt", "link", str(tmp_path / "store/private.txt")):
        with pytest.raises(ToolError, match="outside the folder"):
            await read(library, tmp_path, name="notes", file=file)
    with pytest.raises(ToolError, match="It has: references/form"):
        await read(library, tmp_path, name="notes", file="form.md")
    with pytest.raises(ToolError, match=r"no skill note\. There are: .*notes"):
        await read(library, tmp_path, name="note")


def test_an_unchanged_skill_is_not_read_again(tmp_path):
    put(tmp_path, "notes/SKILL.md", NOTES)
    library = Library([tmp_path])

    assert all(first is second for first, second in zip(library.skills(), library.skills(), strict=True))


async def test_collections_work_as_they_are_cloned_and_long_descriptions_arrive_whole(real_team):
    team, folder = real_team, real_team.bot.folder / "skills"
    places = [
        "one/skills",
        "two/skills/.curated",
        "three/.claude/skills",
        "four/plugins/ops/skills",
        ".system",
    ]
    descriptions = {f"job-{n}": f"Use for job {n}. ".ljust(1023, "x") + "!" for n in range(20)}
    for n, (name, description) in enumerate(descriptions.items()):
        put(
            folder,
            f"{places[n % 5]}/{name}/SKILL.md",
            f"---\ndescription: {description}\n---\nDo {name} well.",
        )
    put(folder, "README.md", "# Our skills")
    put(folder, "one/.agents/skills/job-0/SKILL.md", (folder / "one/skills/job-0/SKILL.md").read_text())
    for unwanted in ("one/node_modules/notes", "one/skills/job-0/examples/notes", ".notes"):
        put(folder, f"{unwanted}/SKILL.md", NOTES.replace("shell read_file", ""))
    (folder / "one/loop").symlink_to("..")
    await team.start()
    team.model.will(call("read_skill", name="job-3"), "Done.")
    await (await team.dms("ann", "do job 3")).sees("Done.")

    first, second = team.model.requests
    assert all(f"{name}: {description}\n" in first.system for name, description in descriptions.items())
    assert DESCRIPTION not in first.system and second.results == ["Do job-3 well."]
    assert "skipped" not in team.bot.log


async def test_doctor_says_where_to_put_what_was_copied_in_wrongly(real_team):
    team, folder = real_team, real_team.bot.folder / "skills"
    for path in ("SKILL.md", "notes.md", "pdf.skill", "all.zip", "a/notes/SKILL.md"):
        put(folder, path, NOTES)
    put(folder, "b/notes/SKILL.md", NOTES.replace("Write", "Read"))
    team.configure()
    team.model.will("OK.")

    ran = await Cli(team.bot.folder).run("doctor")
    said = "".join(ran.out.split())
    assert ran.code == 1 and said.count("NAME/SKILL.md") == said.count("unpackitin") == 2
    assert said.count("hasthesamename") == 1
