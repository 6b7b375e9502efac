"""Files as people send them, made by other libraries than those that read them."""

import io
import subprocess
import zipfile
from base64 import b64decode
from datetime import date, datetime
from email.message import EmailMessage

from PIL import ExifTags, Image

from tests.programs import program

HEIC = b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAaFtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAA"
    "ADRpbG9jAAAAAERAAAIAAQAAAAABxQABAAAAAAAAACIAAgAAAAAB5wABAAAAAAAAACQAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAA"
    "AAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAAA4GlwcnAAAADAaXBjbwAAAHhodmNDAQNwAAAA"
    "kAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoBAgQWW6"
    "kkprm4CGgwIAAAMAMgAAAwACEGIAAQAHRAHBcrAiQAAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAACAAAAAQAAAABBw"
    "aXhpAAAAAAMICAgAAAAJaXJvdAMAAAAYaXBtYQAAAAAAAAABAAEFgQIDBIUAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAE5t"
    "ZGF0AAAAHigBrxOA5qhw0//+JpR//Trnh+nl0tJ5vZDua7PB8AAAAAZFeGlmAABNTQAqAAAACAABARIAAwAAAAEABgAAAAAAAA=="
)
"""A red picture, stored at 128 by 64 with a note to turn it. The installed library only decodes these."""


def _saved(save, *arguments, **options):
    save(out := io.BytesIO(), *arguments, **options)
    return out.getvalue()


def picture(kind="PNG", size=(40, 30)):
    return _saved(Image.new("RGB", size, "teal").save, kind)


def photo(kind="JPEG"):
    """As a phone held upright takes it: on its side, with a note to turn it. Its top is red."""
    image = Image.effect_noise((4000, 3000), 30).convert("RGB")
    image.paste("red", (0, 0, 400, 3000))
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    return _saved(image.save, kind, exif=exif, quality=90)


def pdf(text="", password=""):
    from pypdf import PdfWriter
    from pypdf.generic import ContentStream, DictionaryObject, NameObject

    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    page = (writer := PdfWriter()).add_blank_page(300, 300)
    font = names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page[NameObject("/Resources")] = names(Font=names(F=font))
    (drawing := ContentStream(None, None)).set_data(f"BT /F 12 Tf 20 200 Td ({text}) Tj ET".encode())
    page.replace_contents(drawing)
    if password:
        writer.encrypt(password, algorithm="AES-128")
    return _saved(writer.write)


def workbook(*, from_1904=False):
    from openpyxl import Workbook
    from openpyxl.utils.datetime import MAC_EPOCH

    book = Workbook()
    if from_1904:
        book.epoch = MAC_EPOCH
    book.active.title = "Orders"
    book.active.append(["Customer", "Due", "Paid", "Amount"])
    book.active.append(["Müller, Zoë", date(2024, 2, 1), datetime(2024, 3, 4, 13, 5), 1234.56])
    book.active["D2"].number_format = "#,##0"
    book.create_sheet("Rates").append(["VAT", 19, "#DIV/0!"])
    book["Rates"].sheet_state = "hidden"
    return _saved(book.save)


def letter():
    from docx import Document

    document = Document()
    document.add_heading("Notice", 1)
    document.add_paragraph("The lease ends in March.")
    return _saved(document.save)


def slides():
    from pptx import Presentation

    deck = Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "Roadmap", "Mention the delay."
    return _saved(deck.save)


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def open_document(kind, body):
    spaces = " ".join(
        f'xmlns:{it}="urn:oasis:names:tc:opendocument:xmlns:{it}:1.0"' for it in ("office", "text", "table")
    )
    inner = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content {spaces}>{inner}</office:document-content>",
        }
    )


def mail(body, subtype="plain", charset="utf-8", **files):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.org>", "Grüße"
    message.set_content(body, subtype=subtype, charset=charset, cte="base64")
    for name, content in files.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def speech(words):
    """Spoken by eSpeak, and packed as Opus in Ogg, as Element records it."""
    import av

    wave = subprocess.check_output([program("espeak-ng"), "-v", "en-us", "-s", "140", "--stdout", words])
    with av.open(io.BytesIO(wave)) as source, av.open(out := io.BytesIO(), "w", "ogg") as target:
        stream = target.add_stream("libopus", 48000, layout="mono")
        for frame in (*source.decode(audio=0), None):
            target.mux(stream.encode(frame))
    return out.getvalue()
