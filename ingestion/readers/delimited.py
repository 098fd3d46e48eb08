"""CSV and TSV, separated by commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, islice
from typing import BinaryIO, TextIO

from ingestion.limits import MAX_ROW_BYTES, MB, ROW_TOO_LARGE
from ingestion.readers.options import ReadOptions, as_text
from ingestion.readers.table import HEADER_WITHIN, Record, header_index, names_id, table_rows
from ingestion.rows import Row
from tenancy.errors import Refused

_DELIMITERS = ",;\t|"
# Excel reads and writes this line to name the separator.
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)


def read(source: BinaryIO, options: ReadOptions) -> Iterator[Row]:
    csv.field_size_limit(MAX_ROW_BYTES)
    text = as_text(source, options.encoding)
    head = text.read(MB)
    text.seek(0)
    if named := _SEP_LINE.match(head):
        text.readline()
        delimiter, head = named[1], head[named.end() :]
    else:
        delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(_first_rows(head, delimiter), options.id_key))
    rows = _first_rows(head, delimiter)
    header = rows[header_index(rows, options.id_key)] if rows else []
    # Spaces after a separator are part of the text, unless the header has them too.
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    return table_rows(_records(_lines(text), delimiter, spaced), options, delimiter)


def _first_rows(head: str, delimiter: str) -> list[list[str]]:
    rows = []
    with suppress(csv.Error):
        for cells in islice(csv.reader(io.StringIO(head, newline=""), delimiter=delimiter), 200):
            if any(cells):
                rows.append(cells)
    return rows


def _fit(rows: list[list[str]], id_key: str) -> tuple[bool, int, int]:
    """The right separator sets the id's heading apart and gives rows of one width."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width, times = widths.most_common(1)[0] if widths else (1, 0)
    return any(names_id(cells, id_key) for cells in rows[:HEADER_WITHIN]), times, width


def _lines(text: TextIO) -> Iterator[str]:
    for number in count(1):
        line = text.readline(MAX_ROW_BYTES + 1)
        if len(line) > MAX_ROW_BYTES:
            raise Refused(f"Line {number} cannot be read. {ROW_TOO_LARGE}")
        if not line:
            return
        yield line


def _records(lines: Iterable[str], delimiter: str, spaced: bool) -> Iterator[Record]:
    taken: list[str] = []

    def watched() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    for number in count(1):
        taken.clear()
        try:
            yield number, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield number, _misquoted(taken, delimiter, error, reader.line_num)


def _misquoted(lines: list[str], delimiter: str, error: csv.Error, last_line: int) -> list[str] | str:
    if "field limit" in str(error):
        raise Refused(f"A cell that reaches line {last_line} is too large, or its quote is never closed.")
    if len(lines) == 1:
        # Spaces after a closing quote; or a TSV that never quotes, in which text starts with a quotation.
        trimmed = re.sub(rf'" +(?={re.escape(delimiter)}|\r|\n|\Z)', '"', lines[0])
        with suppress(csv.Error):
            return next(csv.reader([trimmed], delimiter=delimiter, strict=True))
        if delimiter == "\t":
            return lines[0].rstrip("\r\n").split(delimiter)
    span = f"lines {last_line - len(lines) + 1} to {last_line}" if len(lines) > 1 else f"line {last_line}"
    return f'A quote is not closed, or is not doubled ("") inside quoted text, so {span} could not be read.'
