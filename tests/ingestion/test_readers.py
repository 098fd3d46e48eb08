import csv
import datetime
import gzip
import io
import json
import random

import openpyxl
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from ingestion.decoding import DROPPED_NUMBER, REPLACED_CHARACTER
from ingestion.readers import files
from ingestion.readers.files import read_file
from ingestion.readers.options import ReadOptions
from tenancy.errors import Refused

OPTIONS = {"text_fields": frozenset({"text"}), "known_fields": frozenset({"score"})}
CLEAN = [
    {"id": "007", "text": 'Grüße, "world";\nagain', "score": 0.25, "calls": 1200, "ok": True},
    {"id": "t2", "text": "NA", "score": None, "calls": 3, "ok": False},
    {"id": "t3", "text": "12", "score": 1.5, "calls": 0, "ok": True},
]
TABLE = [list(CLEAN[0]), *(list(row.values()) for row in CLEAN)]


def rows(content, name="data.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    return list(read_file(io.BytesIO(content), name, ReadOptions(**OPTIONS | options)))


def data(content, name="data.csv", **options):
    found = rows(content, name, **options)
    assert [row.problem for row in found if row.problem] == []
    return [row.data for row in found]


def as_csv(table=TABLE, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(table)
    return text.getvalue()


def as_xlsx(*sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for table in sheets:
        sheet = workbook.create_sheet()
        for cells in table:
            sheet.append(cells)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def as_parquet(table):
    parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


JSON_LINES = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in CLEAN)
EUROPEAN = as_csv(delimiter=";").replace("0.25", "0,25").replace("1.5", "1,5").replace("1200", "1.200")
FORMS = {
    "comma.csv": as_csv(),
    "unix.csv": as_csv(lineterminator="\n"),
    "quoted.csv": as_csv(quoting=csv.QUOTE_ALL),
    "bom.csv": "\ufeff" + as_csv(),
    "tabs.tsv": as_csv(delimiter="\t"),
    "unicode.txt": as_csv(delimiter="\t").encode("utf-16"),
    "decimal commas.csv": "\ufeff" + EUROPEAN,
    "sep line.csv": "sep=;\r\n" + EUROPEAN,
    "title.csv": "Traces of week 1,,,,\r\n\r\n" + as_csv() + ",,,,\r\n\r\n",
    "capitals.csv": as_csv([["ID", "Text ", " SCORE", "calls", "ok"], *TABLE[1:]]).replace("True", "TRUE"),
    "spare columns.csv": as_csv([["", *cells, ""] for cells in TABLE]),
    "fenced.csv": f"```csv\n{as_csv()}```\n",
    "fenced.json": f"```json\n// Week 1\n{json.dumps(CLEAN, indent=2)}\n```",
    "fenced.jsonl": f"```\n# Week 1\n{JSON_LINES}```\n",
    "full width.csv": as_csv().replace("0.25", "０．２５"),
    "book.xlsx": as_xlsx(TABLE),
    "cover sheet.xlsx": as_xlsx([["About this file"]], [["Week 1"], [], *TABLE]),
    "data.parquet": as_parquet(pyarrow.Table.from_pylist(CLEAN)),
    "lines.jsonl": JSON_LINES,
    "windows.jsonl": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "powershell.json": json.dumps(CLEAN, indent=4).encode("utf-16"),
    "lines called.json": JSON_LINES,
    "array called.jsonl": json.dumps(CLEAN),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in CLEAN),
    "no suffix": JSON_LINES,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_as_the_clean_one_gzipped_or_not(name):
    content = FORMS[name].encode() if isinstance(FORMS[name], str) else FORMS[name]
    assert data(content, name) == CLEAN
    assert data(gzip.compress(content), f"{name}.gz") == CLEAN


def test_a_long_cell_is_whole_and_codes_stay_text():
    long = "x" * 200_000
    found = data(f'\ufeffid;input;output\r\n007;"two\r\nlines";{long}\r\n9007199254740993;NA;\r\n')
    assert found == [
        {"id": "007", "input": "two\r\nlines", "output": long},
        {"id": "9007199254740993", "input": "NA", "output": None},
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0.5", "NaN", "1e999", "inf"], [0.5, None, None, None]),
        (["18446744073709551617", "2"], [18446744073709551617, 2]),
        (["01234", "98765"], ["01234", "98765"]),
        (["1.9", "1.10"], [1.9, "1.10"]),
        (["1,234", "5,678"], ["1,234", "5,678"]),
        (["1,234.5", "5,678"], [1234.5, 5678]),
        (['["a"]', "['a', 'b']", "[see above]"], [["a"], ["a", "b"], "[see above]"]),
    ],
)
def test_a_column_says_how_to_read_its_cells(cells, values):
    assert [row["v"] for row in data(as_csv([["id", "v"], *enumerate(cells)]))] == values


def test_what_was_changed_or_doubted_is_said():
    nul, nan, doubt = rows('id,text,score,n\na,x\x00y,1,5\nb,y,NaN,6\nc,z,2,"1,234"\n')
    assert (nul.data["text"], nul.repairs) == ("x\ufffdy", (REPLACED_CHARACTER,))
    assert nan.repairs == (DROPPED_NUMBER,)
    assert "about one or about a thousand" in doubt.repairs[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id,text\na,one\nb,two,extra\nc,three\n", "3 cells, but the header has 2"),
        (b"id,text\na,one\nb,caf\xe9\nc,three\n", "not UTF-8"),
        (b'id,text\na,one\nb,"said "hi" twice"\nc,three\n', "quote"),
    ],
)
def test_a_bad_row_names_its_cause_and_spoils_no_other(content, cause):
    first, bad, last = rows(content)
    assert (first.data["id"], bad.number, last.data["id"]) == ("a", 3, "c")
    assert cause in bad.problem


@pytest.mark.parametrize(("footer", "cause"), [("Total,,5", "total"), ("Exported on 4 May,,", "a note")])
def test_a_footer_is_not_an_item(footer, cause):
    item, remark = rows(f"id,text,n\na,one,5\n{footer}\n")
    assert (item.data["id"], remark.data) == ("a", {})
    assert cause in remark.problem


def test_tabs_need_no_quoting_and_a_space_may_follow_a_quote():
    assert data('id\ttext\na\t"Yes," she said\r\n') == [{"id": "a", "text": '"Yes," she said'}]
    assert data('id,text\n"a" ,"b, c" \n') == [{"id": "a", "text": "b, c"}]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("id,text\n1.0,a\n20.0,b\n", ["1", "20"]),
        ("id;text\n1,0;a\n20,0;b\n", ["1", "20"]),
        ("id,text\n1.0,a\n1.1,b\n", ["1.0", "1.1"]),
        ("id,text\n1.0,a\n1,b\n", ["1.0", "1"]),
    ],
)
def test_ids_that_all_end_in_point_zero_are_whole_numbers(content, ids):
    assert [row["id"] for row in data(content)] == ids


def test_a_named_encoding_is_used():
    assert data(b"id,text\nb,caf\xe9\n", encoding="cp1252") == [{"id": "b", "text": "café"}]


def test_parquet_keeps_nesting_digits_and_times():
    columns = {
        "id": [2**53 + 1],
        "score": pyarrow.array([0.3], pyarrow.float32()),
        "loss": [float("nan")],
        "at": [datetime.datetime(2026, 3, 4, 5, 6, tzinfo=datetime.UTC)],
        "messages": [[{"role": "user", "content": "a\x00b"}]],
        "tags": pyarrow.array([[[("k", 1)]]], pyarrow.list_(pyarrow.map_(pyarrow.string(), pyarrow.int8()))),
    }
    assert data(as_parquet(pyarrow.table(columns))) == [
        {
            "id": 2**53 + 1,
            "score": 0.3,
            "loss": None,
            "at": "2026-03-04T05:06:00Z",
            "messages": [{"role": "user", "content": "a\ufffdb"}],
            "tags": [{"k": 1}],
        }
    ]


def test_large_parquet_rows_are_held_a_few_at_a_time():
    content = as_parquet(pyarrow.table({"id": range(60), "text": ["x" * 2**20] * 60}))
    before = pyarrow.total_allocated_bytes()
    held = [
        pyarrow.total_allocated_bytes() - before for _ in read_file(io.BytesIO(content), "a", ReadOptions())
    ]
    assert len(held) == 60 and max(held) < 24 * 2**20


def test_a_parquet_table_has_the_limit_on_columns_too(monkeypatch):
    monkeypatch.setattr("ingestion.readers.parquet.MAX_COLUMNS", 4)
    with pytest.raises(Refused, match="more than 4 columns"):
        rows(FORMS["data.parquet"])


def test_a_file_that_is_cut_short_gives_its_rows_and_says_so():
    lines = "".join(f'{{"id":{number},"text":"{"x" * 500}"}}\n' for number in range(6000))
    *good, last = rows(gzip.compress(lines.encode())[:-2000], "data.jsonl.gz")
    assert [row.data["id"] for row in good] == list(range(len(good))) != []
    assert "cut short" in last.problem


def test_a_file_that_inflates_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(Refused, match="inflates"):
        rows(gzip.compress(b"\n" * 100_000), "data.jsonl.gz")


@pytest.mark.parametrize(("start", "what"), [(b"%PDF-1.7", "a PDF"), (b"\xd0\xcf\x11\xe0", "old")])
def test_other_kinds_of_file_are_named(start, what):
    with pytest.raises(Refused, match=what):
        rows(start + bytes(100))


@settings(max_examples=150)
@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\x00"), min_size=1), min_size=1
    ),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_separator(texts, delimiter):
    table = [["id", "text"], *([f"t{number}", f"a{text}"] for number, text in enumerate(texts))]
    assert [list(row.values()) for row in data(as_csv(table, delimiter=delimiter))] == table[1:]


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(content) + 1)
        junk = chance.choice([b"", b'"', b"\x00", b"\r", b"[", b"\\u", b"\xff", b";", chance.randbytes(3)])
        content[at : at + chance.choice([0, 1, len(junk), 40])] = junk
    return bytes(content)


def survives(content, name):
    try:
        found = rows(content, name)
    except Refused:
        return True
    stored = json.dumps(
        [[row.data, row.problem, row.repairs] for row in found], allow_nan=False, ensure_ascii=False
    )
    return "\\u0000" not in stored.replace("\\\\", "") and bool(stored.encode())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FORMS)
def test_a_damaged_file_is_refused_or_gives_storable_rows(name):
    chance = random.Random(name)
    content = FORMS[name].encode() if isinstance(FORMS[name], str) else FORMS[name]
    for turn in range(40):
        assert survives(damaged(gzip.compress(content, mtime=0) if turn % 8 == 0 else content, chance), name)
