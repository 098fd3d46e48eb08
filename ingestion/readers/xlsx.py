"""Excel workbooks. One sheet is read: the one asked for, or the first that has the id's column."""

import datetime
import math
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

from ingestion.limits import MAX_SHEET_ROWS, MAX_WORKBOOK_TEXT_BYTES, megabytes
from ingestion.readers.options import ReadOptions
from ingestion.readers.table import HEADER_WITHIN, Record, names_id, table_rows
from ingestion.rows import Row
from tenancy.errors import Refused, TooLarge
from tenancy.text import clean_text


def read(source: BinaryIO, options: ReadOptions) -> Iterator[Row]:
    try:
        yield from _rows(source, options)
    except Refused:
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile and its XML parser raise.
        raise Refused(f"It is not an Excel workbook, or it is damaged: {error}") from error


def _rows(source: BinaryIO, options: ReadOptions) -> Iterator[Row]:
    import openpyxl

    # Sheets are streamed, but the workbook's other parts, its table of texts above all, are held in memory.
    parts = zipfile.ZipFile(source).infolist()
    held = sum(
        part.file_size for part in parts if not part.filename.startswith(("xl/worksheets/", "xl/media/"))
    )
    if held > MAX_WORKBOOK_TEXT_BYTES:
        raise TooLarge(
            f"The workbook holds over {megabytes(MAX_WORKBOOK_TEXT_BYTES)} of text. Save it as CSV."
        )
    workbook = openpyxl.load_workbook(source, read_only=True, data_only=True, keep_links=False)
    sheet, notes = _choose_sheet(workbook.worksheets, options)
    for row in table_rows(_records(sheet), options):
        if notes and not row.problem:
            row.file_notes, notes = (*notes, *row.file_notes), ()
        yield row


def _choose_sheet(sheets: list[Any], options: ReadOptions) -> tuple[Any, tuple[str, ...]]:
    for sheet in sheets:
        # Some programs state a wrong size, which would cut the sheet short.
        sheet.reset_dimensions()
    if options.sheet:
        for sheet in sheets:
            if sheet.title.casefold() == options.sheet.casefold():
                return sheet, ()
        titles = ", ".join(repr(sheet.title) for sheet in sheets)
        raise Refused(f"The workbook has no sheet {options.sheet!r}. Its sheets are {titles}.")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    tops = {
        sheet: [cells for _, cells in islice(_records(sheet), HEADER_WITHIN) if cells] for sheet in visible
    }
    filled = [sheet for sheet in visible if tops[sheet]] or visible
    chosen = max(
        filled,
        key=lambda sheet: (
            any(names_id(cells, options.id_key) for cells in tops[sheet]),
            len(tops[sheet]) > 1,
        ),
    )
    others = ", ".join(repr(sheet.title) for sheet in filled if sheet is not chosen)
    return chosen, (f"Sheet {chosen.title!r} was read, and not {others}.",) if others else ()


def _records(sheet: Any) -> Iterator[Record]:
    from openpyxl.utils.escape import unescape

    def value(cell: Any) -> Any:
        match cell:
            case str():
                # Excel writes a carriage return as _x000D_.
                return clean_text(unescape(cell)) if "_x" in cell else cell
            case datetime.datetime() if cell.time() == datetime.time():
                return cell.date().isoformat()
            case datetime.date() | datetime.time():
                return cell.isoformat()
            case datetime.timedelta():
                return cell.total_seconds()
            case float() if not math.isfinite(cell):
                return None
        return cell

    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > MAX_SHEET_ROWS:
            raise TooLarge(f"The sheet has more than {MAX_SHEET_ROWS:,} rows, which is Excel's own limit.")
        yield number, [value(cell) for cell in cells]
