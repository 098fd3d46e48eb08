"""Excel workbooks. One sheet is read: the one asked for, or the first that has the id's column."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO

from ingestion.readers.options import ReadOptions
from ingestion.readers.table import HEADER_WITHIN, names_id, table_rows
from ingestion.rows import Row
from tenancy.errors import Refused

if TYPE_CHECKING:
    from ingestion.readers.workbook import Sheet, Workbook


def read(source: BinaryIO, options: ReadOptions) -> Iterator[Row]:
    try:
        yield from _rows(source, options)
    except Refused:
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile and its XML parser raise.
        raise Refused(f"It is not an Excel workbook, or it is damaged: {error}") from error


def _rows(source: BinaryIO, options: ReadOptions) -> Iterator[Row]:
    from ingestion.readers.workbook import Workbook

    workbook = Workbook(source)
    sheet, notes = _choose_sheet(workbook, options)
    for row in table_rows(workbook.records(sheet), options):
        if notes and not row.problem:
            row.file_notes, notes = (*notes, *row.file_notes), ()
        yield row


def _choose_sheet(workbook: "Workbook", options: ReadOptions) -> tuple["Sheet", tuple[str, ...]]:
    sheets = workbook.sheets
    if options.sheet:
        for sheet in sheets:
            if sheet.title.casefold() == options.sheet.casefold():
                return sheet, ()
        titles = ", ".join(repr(sheet.title) for sheet in sheets)
        raise Refused(f"The workbook has no sheet {options.sheet!r}. Its sheets are {titles}.")
    visible = [sheet for sheet in sheets if sheet.visible] or sheets
    tops = {
        sheet: [cells for _, cells in islice(workbook.records(sheet), HEADER_WITHIN) if cells]
        for sheet in visible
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
