import base64
import io
import json
import re

import pytest
from PIL import Image

from skills.builtin import TOOLS
from skills.tool import ToolError
from tests import samples
from tests.stand_ins.model import call, says
from tests.tools import Bench
from tests.waiting import until


def shown(request):
    found = re.findall(r'"image/\w+", "data": "([^"]+)"', json.dumps(request.body))
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in found]


async def test_a_phones_photo_is_shown_upright_and_smaller(real_team):
    team, photo = await real_team.start(), samples.photo()
    assert len(photo) > 4_600_000
    team.model.will("A red sky.")
    await (await team.says("ann", "@helper what is it?", files={"IMG_1.jpg": photo})).sees("A red sky.")
    (image,) = shown(team.model.requests[0])
    red, green, _ = image.getpixel((750, 50))
    assert image.size == (1500, 2000) and red > 240 and green < 20 and not image.getexif()


async def test_an_iphones_heic_is_shown_as_an_upright_jpeg(team):
    await team.start()
    team.model.will("Red.")
    await (await team.says("ann", "@helper colour?", files={"IMG_2.HEIC": samples.HEIC})).sees("Red.")
    assert [(image.format, image.size) for image in shown(team.model.requests[0])] == [("JPEG", (64, 128))]


async def test_the_model_looks_at_an_image_in_its_folder(team):
    await team.start()
    team.model.will(
        call("use_tool", name="draw_chart", arguments={"title": "T", "labels": ["a"], "series": {"s": [1]}}),
        call("read_file", path="charts/chart.png"),
        "It looks right.",
    )
    await (await team.says("ann", "@helper draw it and check it")).sees("It looks right.")
    assert [(image.format, image.size) for image in shown(team.model.requests[-1])] == [("PNG", (1600, 1200))]


async def test_a_model_that_takes_no_pdfs_gets_their_text_and_keeps_the_images(team):
    await team.start()
    team.model.answer = lambda request: (
        says("no files", status=400) if "application/pdf" in request.turns[0]["media"] else says("Thirty.")
    )
    files = {"terms.pdf": samples.pdf("Net 30 days"), "scan.pdf": samples.pdf(), "a.png": samples.picture()}
    thread = await team.says("ann", "@helper how many days?", files=files)
    await thread.sees("Thirty.", "The model would not look at “scan.pdf”.")
    last = team.model.requests[-1]
    assert "Net 30 days" in last.heard and last.turns[0]["media"] == ["image/png"]


async def test_the_thread_is_told_of_each_file_that_could_not_be_read(team):
    await team.start()
    team.model.will("I have nothing to go on.")
    files = {"pay.pdf": samples.pdf("x", "pw"), "cut.png": samples.picture()[:50]}
    thread = await team.says("ann", "@helper sum these up", files=files)
    await thread.sees("“pay.pdf”: it is protected with a password.", "“cut.png”: it is damaged")
    assert team.model.requests[0].turns[0]["media"] == []


async def test_what_was_made_from_a_message_goes_with_it(team, tmp_path):
    def kept():
        return sorted(file.name for file in tmp_path.glob("**/tasks/**/*") if file.is_file())

    await team.start()
    team.model.will("Send them.", call("read_file", path="inbox/a.xlsx"), "Got them.")
    thread = await team.says("ann", "@helper ready?")
    await thread.sees("Send them.")
    files = {"a.xlsx": samples.workbook(), "b.tif": samples.picture("TIFF")}
    message = await thread.reply("ann", "here", files=files)
    await thread.sees("Got them.")
    assert kept() == ["a.xlsx", "a.xlsx.txt", "b.tif", "b.tif.jpg"] and "1234.56" in str(
        team.query("SELECT body FROM steps")
    )
    await team.chat.delete("ann", team.room, message)
    await until(lambda: "1234.56" not in str(team.query("SELECT body FROM steps")), "its words to go")
    assert kept() == []


async def test_a_bar_is_as_tall_as_its_number(tmp_path):
    task = Bench(tmp_path / "task", TOOLS)
    await task.call("draw_chart", title="<Sales>", labels=["Q1", "Q2"], series={"North": [10, 30]})
    image = Image.open(tmp_path / "task/charts/chart.png").convert("RGB")
    columns = (image.crop((x, 0, x + 1, image.height)).getcolors(9999) for x in (600, 1250))
    first, second = (next(n for n, colour in column if colour == (0, 0x72, 0xB2)) for column in columns)
    assert second / first == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize(
    ("kind", "series", "error"),
    [("line", {"a": [1]}, "“a” has 1 numbers for 2 labels"), ("pie", {"a": [1, -1]}, "no number below zero")],
)
async def test_numbers_that_make_no_chart_are_refused(tmp_path, kind, series, error):
    with pytest.raises(ToolError, match=error):
        await Bench(tmp_path, TOOLS).call("draw_chart", title="", labels=["x", "y"], series=series, kind=kind)
