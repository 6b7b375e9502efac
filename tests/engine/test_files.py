import pytest

from skills.builtin import files
from skills.tool import ToolError
from tests.tools import Bench


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "secret.txt").write_text("hunter2")
    (folder := tmp_path / "task").mkdir()
    (folder / "link").symlink_to(tmp_path / "secret.txt")
    (folder / "up").symlink_to(tmp_path)
    return Bench(folder, files.TOOLS)


@pytest.mark.parametrize(
    "path", ["../secret.txt", "link", "up/secret.txt", "/etc/hostname", "a/../../secret.txt"]
)
@pytest.mark.parametrize(
    ("tool", "more"),
    [
        ("read_file", {}),
        ("write_file", {"content": "x"}),
        ("edit_file", {"old": "h", "new": "x"}),
        ("list_files", {}),
    ],
)
async def test_no_path_or_link_leads_out_of_the_folder(bench, tmp_path, path, tool, more):
    with pytest.raises(ToolError, match="outside this task's folder"):
        await bench.call(tool, path=path, **more)
    assert (tmp_path / "secret.txt").read_text() == "hunter2"


async def test_search_follows_no_link(bench):
    await bench.call("write_file", path="notes/a.txt", content="one\nHunter2 was here")

    assert await bench.call("search_files", text="hunter2") == "notes/a.txt:2: Hunter2 was here"
    assert await bench.call("list_files") == "notes/a.txt 20"


async def test_paging_gives_every_character_even_of_one_long_line(bench):
    await bench.call("write_file", path="log", content=(content := "é" * 50_000 + "\n" + "line\n" * 9000))
    read, line = "", 1
    while line:
        page, _, more = (await bench.call("read_file", path="log", line=line)).partition(
            "\n[There is more. Read on with line="
        )
        read, line = read + page, int(more[:-2] or 0)

    assert read == content


async def test_an_edit_keeps_a_windows_files_line_ends_and_mark(bench):
    (file := bench.folder / "a.ini").write_bytes("\ufeffa = 1\r\nb = 2\r\n".encode())
    assert await bench.call("read_file", path="a.ini") == "a = 1\nb = 2\n"
    await bench.call("edit_file", path="a.ini", old="1\nb", new="3\nc")

    assert file.read_bytes() == "\ufeffa = 3\r\nc = 2\r\n".encode()
    with pytest.raises(ToolError, match="occurs 2 times"):
        await bench.call("edit_file", path="a.ini", old=" = ", new="=")
