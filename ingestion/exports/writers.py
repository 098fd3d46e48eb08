"""Each format writes batches of rows as they come, and holds none of them afterwards."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec

from ingestion.exports.layouts import Column
from ingestion.exports.records import Record

Batches = Iterable[list[Record]]

_encoder = msgspec.json.Encoder()
# What a spreadsheet would run, in the full-width forms too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_EXCEL_UNITS = 32_767
_CUT = "… [cut to fit Excel]"


def _json_lines(batches: Batches, columns: list[Column]) -> Iterator[bytes]:
    return map(_encoder.encode_lines, batches)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return value.isoformat() if isinstance(value, datetime) else _encoder.encode(value).decode()


def _excel_cell(value: Any) -> str:
    """Excel spills the rest of a longer cell into new rows, where it could be taken for formulas."""
    cell = _cell(value)
    if len(cell) < _EXCEL_UNITS // 2 or len(units := cell.encode("utf-16-le")) <= 2 * _EXCEL_UNITS:
        return cell
    return units[: 2 * (_EXCEL_UNITS - len(_CUT))].decode("utf-16-le", "ignore") + _CUT


def _delimited(
    batches: Batches, columns: list[Column], *, delimiter: str = ",", cell: Callable[[Any], str] = _cell
) -> Iterator[bytes]:
    # The csv module copies a character at a time, which for payloads takes longer than all else together.
    def quoted(text: str) -> str:
        if '"' in text or delimiter in text or "\n" in text or "\r" in text:
            return '"' + text.replace('"', '""') + '"'
        return text

    def written(rows: Iterable[Iterable[Any]]) -> bytes:
        return b"".join(f"{delimiter.join(map(quoted, map(cell, row)))}\r\n".encode() for row in rows)

    yield written([[column.name for column in columns]])
    for batch in batches:
        yield written((column.value(row) for column in columns) for row in batch)


def _excel(batches: Batches, columns: list[Column]) -> Iterator[bytes]:
    # Excel reads UTF-8 only after a byte-order mark, which scripts do not expect.
    yield codecs.BOM_UTF8
    yield from _delimited(batches, columns, cell=_excel_cell)


def _parquet(batches: Batches, columns: list[Column]) -> Iterator[bytes]:
    from ingestion.exports import parquet

    return parquet.write(batches, columns)


class Format(NamedTuple):
    suffix: str
    content_type: str
    write: Callable[[Batches, list[Column]], Iterator[bytes]]


_CSV = "text/csv; charset=utf-8"
FORMATS = {
    "jsonl": Format("jsonl", "application/x-ndjson", _json_lines),
    "csv": Format("csv", _CSV, _delimited),
    "excel": Format("csv", _CSV, _excel),
    "tsv": Format("tsv", "text/tab-separated-values; charset=utf-8", partial(_delimited, delimiter="\t")),
    "parquet": Format("parquet", "application/vnd.apache.parquet", _parquet),
}
