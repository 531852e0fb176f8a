"""Spreadsheets: xlsx, and the other formats that calamine reads."""

import io
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from qmkit.errors import InputError
from qmkit.files.rows import MAX_WORKBOOK_BYTES, Row, filled_width

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def open_sheets(stream: IO[bytes], wanted: str | None) -> list[CalamineSheet]:
    """Return the named sheet, or else every visible one."""
    content = io.BytesIO(stream.read(MAX_WORKBOOK_BYTES + 1))
    try:
        size = len(content.getbuffer())
        if zipfile.is_zipfile(content):
            size = max(size, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        if size > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"the workbook is over the limit of {MAX_WORKBOOK_BYTES // 10**6} MB unpacked; "
                "save the sheet as CSV"
            )
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"no sheet is named {wanted!r}; --sheet takes {book.sheet_names}")
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
        return [
            book.get_sheet_by_name(name, load_merged_cells=False)
            for name in (visible if wanted is None else [wanted])
        ]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"not a readable workbook ({error}); unpack it, or save it again without a password"
        ) from error


def read_sheet(sheet: CalamineSheet) -> Iterator[Row]:
    """Yield every row that is not blank, of a sheet that is not empty."""
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for number, raw in enumerate(rows, 1):
        cells = [_value(cell) for cell in raw]
        if filled_width(cells):
            yield Row(number, cells)


def _value(cell: Any) -> Any:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, timedelta):
        return str(cell)
    # A sheet keeps every number as a float, and shows 7.0 as 7.
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
