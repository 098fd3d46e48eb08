"""The cells of a workbook's sheets.

openpyxl reads its structure, styles and dates. Its own reader of cells takes three times as long as this one,
and faster libraries hold a whole sheet in memory.
"""

import datetime
import math
import zipfile
from collections.abc import Iterator
from string import digits
from typing import Any, BinaryIO, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import Stylesheet
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS, SHEET_MAIN_NS

from ingestion.limits import MAX_ROW_BYTES, MAX_SHEET_ROWS, MAX_WORKBOOK_TEXT_BYTES, ROW_TOO_LARGE, megabytes
from ingestion.readers.table import Record
from tenancy.errors import Refused, TooLarge
from tenancy.text import clean_text

_BLOCK = 64 * 1024
_ROWS, _TEXTS, _CELL, _VALUE, _INLINE, _TEXT, _RUN = (
    f"{{{SHEET_MAIN_NS}}}{name}" for name in ("sheetData", "sst", "c", "v", "is", "t", "r")
)


class Sheet(NamedTuple):
    title: str
    visible: bool
    part: str


class Workbook:
    def __init__(self, source: BinaryIO) -> None:
        reader = ExcelReader(source, keep_links=False)
        self.archive: zipfile.ZipFile = reader.archive
        # Sheets are streamed, but the other parts, the table of texts above all, are held in memory.
        streamed = ("xl/worksheets/", "xl/media/")
        held = sum(part.file_size for part in self.archive.filelist if not part.filename.startswith(streamed))
        if held > MAX_WORKBOOK_TEXT_BYTES:
            raise TooLarge(
                f"The workbook holds over {megabytes(MAX_WORKBOOK_TEXT_BYTES)} of text. Save it as CSV."
            )
        reader.read_manifest()
        reader.read_workbook()
        self.epoch = reader.wb.epoch
        self.sheets = [
            Sheet(sheet.name, sheet.state == "visible", link.target)
            for sheet, link in reader.parser.find_sheets()
            if link.target in reader.valid_files and "chartsheet" not in link.Type
        ]
        texts = reader.package.find(SHARED_STRINGS)
        self.texts = list(map(_text, self._children(texts.PartName[1:], _TEXTS))) if texts else []
        # For each style that shows a number as a time, whether that is a length of time.
        self.times: dict[str | None, bool] = {}
        if ARC_STYLE in reader.valid_files:
            tree: Any = fromstring(self.archive.read(ARC_STYLE))
            styles: Any = Stylesheet.from_tree(tree)
            self.times = {str(style): style in styles.timedelta_formats for style in styles.date_formats}

    def records(self, sheet: Sheet) -> Iterator[Record]:
        number = 0
        for row in self._children(sheet.part, _ROWS):
            number = max(number + 1, int(float(row.get("r", 0))))
            if number > MAX_SHEET_ROWS:
                raise TooLarge(
                    f"The sheet has more than {MAX_SHEET_ROWS:,} rows, which is Excel's own limit."
                )
            cells: list[Any] = []
            column = 0
            for cell in row.findall(_CELL):
                place = cell.get("r")
                column = column_index_from_string(place.rstrip(digits)) if place else column + 1
                cells += [None] * (column - len(cells))
                cells[column - 1] = self._value(cell)
            yield number, cells

    def _value(self, cell: Element) -> Any:
        kind = cell.get("t", "n")
        if kind == "inlineStr":
            return None if (inline := cell.find(_INLINE)) is None else _text(inline)
        if not (value := cell.findtext(_VALUE)):
            return None
        match kind:
            case "s":
                return self.texts[int(value)]
            case "n":
                return self._number(value, self.times.get(cell.get("s", "0")))
            case "b":
                return bool(int(value))
            case "d":
                return _time(from_ISO8601(value))
        return _unescaped(value)

    def _number(self, text: str, is_length: bool | None) -> Any:
        number = int(text) if text.lstrip("-").isdecimal() else float(text)
        if type(number) is float and not math.isfinite(number):
            return None
        try:
            return number if is_length is None else _time(from_excel(number, self.epoch, is_length))
        except (OverflowError, ValueError):
            return number

    def _children(self, part: str, tag: str) -> Iterator[Element]:
        """Those of the part's root or of its child, whichever has the tag, a few in memory at a time."""
        builder = TreeBuilder()
        # The document grows inside this as it is parsed, so no event need be handled for each element.
        holder = builder.start("holder", {})
        parser, parent, unused = XMLParser(target=builder), None, 0
        with self.archive.open(part) as source:
            while block := source.read(_BLOCK):
                parser.feed(block)
                unused += len(block)
                if parent is None and len(holder):
                    parent = holder[0] if holder[0].tag == tag else holder[0].find(tag)
                if parent is not None and parent is not holder[0] and parent is not holder[0][-1]:
                    break
                if parent is not None and len(parent) > 1:
                    yield from parent[:-1]
                    del parent[:-1]
                    unused = 0
                if unused > MAX_ROW_BYTES:
                    raise Refused(f"A row cannot be read. {ROW_TOO_LARGE}")
            else:
                parser.close()
        yield from () if parent is None else parent


def _text(element: Element) -> str:
    """Formatted text comes in runs. A pronunciation guide, which has text too, is not part of it."""
    runs = element.findall(_RUN)
    text = element.findtext(_TEXT, "")
    return _unescaped(text + "".join(run.findtext(_TEXT, "") for run in runs) if runs else text)


def _unescaped(text: str) -> str:
    # Excel writes a carriage return as _x000D_.
    return clean_text(unescape(text)) if "_x" in text else text


def _time(value: Any) -> Any:
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    at_midnight = isinstance(value, datetime.datetime) and value.time() == datetime.time()
    return (value.date() if at_midnight else value).isoformat()
