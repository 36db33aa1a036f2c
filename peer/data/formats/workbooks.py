"""Excel's and LibreOffice's workbooks, as CSV, since a sheet too has titles and totals."""

import csv
import io
from datetime import timedelta
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from peer.errors import InputError
from peer.schema.labels import listing


def sheet_as_csv(file: IO[bytes], name: str, wanted: str | None) -> bytes:
    """The wanted sheet, or the only visible one with a table. Rows keep their numbers."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        chosen = visible if wanted is None else [s for s in book.sheet_names if s == wanted]
        sheets = [book.get_sheet_by_name(s, load_merged_cells=False) for s in chosen]
    except CalamineError as error:
        raise InputError(f"cannot read {name} as a workbook: {error}") from None
    sheets = [sheet for sheet in sheets if sheet.start]
    sheets = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets
    if len(sheets) > 1 or not chosen:
        raise InputError(f"{name} has the sheets {listing(visible)}: choose one with --sheet NAME")
    text = io.StringIO()
    for sheet in sheets:
        text.write("\n" * (sheet.start or (0, 0))[0])
        rows = sheet.to_python(preserve_errors=True)
        csv.writer(text, lineterminator="\n").writerows(map(_text, row) for row in rows)
    return text.getvalue().encode()


def _text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):  # Every number is one.
        return repr(cell).removesuffix(".0")
    return str(getattr(cell, "value", cell)).replace("\n", " ")  # An error's, such as #DIV/0!
