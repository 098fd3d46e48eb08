import csv
import gc
import io
import json
from datetime import UTC, datetime
from operator import itemgetter

import pyarrow
import pytest
from django.core.management import call_command
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw
from pyarrow import parquet

from annotation.items import item_named
from annotation.labels import adjudicate
from annotation.models import Exposure
from ingestion.exports import records
from ingestion.exports.layouts import Column, Kind
from ingestion.exports.writers import FORMATS
from judging.imports import import_verdicts
from tenancy.models import Activity

ITEMS = (
    b'{"id":"=1+1","text":"@SUM(A1) caf\\u00e9","n":18446744073709551617,'
    b'"score":NaN,"cut":"\\ud83d\\u0000"}\n'
    b'{"id":9007199254740993,"text":"tied","status":"error"}\n{"id":"bare","text":"no labels"}'
)


def label(item, annotator, outcome, **more):
    return {"item": item, "annotator": annotator, "answers": {"outcome": outcome}, **more}


@pytest.fixture
def manager(project, person):
    manager = person("manager")
    post = manager.api.post
    post(project.url("api-items"), ITEMS)
    post(project.url("api-labels"), [label("=1+1", "annotator-1", "failure")])
    labels = [
        label("=1+1", "annotator-1", "success", note="-2+3"),
        label(9007199254740993, "annotator-1", "success"),
        label(9007199254740993, "annotator-2", "failure", saw_verdict=True),
    ]
    post(project.url("api-labels"), labels)
    verdict = {
        "item": "=1+1",
        "judge": "j",
        "scheme": "outcome",
        "samples": ["failure", None],
        "reasoning": "why",
    }
    assert import_verdicts(project, [verdict]).created == 1
    return manager


@pytest.fixture
def export(project, manager):
    def export(**params):
        reply = manager.api.get(project.url("api-export"), params)
        assert reply.streaming, reply.text
        return b"".join(reply.streaming_content)

    return export


def lines(content):
    return [json.loads(line, parse_constant=pytest.fail) for line in content.splitlines()]


def table(content):
    return list(csv.DictReader(io.StringIO(content.decode(), newline="")))


def test_json_lines_hold_everything_exactly(export):
    first, tied, bare = lines(export())
    assert first["data"] == {
        "id": "=1+1",
        "text": "@SUM(A1) café",
        "n": 18446744073709551617,
        "score": None,
        "cut": "\ufffd\ufffd",
    }
    assert first["gold"] == {"outcome": "success"}
    assert [each["answers"]["outcome"] for each in first["labels"] + first["earlier_labels"]] == [
        "success",
        "failure",
    ]
    [verdict] = first["verdicts"]
    assert [verdict[key] for key in ("judge", "current", "value", "confidence")] == [
        "j",
        True,
        "failure",
        0.5,
    ]
    assert (tied["id"], tied["gold"]) == ("9007199254740993", {})
    assert [(each["lane"], each["blind"]) for each in tied["labels"]] == [("import", True), ("import", False)]
    assert (bare["labels"], bare["verdicts"]) == ([], [])


def test_adjudications_and_the_text_that_a_label_was_made_on(project, manager, export):
    adjudicate(manager.access, item_named("9007199254740993"), {"outcome": "failure"})
    tied = lines(export())[1]
    assert (tied["gold"], tied["adjudicated"]) == ({"outcome": "failure"}, ["outcome"])
    manager.api.post(project.url("api-items"), [{"id": 9007199254740993, "text": "edited"}])
    tied = lines(export())[1]
    assert (tied["gold"], [label["outdated"] for label in tied["labels"]]) == ({}, [True] * 3)
    assert tied["earlier_data"][str(tied["labels"][0]["revision"])]["text"] == "tied"


def test_an_export_imports_into_another_project(make_project, person, export, tmp_path):
    (path := tmp_path / "export.jsonl").write_bytes(export())
    other = make_project(slug="other")
    call_command("import_file", path, org="acme", project="other", stdout=io.StringIO())
    again = person("manager", other).api.get(other.url("api-export")).streaming_content

    def essentials(row):
        labels = [
            (each["annotator"], each["answers"], each["blind"], each["created_at"]) for each in row["labels"]
        ]
        return (
            row["id"],
            row["data"],
            row["gold"],
            sorted(labels),
            [each["samples"] for each in row["verdicts"]],
        )

    assert list(map(essentials, lines(b"".join(again)))) == list(map(essentials, lines(path.read_bytes())))


def test_formulas_stay_text_in_csv_and_exact_in_its_json(export):
    first = table(export(format="csv"))[0]
    assert (first["id"], first["title"]) == ("'=1+1", "'@SUM(A1) café")
    assert (first["gold.outcome"], first["verdict.outcome"]) == ("success", "failure")
    assert json.loads(first["data"]) == lines(export())[0]["data"]
    assert table(export(format="csv", layout="labels"))[0]["note"] == "'-2+3"
    assert export(format="excel") == b"\xef\xbb\xbf" + export(format="csv")


def test_only_the_excel_form_cuts_a_cell_that_excel_would_spill(project, manager, export):
    csv.field_size_limit(1_000_000)
    manager.api.post(project.url("api-items"), [{"id": "long", "text": "🚀" * 20_000}])
    assert json.loads(table(export(format="csv", q="long"))[0]["data"])["text"] == "🚀" * 20_000
    cell = table(export(format="excel", q="long"))[0]["data"]
    assert cell.endswith("[cut to fit Excel]") and 32_000 < len(cell.encode("utf-16-le")) / 2 <= 32_767


@pytest.mark.parametrize("layout", ["items", "labels", "potato"])
def test_parquet_has_the_columns_of_csv_however_it_is_batched(export, monkeypatch, layout):
    whole = export(format="csv", layout=layout)
    monkeypatch.setattr(records, "BATCH_ROWS", 2)
    monkeypatch.setattr(records, "BATCH_BYTES", 1)
    assert export(format="csv", layout=layout) == whole
    rows = parquet.read_table(io.BytesIO(export(format="parquet", layout=layout))).to_pylist()
    assert [list(row) for row in rows] == [list(row) for row in table(whole)]
    assert next(iter(rows[0].values())) == "=1+1"


def test_parquet_keeps_each_kind_of_value_without_arrows_conversion(monkeypatch):
    # These two import pandas.
    for name in ("array", "record_batch"):
        monkeypatch.setattr(pyarrow, name, None)
    moment = datetime(2027, 1, 2, 3, 4, 5, 678901, UTC)
    values = {
        Kind.TEXT: ["café 🚀", None, ""],
        Kind.INTEGER: [2**62 + 1, 0, None],
        Kind.NUMBER: [None, 0.1, -2],
        Kind.FLAG: [True, None, False],
        Kind.TIME: [moment, None, moment],
    }
    rows = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)] * 3
    nested = [rows[0] | {Kind.TEXT: value} for value in ({"a": [1]}, Raw(b'{"b":2}'))]
    columns = [Column(kind.value, kind, itemgetter(kind)) for kind in values]
    written = b"".join(FORMATS["parquet"].write([rows, nested], columns))
    monkeypatch.undo()
    as_json = [rows[0] | {Kind.TEXT: text} for text in ('{"a":[1]}', '{"b":2}')]
    assert parquet.read_table(io.BytesIO(written)).to_pylist() == rows + as_json


CELLS = st.text(st.sampled_from('a",;\t\r\n é'), max_size=4).map("x{}".format) | st.sampled_from(["", '"'])


@given(st.lists(st.tuples(CELLS, CELLS), max_size=3), st.sampled_from([("csv", ","), ("tsv", "\t")]))
def test_tables_are_written_as_the_csv_module_writes_them(rows, dialect):
    columns = [Column(name, Kind.TEXT, itemgetter(index)) for index, name in enumerate("ab")]
    csv.writer(expected := io.StringIO(), delimiter=dialect[1]).writerows([("a", "b"), *rows])
    assert b"".join(FORMATS[dialect[0]].write([rows], columns)).decode() == expected.getvalue()


def test_filters_are_the_item_browsers(project, manager, export):
    assert [row["id"] for row in lines(export(state="tied"))] == ["9007199254740993"]
    assert parquet.read_table(io.BytesIO(export(format="parquet", q="nothing"))).num_rows == 0
    for params in ({"state": "odd"}, {"format": "pdf"}):
        assert manager.api.get(project.url("api-export"), params).status_code == 400


def test_an_export_is_logged_and_counts_as_seeing(manager, export):
    def seen(kind):
        exposures = Exposure.objects.filter(member=manager.member, kind=kind)
        return sorted(exposures.values_list("item__external_id", flat=True))

    assert b"why" not in export(with_verdicts="false", state="labelled")
    assert (seen("verdict"), seen("answers")) == ([], ["9007199254740993", "=1+1"])
    assert "state=labelled" in Activity.objects.get(action="data.exported").summary
    export()
    assert seen("verdict") == ["=1+1"]


def test_queries_do_not_grow_with_the_items(project, manager, export, django_assert_max_num_queries):
    manager.api.post(project.url("api-items"), [{"id": number} for number in range(500)])
    with django_assert_max_num_queries(13):
        assert len(lines(export())) == 503


def test_rows_that_are_written_are_freed_without_the_collector(project, manager, export, monkeypatch):
    monkeypatch.setattr(records, "BATCH_ROWS", 5)
    manager.api.post(project.url("api-items"), [{"id": number} for number in range(50)])
    gc.collect()
    gc.disable()
    try:
        export()
        assert sum(type(each) is dict and "earlier_data" in each for each in gc.get_objects()) <= 10
    finally:
        gc.enable()


@pytest.mark.parametrize("role", ["annotator", "viewer", "ingest"])
def test_only_managers_export(project, person, role):
    assert person(role).api.get(project.url("api-export")).status_code == 403


def test_potatos_routes(manager):
    formats = manager.api.get("/admin/api/export/formats").json()["formats"]
    assert "jsonl" in [each["format_name"] for each in formats]
    reply = manager.api.post("/admin/api/export", {"format": "jsonl"}).json()
    assert (reply["success"], reply["stats"]["num_records"]) == (True, 3)
    assert lines(b"".join(manager.api.get(reply["files_written"][0]).streaming_content))[0] == {
        "instance_id": "=1+1",
        "user_id": "annotator-1",
        "labels": {"outcome": {"success": "success"}},
        "spans": {},
        "links": {},
        "outdated": False,
    }
    assert manager.api.post("/admin/api/export", {"format": "coco"}).json()["success"] is False


def test_the_command_writes_a_file_and_exposes_nobody(manager, tmp_path):
    place = {"org": "acme", "project": "agent"}
    call_command("export_project", "--where", "state=labelled", output=tmp_path / "out.parquet", **place)
    assert parquet.read_table(tmp_path / "out.parquet").num_rows == 2
    assert not Exposure.objects.exists()


def test_the_page_downloads_what_its_filters_choose(project, manager, tab, log_in):
    log_in(tab, manager)
    tab.goto(f"{project.url('export')}?state=tied")
    tab.get_by_label("One per label").check()
    tab.get_by_label("CSV").check()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download").click()
    assert [row["annotator"] for row in table(download.value.path().read_bytes())] == [
        "annotator-1",
        "annotator-2",
    ]
