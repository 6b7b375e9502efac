import subprocess
import sys

import pytest

from skills.builtin.files import TOOLS
from skills.reading import converting, copies
from skills.tool import ToolError
from tests import samples
from tests.tools import Bench

ORDERS = """\
## Sheet: Orders
Customer,Due,Paid,Amount
"Müller, Zoë",2024-02-01,2024-03-04 13:05:00,1234.56

## Sheet: Rates (hidden)
VAT,19,#DIV/0!
"""
CELL = '<table:table-cell office:value-type="date" office:date-value="2024-02-01"/>'
SHEET = f'<table:table table:name="Days"><table:table-row>{CELL}</table:table-row></table:table>'


@pytest.fixture
def task(tmp_path):
    (folder := tmp_path / "task").mkdir()
    return Bench(folder, TOOLS)


async def read(task, name, content):
    (task.folder / name).write_bytes(content)
    return await task.call("read_file", path=name)


@pytest.mark.parametrize(
    ("name", "from_1904"), [("a.xlsx", False), ("a.xlsx", True), ("misnamed.csv", False)]
)
async def test_a_workbook_gives_every_sheet_with_dates_as_dates_and_nothing_rounded(task, name, from_1904):
    assert await read(task, name, samples.workbook(from_1904=from_1904)) == ORDERS


@pytest.mark.parametrize(
    ("name", "make", "texts"),
    [
        ("a.docx", samples.letter, ["# Notice\n\nThe lease ends in March."]),
        ("a.pptx", samples.slides, ["Roadmap", "Mention the delay."]),
        ("a.odt", lambda: samples.open_document("text", "<text:p>Dear Zoë</text:p>"), ["Dear Zoë"]),
        ("a.ods", lambda: samples.open_document("spreadsheet", SHEET), ["## Sheet: Days\n2024-02-01"]),
        ("a.pdf", lambda: samples.pdf("Net 30 days"), ["[Page 1]\nNet 30 days"]),
        ("scan.pdf", samples.pdf, ["[It has no text. It may be a scan.]"]),
        (
            "a.eml",
            lambda: samples.mail("<p>Schön, <b>ja</b></p>", "html", "latin-1", orders=samples.workbook()),
            ["From: Zoë <zoe@example.org>\nSubject: Grüße\n\nSchön, **ja**", "# File: orders", ORDERS[:-1]],
        ),
        (
            "a.zip",
            lambda: samples.zipped({"shut.pdf": samples.pdf("x", "pw"), "in/a.docx": samples.letter()}),
            ["shut.pdf\n\n[It could not be read: it is protected", "# File: in/a.docx\n\n# Notice"],
        ),
    ],
)
async def test_each_format_is_read(task, name, make, texts):
    text = await read(task, name, make())
    assert all(expected in text for expected in texts), text


@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        (
            "名前,都市,備考\n田中,東京,来週の会議に出席します\n",
            ["shift_jis", "euc_jp", "utf-16", "utf-8-sig"],
        ),
        ("имя,город\nИван,Москва\nМария,Казань\n", ["cp1251", "koi8_r"]),
        ("name;city\nJosé;Zürich\nFrançois;Besançon\n", ["cp1252", "utf-16-le"]),
    ],
)
async def test_a_text_reads_the_same_however_it_was_saved(task, text, encodings):
    for encoding in encodings:
        assert await read(task, "a.csv", text.replace("\n", "\r\n").encode(encoding)) == text, encoding


async def test_a_text_that_begins_as_a_picture_does_is_text(task):
    assert await read(task, "notes", b"I Inherited this.") == "I Inherited this."


async def test_a_stray_byte_spoils_only_itself(task):
    assert await read(task, "a.log", "Grüße ".encode() * 9 + b"\xff") == "Grüße " * 9 + "\ufffd"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: samples.pdf("x", "pw"), "it is protected with a password"),
        (lambda: samples.workbook()[:900], "it is damaged"),
        (lambda: samples.photo()[:90_000], "it is damaged"),
        (lambda: bytes(range(256)) * 9, "it is neither text nor a kind of document"),
    ],
)
async def test_a_file_that_cannot_be_read_is_named_with_its_cause(task, make, cause):
    with pytest.raises(ToolError, match=f"^sent could not be read: {cause}"):
        await read(task, "sent", make())


async def test_too_large_a_file_is_refused_and_a_zip_bomb_is_left_packed(task, monkeypatch):
    assert "larger than 50 MB" in await read(task, "a.zip", samples.zipped({"zeros": bytes(51_000_000)}))
    monkeypatch.setattr(converting, "LARGEST", 1_000_000)
    with pytest.raises(ToolError, match="it is larger than 1 MB"):
        await read(task, "b.zip", b"PK\3\4" + bytes(1_000_000))


async def test_a_search_reads_documents_and_names_those_that_it_could_not(task):
    files = {
        "a.xlsx": samples.workbook(),
        "b.pdf": samples.pdf("x", "pw"),
        "c.png": samples.picture(),
        "d.bin": bytes(range(256)),
    }
    for name, content in files.items():
        (task.folder / name).write_bytes(content)
    for _ in range(2):
        assert await task.call("search_files", text="vat") == (
            "a.xlsx:6: VAT,19,#DIV/0!\n[b.pdf was not searched: it is protected with a password.]"
        )
    assert (await task.call("list_files")).split()[::2] == list(files)


async def test_a_file_is_converted_once_until_it_changes(task, monkeypatch):
    converted = []

    async def counting(content, name):
        converted.append(name)
        return await converting.text_of(content, name)

    monkeypatch.setattr(copies, "text_of", counting)
    assert "First" in await read(task, "a.pdf", samples.pdf("First"))
    assert "First" in await task.call("search_files", text="first")
    assert "Again" in await read(task, "a.pdf", samples.pdf("Again"))
    assert converted == ["a.pdf"] * 2


async def test_converted_text_counts_toward_the_folders_limit(task):
    task.limits["megabytes"] = 0.1
    with pytest.raises(ToolError, match=r"limits\.task_megabytes"):
        await read(task, "a.zip", samples.zipped({"long.txt": "word " * 40_000}))


def test_the_bot_itself_loads_no_converter():
    code = "import sys, bot.app.service, skills.builtin; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    libraries = "PIL anydoc chardet faster_whisper mmdr novasvg oxmsg pygal pypdf python_calamine"
    assert "bot.engine.run.attachments" in loaded and not loaded & {
        *libraries.split(),
        "skills.reading.child",
    }
