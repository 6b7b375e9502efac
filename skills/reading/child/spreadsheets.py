"""A workbook as CSV under a heading for each sheet, with the values as stored rather than as rounded."""

import csv
import io

from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from skills.reading.child import MOST_CHARACTERS, PROTECTED, Refused


def text(content: bytes) -> str:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise Refused(PROTECTED) from None
    out = io.StringIO()
    rows = csv.writer(out, lineterminator="\n")
    for sheet in (sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet):
        hidden = "" if sheet.visible == SheetVisibleEnum.Visible else " (hidden)"
        out.write(f"## Sheet: {sheet.name}{hidden}\n")
        for row in book.get_sheet_by_name(sheet.name).to_python(preserve_errors=True):
            if any(cell != "" for cell in row):
                rows.writerow(map(_cell, row))
            if out.tell() > MOST_CHARACTERS:
                return out.getvalue()
        out.write("\n")
    return out.getvalue().removesuffix("\n")


def _cell(value: object) -> str:
    """A spreadsheet keeps 15 digits of a number, and any after those are noise."""
    if isinstance(value, CellError):
        return value.value
    return f"{value:.15g}" if isinstance(value, float) else str(value)
