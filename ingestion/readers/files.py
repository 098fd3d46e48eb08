"""Chooses a file's reader. What the file holds counts for more than what it is called."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import BinaryIO, cast

from ingestion.limits import MAX_FILE_BYTES, MB, megabytes
from ingestion.readers import delimited, json_rows, parquet, xlsx
from ingestion.readers.options import ReadOptions, as_text
from ingestion.rows import Row
from tenancy.errors import Refused, TooLarge

FORMATS_IN_WORDS = "JSON, JSON Lines, CSV, TSV, xlsx or Parquet, gzipped or not"
SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet")


@dataclass(frozen=True)
class Format:
    read: Callable[[BinaryIO, ReadOptions], Iterator[Row]]
    # It jumps about in the file, which a gzip stream cannot do at any speed.
    seeks: bool = False


_BY_SIGNATURE = {b"PAR1": Format(parquet.read, seeks=True), b"PK\x03\x04": Format(xlsx.read, seeks=True)}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook",
    b"%PDF": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh9": "compressed with bzip2",
    b"version https://git-lfs": "a Git LFS pointer, not the data",
}
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as source:
            yield source
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror or error}.") from None


def read_file(source: BinaryIO, name: str, options: ReadOptions) -> Iterator[Row]:
    """The rows of a seekable file. Damage found part way is given as a last, bad row."""
    number = 0
    try:
        for row in _rows(source, name, options):
            number = row.number
            yield row
    except (Refused, gzip.BadGzipFile, EOFError, zlib.error, UnicodeError) as error:
        cause = str(error) if isinstance(error, Refused) else f"It is damaged or cut short: {error}."
        if not number:
            raise Refused(f"{name} cannot be read. {cause}") from None
        yield Row.bad(number + 1, f"The file cannot be read from here on. {cause}")


def _rows(source: BinaryIO, name: str, options: ReadOptions) -> Iterator[Row]:
    with ExitStack() as stack:
        zipped = _start(source).startswith(b"\x1f\x8b")
        if zipped:
            source = cast(BinaryIO, stack.enter_context(_BoundedGzip(fileobj=source, mode="rb")))
        format = _format(source, name, options)
        if zipped and format.seeks:
            inflated = stack.enter_context(tempfile.TemporaryFile())
            while block := source.read(MB):
                inflated.write(block)
            source = inflated
            source.seek(0)
        yield from format.read(source, options)


class _BoundedGzip(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        return self._counted(super().read(size))

    def read1(self, size: int = -1) -> bytes:
        return self._counted(super().read1(size))

    def _counted(self, block: bytes) -> bytes:
        if self.tell() > MAX_FILE_BYTES:
            raise TooLarge(f"It inflates to more than {megabytes(MAX_FILE_BYTES)}. Split it.")
        return block


def _start(source: BinaryIO) -> bytes:
    start = source.read(32)
    source.seek(0)
    return start


def _format(source: BinaryIO, name: str, options: ReadOptions) -> Format:
    start = _start(source)
    if start[:4] in _BY_SIGNATURE:
        return _BY_SIGNATURE[start[:4]]
    for signature, what in _UNREADABLE.items():
        if start.startswith(signature):
            raise Refused(f"It is {what}. Use {FORMATS_IN_WORDS}.")
    head = as_text(source, options.encoding).read(1024)
    source.seek(0)
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    is_json = suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(head)
    return Format(json_rows.read if is_json else delimited.read)
