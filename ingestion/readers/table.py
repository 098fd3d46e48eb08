"""What CSV and spreadsheets share: finding the header, naming the columns, and making rows of cells."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from statistics import median_low
from typing import Any

from ingestion.decoding import REPLACED_CHARACTER
from ingestion.limits import MAX_COLUMNS, MAX_HEADING_LENGTH, MAX_ROW_BYTES, MB, ROW_TOO_LARGE
from ingestion.readers.cells import Converter, converters
from ingestion.readers.options import ReadOptions, fold, undecodable
from ingestion.rows import Row
from tenancy.errors import Refused
from tenancy.text import clean_text

# A row's number, and its cells or why they could not be read.
Record = tuple[int, Sequence[Any] | str]

HEADER_WITHIN = 30
_MOST_PADDING = 100
_SAMPLE_ROWS = 1000
_SAMPLE_SIZE = 4 * MB
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


def table_rows(records: Iterator[Record], options: ReadOptions, delimiter: str = "") -> Iterator[Row]:
    records = (record for record in records if _holds_values(record[1]))
    sample = _sample(records)
    readable = [(number, cells) for number, cells in sample if not isinstance(cells, str)]
    if not readable:
        yield from (Row.bad(number, str(problem)) for number, problem in chain(sample, records))
        return
    at = header_index([cells for _, cells in readable], options.id_key)
    header_number, header = readable[at]
    names, notes = _column_names(header, options)
    if at:
        notes.append(f"Row {header_number} was taken as the header, and the rows above it were skipped.")

    below = [cells for _, cells in readable[at + 1 :]]
    columns = {
        name: [
            cell
            for cells in below
            if index < len(cells) and type(cell := cells[index]) is str and cell.strip()
        ]
        for index, name in enumerate(names)
    }
    convert = converters(columns, text_fields=options.text_fields, id_key=options.id_key, delimiter=delimiter)
    unnamed = {name for name, heading in zip(names, header, strict=True) if not _filled(heading)}
    for (number, cells), following in pairwise(chain(sample, records, [(0, "")])):
        if isinstance(cells, str):
            yield Row.bad(number, cells)
        elif number <= header_number or _is_fence(cells):
            continue
        elif names[0] == options.id_key and (remark := _remark(cells, len(names), last=not following[0])):
            yield Row.bad(number, remark)
        else:
            row = _row(number, cells, names, convert)
            for name in unnamed.intersection(row.data):
                if row.data[name] is None:
                    del row.data[name]
            if notes and not row.problem:
                row.file_notes, notes = tuple(notes), []
            yield row


def _is_fence(cells: Sequence[Any]) -> bool:
    return cells[0] == "```" and not _holds_values(cells[1:])


def _remark(cells: Sequence[Any], width: int, *, last: bool) -> str:
    """Why a row that has words where its id should be is not an item."""
    if type(first := cells[0]) is str:
        if last and _TOTAL.fullmatch(first.strip()):
            return f"It looks like the table's total, so it was left out. If {first!r} is an id, move it up."
        if width > 2 and first.strip().count(" ") > 1 and not _holds_values(cells[1:]):
            return "It has only words in its first cell, so it was taken for a note and left out."
    return ""


def names_id(cells: Sequence[Any], id_key: str) -> bool:
    wanted = fold(id_key)
    return any(isinstance(cell, str) and len(cell) < 200 and fold(cell) == wanted for cell in cells)


def header_index(rows: Sequence[Sequence[Any]], id_key: str) -> int:
    """The first row that names the id, or else the first that is as wide as the table: titles are narrow."""
    for index, cells in enumerate(rows[:HEADER_WITHIN]):
        if names_id(cells, id_key):
            return index
    widths = [sum(map(_filled, cells)) for cells in rows]
    usual = median_low(widths)
    for index, cells in enumerate(rows[:HEADER_WITHIN]):
        # pandas leaves the heading of its index empty.
        if widths[index] + (not _filled(cells[0])) >= usual:
            return index
    return 0


def _filled(cell: Any) -> bool:
    return cell is not None and cell != "" and not (type(cell) is str and cell.isspace())


def _holds_values(cells: Sequence[Any] | str) -> bool:
    return any(map(_filled, cells))


def _sample(records: Iterator[Record]) -> list[Record]:
    sample, size = [], 0
    for record in records:
        sample.append(record)
        size += sum(len(cell) + 8 if isinstance(cell, str) else 8 for cell in record[1])
        if len(sample) >= _SAMPLE_ROWS or (size > _SAMPLE_SIZE and len(sample) > 1):
            break
    return sample


def _column_names(header: Sequence[Any], options: ReadOptions) -> tuple[list[str], list[str]]:
    if len(header) > MAX_COLUMNS:
        raise Refused(f"The table has more than {MAX_COLUMNS:,} columns.")
    headings = [
        str(cell).strip() if _filled(cell) else f"column {index}" for index, cell in enumerate(header, 1)
    ]
    if max(map(len, headings)) > MAX_HEADING_LENGTH:
        raise Refused(f"A heading is over {MAX_HEADING_LENGTH:,} characters long. Is the header row missing?")
    try:
        " ".join(headings).encode()
    except UnicodeEncodeError as error:
        raise Refused(f"The header cannot be read. {undecodable(error)}") from None
    names: dict[str, None] = {}
    renamed = []
    for index, name in enumerate(options.respell(map(clean_text, headings)), 1):
        while name in names:
            renamed.append(name := f"{name} ({index})")
        names[name] = None
    notes = [f"Repeated headings were renamed: {', '.join(renamed[:10])}."] if renamed else []
    return list(names), notes


def _row(number: int, cells: Sequence[Any], names: list[str], convert: list[Converter]) -> Row:
    if len(cells) > len(names) and _holds_values(cells[len(names) :]):
        return Row.bad(
            number,
            f"It has {len(cells)} cells, but the header has {len(names)}. "
            "Give each column a heading, and put quotes round text that holds the separator.",
        )
    # A short row under thousands of headings would otherwise take far more space than it has in the file.
    data: dict[str, Any] = dict.fromkeys(names[: len(cells) + _MOST_PADDING])
    notes: list[str] = []
    size = 8 * len(data) + sum(map(len, data))
    for name, cell, converter in zip(names, cells, convert, strict=False):
        if type(cell) is not str:
            data[name] = cell
        elif cell and not cell.isspace():
            size += len(cell)
            if size > MAX_ROW_BYTES:
                return Row.bad(number, ROW_TOO_LARGE)
            if not cell.isascii():
                try:
                    cell.encode()
                except UnicodeEncodeError as error:
                    return Row.bad(number, undecodable(error))
            if "\x00" in cell:
                cell = clean_text(cell)
                notes.append(REPLACED_CHARACTER)
            data[name] = converter(cell, notes)
    return Row(number, data, tuple(dict.fromkeys(notes)), size=size)
