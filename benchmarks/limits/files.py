"""Files just past and just under each limit, through `import_file`."""

import gzip
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import msgspec
import psutil
import pyarrow
from pyarrow import parquet

from benchmarks.harness import MANAGE
from benchmarks.limits.refusals import nested
from benchmarks.limits.trial import Trial, cap_memory
from ingestion import limits
from ingestion.limits import MB
from tenancy.models import Project
from tenancy.text import MAX_DEPTH

# Starting the command takes some of each.
REFUSED, TAKEN, LONG = 5, 30, 120
Writer = Callable[[Path], object]

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_PACKAGE}/content-types">'
    f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>'
    f'<Override PartName="/xl/sharedStrings.xml" ContentType="{_TYPE}.sharedStrings+xml"/></Types>',
    "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_OFFICE}">'
    '<sheets><sheet name="Traces" sheetId="1" r:id="rId1"/></sheets></workbook>',
    "xl/_rels/workbook.xml.rels": f'<Relationships xmlns="{_PACKAGE}/relationships">'
    f'<Relationship Id="rId1" Type="{_OFFICE}/worksheet" Target="worksheets/sheet1.xml"/></Relationships>',
}


def _workbook(rows: Iterable[tuple[int, str | int]], texts: Iterable[str], path: Path) -> None:
    """Each row has its number and its text, or that text's place among the shared ones."""

    def cell(value: str | int) -> str:
        return (
            f'<c t="s"><v>{value}</v></c>'
            if isinstance(value, int)
            else f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        )

    body = (f'<row r="{number}">{cell(f"{path.stem}-{number}")}{cell(text)}</row>' for number, text in rows)
    header = f'<worksheet {_MAIN}><sheetData><row r="1">{cell("id")}{cell("text")}</row>'
    streamed = {
        "xl/worksheets/sheet1.xml": chain([header], body, ["</sheetData></worksheet>"]),
        "xl/sharedStrings.xml": chain(
            [f"<sst {_MAIN}>"], (f"<si><t>{text}</t></si>" for text in texts), ["</sst>"]
        ),
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, pieces in ({name: [text] for name, text in _PARTS.items()} | streamed).items():
            with archive.open(name, "w") as part:
                part.writelines(piece.encode() for piece in pieces)


def _shared_text(size: int, length: int) -> Writer:
    count = size // (length + len("<si><t></t></si>"))
    texts = (str(number).ljust(length, "x") for number in range(count))
    return partial(_workbook, [(2, 0), (3, count - 1)], texts)


def _table(suffix: str, columns: Callable[[], dict[str, Any]], rows: int = 1) -> Writer:
    def write(path: Path) -> None:
        records = [
            {"id": f"{path.stem}-{number}", **row} for number, row in enumerate(repeat(columns(), rows))
        ]
        if suffix == "parquet":
            parquet.write_table(pyarrow.Table.from_pylist(records), path)
        elif suffix == "csv":
            path.write_text("\n".join(map(",".join, [records[0], *(each.values() for each in records)])))
        else:
            encoder = msgspec.json.Encoder()
            path.write_bytes(encoder.encode(records) if suffix == "json" else encoder.encode_lines(records))

    return write


def _inflating(path: Path) -> None:
    block = gzip.compress(b"x" * 64 * MB)
    path.write_bytes(gzip.compress(b'{"id": "first"}\n') + block * (limits.MAX_FILE_BYTES // (64 * MB)))


def _long(size: int) -> dict[str, str]:
    return {"text": "word " * (size // 5)}


def _wide(columns: int) -> dict[str, str]:
    return {f"c{number}": "2" for number in range(columns - 1)}


def _files() -> Iterator[tuple[str, str, Writer, str, int]]:
    row, one = limits.MAX_ROW_BYTES, "Items: 1 new"
    for suffix in ("jsonl", "json", "csv", "parquet"):
        table = partial(_table, suffix)
        yield "Row size", suffix, table(partial(_long, row + 5)), "larger than 32 MB", REFUSED
        yield "Under: row size", suffix, table(partial(_long, row - 1000)), one, TAKEN
        yield "Under: 100 rows of 4 MB", suffix, table(partial(_long, 4 * MB), 100), "Items: 100 new", TAKEN
        yield "Id", suffix, table(lambda: {"id": "x" * 501}), "longer than 500", REFUSED
    for suffix in ("jsonl", "json"):
        yield "Nesting", suffix, _table(suffix, lambda: nested(MAX_DEPTH + 1, "in", 1)), "100 levels", REFUSED
    wide, heading = limits.MAX_COLUMNS, limits.MAX_HEADING_LENGTH
    for suffix in ("csv", "parquet"):
        yield "Columns", suffix, _table(suffix, partial(_wide, wide + 1)), "16,384 columns", REFUSED
        yield "Under: columns", suffix, _table(suffix, partial(_wide, wide), 100), "Items: 100 new", TAKEN
    yield "Heading", "csv", _table("csv", lambda: {"h" * (heading + 1): "1"}), "1,000 characters", REFUSED
    yield "Under: heading", "csv", _table("csv", lambda: {"h" * heading: "1"}), one, TAKEN
    last, shared = limits.MAX_SHEET_ROWS, limits.MAX_WORKBOOK_TEXT_BYTES
    yield "Row size", "xlsx", partial(_workbook, [(2, "x" * (row + 1))], []), "32 MB", REFUSED
    yield "Rows", "xlsx", partial(_workbook, [(2, "a"), (last + 1, "b")], []), "1,048,576 rows", REFUSED
    full = ((number, "Hello") for number in range(2, last + 1))
    yield "Under: rows", "xlsx", partial(_workbook, full, []), f"Items: {last - 1:,} new", LONG
    yield "Shared text", "xlsx", _shared_text(shared + MB, 2000), "200 MB of text", REFUSED
    yield "Under: shared text, long", "xlsx", _shared_text(shared - MB, 2000), "Items: 2 new", TAKEN
    yield "Under: shared text, short", "xlsx", _shared_text(shared - MB, 40), "Items: 2 new", LONG
    # This one is found only by inflating all that is allowed.
    yield "Inflated size", "jsonl.gz", _inflating, "16,384 MB", LONG


def file_trials(project: Project, folder: Path, commands: list[psutil.Process], only: str) -> Iterator[Trial]:
    def load(path: Path) -> str:
        place = ["--org", project.organisation.slug, "--project", project.slug]
        arguments = [sys.executable, MANAGE, "import_file", path, *place]
        process = psutil.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        cap_memory(process)
        commands.append(process)
        return str(process.communicate()[0])

    for number, (what, suffix, write, says, seconds) in enumerate(_files()):
        if only in (name := f"{what}, {suffix}"):
            write(path := folder / f"file{number}.{suffix}")
            yield Trial(name, partial(load, path), says, seconds)
            path.unlink()
