import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from ingestion.readers import workbook
from ingestion.readers.workbook import Workbook
from tenancy.errors import Refused


def saved(rows, epoch=None):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    for cells in rows:
        book.active.append(cells)
    book.save(file := io.BytesIO())
    return file


def written(rows, texts="", after=""):
    """A workbook with this XML, which other programs write and openpyxl does not."""
    with zipfile.ZipFile(saved([])) as empty:
        parts = {name: empty.read(name).decode() for name in empty.namelist()}
    space = f'xmlns="{SHEET_MAIN_NS}"'
    parts["xl/worksheets/sheet1.xml"] = (
        f'<worksheet {space}><dimension ref="A1"/><sheetData>{rows}</sheetData>{after}</worksheet>'
    )
    parts["xl/texts.xml"] = f"<sst {space}>{texts}</sst>"
    listed = f'<Override PartName="/xl/texts.xml" ContentType="{SHARED_STRINGS}"/><Override '
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("<Override ", listed, 1)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file


def records(file):
    book = Workbook(file)
    return list(book.records(book.sheets[0]))


def test_shared_text_keeps_its_runs_and_escapes_and_drops_pronunciation():
    texts = (
        "<si><r><rPr><b/></rPr><t>bold</t></r><r><t xml:space='preserve'> plain</t></r></si>"
        "<si><t>東京</t><rPh sb='0' eb='2'><t>トウキョウ</t></rPh></si>"
        "<si><t>a_x000D_\nb _x005F_x000D_</t></si><si><t/></si>"
    )
    cells = "".join(f'<c t="s"><v>{number}</v></c>' for number in range(4))
    assert records(written(f"<row>{cells}</row>", texts)) == [
        (1, ["bold plain", "東京", "a\r\nb _x000D_", ""])
    ]


def test_cells_keep_their_places_and_formulas_give_saved_values():
    rows = (
        '<row r="3"><c r="B3"><f>1+1</f><v>2</v></c><c t="str"><f>A1</f><v>007</v></c>'
        '<c r="E3" t="e"><v>#N/A</v></c></row>'
        '<row><c t="b"><v>0</v></c><c><v>1E-3</v></c><c t="d"><v>2026-03-04T00:00:00</v></c>'
        "<c><f>A1</f></c></row>"
    )
    assert records(written(rows, after='<mergeCells><mergeCell ref="A1:B1"/></mergeCells>')) == [
        (3, [None, 2, "007", None, "#N/A"]),
        (4, [False, 0.001, "2026-03-04", None]),
    ]


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_times_become_text_in_either_calendar(epoch):
    day = datetime.date(2026, 3, 4)
    cells = [
        day,
        datetime.datetime.combine(day, datetime.time(5, 6)),
        datetime.time(7, 8),
        datetime.timedelta(hours=30),
    ]
    assert records(saved([cells], epoch)) == [(1, ["2026-03-04", "2026-03-04T05:06:00", "07:08:00", 108000])]


def test_a_row_past_the_limit_is_refused_before_it_is_all_read(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROW_BYTES", 200_000)
    row = '<row><c t="inlineStr"><is><t>{}</t></is></c></row>'.format
    assert len(records(written(row("x" * 1000) * 1000))) == 1000
    with pytest.raises(Refused, match="larger than"):
        records(written(row("x" * 400_000)))


def test_a_sheet_that_is_cut_short_is_noticed():
    with pytest.raises(SyntaxError):
        records(written("<row><c><v>1</v></c></row><row><c>"))


_TEXT = st.text(st.characters(categories=["L", "N", "P", "Zs"], exclude_characters="_"), min_size=1)
_CELLS = st.none() | st.booleans() | st.integers(-(10**15), 10**15) | st.floats(-1e300, 1e300) | _TEXT


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.lists(_CELLS, max_size=30), max_size=12), st.integers(1, 700))
def test_values_agree_with_openpyxl_wherever_the_blocks_end(rows, block):
    file = saved(rows)
    theirs = openpyxl.load_workbook(file, data_only=True).active.iter_rows(values_only=True)

    def filled(numbered):
        return {
            (number, column): cell
            for number, cells in numbered
            for column, cell in enumerate(cells)
            if cell is not None
        }

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workbook, "_BLOCK", block)
        assert filled(records(file)) == filled(enumerate(theirs, 1))
