"""What a reader may be told about a file, beyond its bytes."""

import io
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

from tenancy.errors import Refused


@dataclass(frozen=True)
class ReadOptions:
    # Needed only for text that is not UTF-8 and has no byte-order mark.
    encoding: str = ""
    sheet: str = ""
    id_key: str = "id"
    # Columns whose cells stay as typed, though they look like numbers.
    text_fields: frozenset[str] = frozenset()
    # Other names that the project refers to. A heading that differs only in case or spacing becomes one.
    known_fields: frozenset[str] = frozenset()

    def respell(self, names: Iterable[str]) -> list[str]:
        names = list(names)
        wanted = {self.id_key, *self.text_fields, *self.known_fields}
        unused = wanted.difference(names)
        spellings = {fold(name): name for name in sorted(unused)}
        return [name if name in wanted else spellings.pop(fold(name), name) for name in names]


def fold(name: str) -> str:
    """`Trace ID`, `trace_id` and `traceId` fold to the same."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


class _BorrowedText(io.TextIOWrapper):
    def __del__(self) -> None:
        """Leaves the file open, for whoever opened it."""


def as_text(source: BinaryIO, encoding: str = "") -> io.TextIOWrapper:
    """Bytes that cannot be decoded come through as lone surrogates, so that they spoil only their row."""
    start = source.read(4)
    source.seek(0)
    try:
        return _BorrowedText(source, encoding or json.detect_encoding(start), "surrogateescape", newline="")
    except (LookupError, ValueError):
        raise Refused(f"{encoding!r} is not a text encoding. Try utf-8, cp1252 or utf-16.") from None


def undecodable(error: UnicodeEncodeError) -> str:
    near = error.object[max(0, error.start - 15) : error.end + 15].encode(errors="replace").decode()
    return f"It is not UTF-8 text, near {near!r}. Save it as UTF-8, or name its encoding, such as cp1252."
