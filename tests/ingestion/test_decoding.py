import gzip
import io
import json
import zlib

import pytest
from django.test import RequestFactory
from hypothesis import given, settings
from hypothesis import strategies as st

from ingestion.body import read_body
from ingestion.decoding import DROPPED_NUMBER, REPLACED_CHARACTER, decode_json
from ingestion.limits import MB
from ingestion.readers import json_rows as reader
from ingestion.readers.json_rows import json_rows
from ingestion.rows import as_id, content_id, id_of
from tenancy.errors import Refused, TooLarge
from tenancy.text import MAX_DEPTH


@pytest.mark.parametrize(
    ("raw", "value", "repairs"),
    [
        (rb'{"a":"ab\u0000cd"}', {"a": "ab\ufffdcd"}, (REPLACED_CHARACTER,)),
        (rb'{"a":{"k\u0000":1}}', {"a": {"k\ufffd": 1}}, (REPLACED_CHARACTER,)),
        (b'{"a":"raw\x00"}', {"a": "raw\ufffd"}, (REPLACED_CHARACTER,)),
        (rb'{"a":"\\u0000"}', {"a": "\\u0000"}, ()),
        (rb'["cut \ud83d","\udce9"]', ["cut \ufffd", "\ufffd"], (REPLACED_CHARACTER,)),
        (rb'["\ud83d\ude80"]', ["🚀"], ()),
        (b"[NaN,Infinity,-Infinity,1e999,0.5]", [None, None, None, None, 0.5], (DROPPED_NUMBER,)),
        (b"[9007199254740993,18446744073709551617]", [9007199254740993, 18446744073709551617], ()),
        (b"[NaN,18446744073709551617]", [None, 18446744073709551617], (DROPPED_NUMBER,)),
        (b'\xef\xbb\xbf{"a":1}', {"a": 1}, ()),
    ],
)
def test_json_is_made_storable_and_says_what_changed(raw, value, repairs):
    assert decode_json(raw) == (value, repairs)


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b'{"a":}', "not valid JSON"),
        (b"", "not valid JSON"),
        (b'{"a":"caf\xe9"}', "not UTF-8"),
        (b"1" * 5000, "4,300 digits"),
        (b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), "nested"),
        (b"[" * (MAX_DEPTH + 1) + b"NaN" + b"]" * (MAX_DEPTH + 1), "nested"),
        (b"[" * 100_000, "nested"),
    ],
    ids=lambda value: str(value[:12]),
)
def test_bad_json_is_refused_with_its_cause(raw, cause):
    with pytest.raises(Refused, match=cause):
        decode_json(raw)


def test_nesting_up_to_the_limit_and_brackets_in_text_are_fine():
    assert decode_json(b"[" * MAX_DEPTH + b'"[[[["' + b"]" * MAX_DEPTH).repairs == ()


ROWS = [{"id": 1, "t": "a\u2028b"}, {"id": 2, "t": "é]"}]
LINES = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)


@pytest.mark.parametrize(
    "body",
    [
        LINES.encode(),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "").encode(),
        json.dumps(ROWS).encode(),
        json.dumps(ROWS, indent=2).encode("utf-8-sig"),
        "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    ],
)
def test_every_layout_gives_the_same_rows(body):
    assert [row.data for row in json_rows(body)] == ROWS


def test_a_bad_line_spoils_only_itself():
    rows = list(json_rows(b'{"id":\n\n{"id":2}\n7\n{"id":"caf\xe9"}\n{"id":NaN}\n'))
    assert [(row.number, row.data) for row in rows if not row.problem] == [(3, {"id": 2}), (6, {"id": None})]
    problems = {row.number: row.problem for row in rows}
    assert "not valid JSON" in problems[1] and "not a JSON object" in problems[4] and "UTF-8" in problems[5]


@pytest.mark.parametrize("body", [b'[{"id":1},{"id":', b'[{"id":1},', b'[{"id":1},{"id" 2},{"id":3}]'])
def test_a_broken_array_says_where_reading_stopped(body):
    first, last = json_rows(body)
    assert first.data == {"id": 1}
    assert last.number == 2 and last.problem


def test_a_row_past_the_limit_is_skipped(monkeypatch):
    monkeypatch.setattr(reader, "MAX_ROW_BYTES", 50)
    monkeypatch.setattr(reader, "_BLOCK", 16)
    rows = json_rows(b'{"id":1}\n{"id":"' + b"x" * 300 + b'"}\n{"id":3}')
    assert [(row.number, row.data) for row in rows] == [(1, {"id": 1}), (2, {}), (3, {"id": 3})]


storable = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\x00"))
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | storable,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(storable, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(storable, values, max_size=3), max_size=4), st.integers(1, 40), st.booleans())
def test_an_array_reads_the_same_wherever_its_blocks_end(rows, block, escaped):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_BLOCK", block)
        read = list(json_rows(json.dumps(rows, ensure_ascii=escaped).encode()))
    assert [(row.data, row.problem) for row in read] == [(row, "") for row in rows]


def test_ids_are_strings_that_keep_every_digit():
    assert [as_id(value) for value in (9007199254740993, 7.0, "007", 0, 1.5)] == [
        "9007199254740993",
        "7",
        "007",
        "0",
        "1.5",
    ]
    assert content_id({"a": 1, "b": 2}) == content_id({"b": 2, "a": 1}) != content_id({"a": 2, "b": 1})


@pytest.mark.parametrize(
    "value", [None, "", " ", True, [1], 1e22, "x" * 501], ids=lambda value: str(value)[:5]
)
def test_what_cannot_be_an_id_is_refused(value):
    with pytest.raises(Refused, match="id"):
        id_of({"id": value}, "id")


def post(body, encoding=""):
    return RequestFactory().post("/", body, "application/json", headers={"Content-Encoding": encoding})


@pytest.mark.parametrize(
    ("sent", "encoding"),
    [
        (b"[1,2]", ""),
        (gzip.compress(b"[1,2]"), "GZIP"),
        (gzip.compress(b"[1,") + gzip.compress(b"2]"), ""),
        (zlib.compress(b"[1,2]"), "deflate"),
    ],
    ids=["plain", "gzip", "unannounced gzip", "deflate"],
)
def test_a_body_is_inflated(sent, encoding):
    assert read_body(post(sent, encoding)) == b"[1,2]"


@pytest.mark.parametrize(
    ("pack", "encoding"), [(bytes, ""), (gzip.compress, "gzip"), (zlib.compress, "deflate")]
)
def test_the_size_limit_counts_inflated_bytes(pack, encoding):
    assert len(read_body(post(pack(b" " * MB), encoding), limit=MB)) == MB
    with pytest.raises(TooLarge, match="1 MB"):
        read_body(post(pack(b" " * (MB + 1)), encoding), limit=MB)


@pytest.mark.parametrize(
    ("sent", "encoding"),
    [
        (b"[]", "gzip"),
        (gzip.compress(b"[]")[:-4], "gzip"),
        (zlib.compress(b"[]")[:-4], "deflate"),
        (b"[]", "br"),
    ],
    ids=["plain", "cut gzip", "cut deflate", "unknown"],
)
def test_a_body_that_does_not_match_its_encoding_is_refused(sent, encoding):
    with pytest.raises(Refused, match=encoding):
        read_body(post(sent, encoding))


def test_a_chunked_body_is_read_to_its_end():
    request = post(b"")
    request.META.update(
        {"CONTENT_LENGTH": "", "wsgi.input_terminated": True, "wsgi.input": io.BytesIO(b"[1]")}
    )
    assert read_body(request) == b"[1]"
