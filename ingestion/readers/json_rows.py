"""JSON Lines, a JSON array, or objects one after another. The content says which, not the file's name."""

import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO, TextIO

import msgspec

from ingestion.limits import MAX_ROW_BYTES, MAX_ROWS_PER_REQUEST, ROW_TOO_LARGE
from ingestion.readers.options import ReadOptions, as_text, undecodable
from ingestion.rows import Row
from tenancy.errors import Refused
from tenancy.text import TOO_DEEP

_BLOCK = 1 << 20
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
# Space, commas, comments and a Markdown fence.
_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff]++|(?:```|//|#)[^\n]*+\n|```\Z)*+")
# Used only to find where a value ends, so it need not convert numbers.
_value_at = json.JSONDecoder(strict=False, parse_int=len, parse_float=len).raw_decode


def json_rows(body: bytes) -> Iterator[Row]:
    """The rows of a request's body."""
    try:
        # Several times faster, unless the array needs repair or has too many values to hold at once.
        elements = _split_array(body) if body.count(b",") < MAX_ROWS_PER_REQUEST * 20 else None
    except (msgspec.DecodeError, RecursionError):
        elements = None
    if elements is not None:
        yield from (Row.from_json(number, bytes(raw)) for number, raw in enumerate(elements, 1))
        return
    try:
        yield from read(io.BytesIO(body), ReadOptions())
    except UnicodeError as error:
        raise Refused(f"The body cannot be read as text: {error}.") from None


def read(source: BinaryIO, options: ReadOptions) -> Iterator[Row]:
    text = as_text(source, options.encoding)
    text.reconfigure(newline=None)
    head = text.read(_BLOCK)
    start = _skip_space(head, 0)
    if head.startswith("[", start) or _spans_lines(head, start):
        return _values(text, head, start)
    return _lines(text, head)


def _skip_space(buffer: str, position: int) -> int:
    return _BETWEEN_VALUES.match(buffer, position).end()  # type: ignore[union-attr]


def _spans_lines(head: str, start: int) -> bool:
    """Whether the first value is anything but one line of its own."""
    first_line = head[start:].partition("\n")[0].rstrip()
    try:
        return _value_at(head, start)[1] != start + len(first_line) and first_line.startswith("{")
    except (ValueError, RecursionError):
        return first_line == "{"


def _row(number: int, source: str) -> Row:
    try:
        raw = source.encode()
    except UnicodeEncodeError as error:
        return Row.bad(number, undecodable(error))
    return Row.from_json(number, raw)


def _lines(text: TextIO, head: str) -> Iterator[Row]:
    def lines() -> Iterator[str]:
        *whole, rest = head.split("\n")
        yield from whole
        line = rest + text.readline(MAX_ROW_BYTES + 1)
        while line:
            yield line
            while len(line) > MAX_ROW_BYTES and not line.endswith("\n"):
                line = text.readline(MAX_ROW_BYTES + 1)
            line = text.readline(MAX_ROW_BYTES + 1)

    for number, line in enumerate(lines(), 1):
        if (source := line.strip().removesuffix(",")) and not source.startswith(("```", "//", "#")):
            yield _row(number, source)


def _values(text: TextIO, buffer: str, position: int) -> Iterator[Row]:
    """A syntax error hides where the next value starts, so it ends the reading, with a row that says so."""
    number, lines_dropped, more, in_array = 1, 0, True, False
    while True:
        position = _skip_space(buffer, position)
        if buffer.startswith("]" if in_array else "[", position):
            in_array, position = not in_array, position + 1
            continue
        try:
            end = _value_at(buffer, position)[1]
            if end < len(buffer) or not more:
                yield _row(number, buffer[position:end])
                number, position = number + 1, end
                continue
        except RecursionError:
            yield Row.bad(number, f"{TOO_DEEP} Nothing after it was read.")
            return
        except json.JSONDecodeError as error:
            if not more and position == len(buffer):
                if in_array:
                    yield Row.bad(number, "The array has no closing bracket, so it may have been cut short.")
                return
            cut_by_buffer = error.pos > len(buffer) - 16 or error.msg.startswith("Unterminated string")
            if not (more and cut_by_buffer):
                place = f"{error.msg.removesuffix(' at')} at line {lines_dropped + error.lineno}"
                yield Row.bad(number, f"It is not valid JSON: {place}. Nothing after it was read.")
                return
        if len(buffer) - position > MAX_ROW_BYTES:
            yield Row.bad(number, f"{ROW_TOO_LARGE} Nothing after it was read.")
            return
        lines_dropped += buffer.count("\n", 0, position)
        # Doubling keeps the time spent on one large value linear in its size.
        block = text.read(max(_BLOCK, len(buffer) - position))
        buffer, position, more = buffer[position:] + block, 0, bool(block)
