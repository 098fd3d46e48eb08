"""Inputs that have broken other products, by every way in, and on to the page and the export."""

import io
import json

import pytest
from django.core.management import call_command

from annotation.display import build_view, view_as_text
from annotation.models import Item
from annotation.settings import TaskSettings
from ingestion.decoding import DROPPED_NUMBER, REPLACED_CHARACTER

LINES = rb"""{"id":9007199254740992,"text":"Big","output":{"argument":18446744073709551617}}
{"id":9007199254740993,"output":"ab\u0000cd","nested":{"k\u0000":1}}
{"id":"six","output":"\\u0000"}
{"id":"halves","output":"cut \ud83d and \udce9 but \ud83d\ude80"}
{"id":"nan","score":NaN,"high":Infinity,"huge":1e999}
{"id":"low","score":0.1}
"""
STORED = {
    "9007199254740992": {"text": "Big", "output": {"argument": 18446744073709551617}},
    "9007199254740993": {"output": "ab\ufffdcd", "nested": {"k\ufffd": 1}},
    "six": {"output": "\\u0000"},
    "halves": {"output": "cut \ufffd and \ufffd but 🚀"},
    "nan": {"score": None, "high": None, "huge": None},
    "low": {"score": 0.1},
}
LONG = "x" * 200_000
SHEET = (
    f'\ufeffid;input;output;score\r\n007;"two\r\nlines";{LONG};0,25\r\nt2;NA;a\x00b;\r\nt3;;;NaN\r\n'.encode()
)
TRIAGE = {"triage": {"enabled": True}}


@pytest.fixture
def send(project, person, configure, drain_jobs, tmp_path):
    """Sends content by a route, and gives what it said and then an export, read by a strict parser."""
    configure(**TRIAGE)
    api, path, out = person("manager").api, tmp_path / "data", io.StringIO()
    place = {"org": "acme", "project": "agent", "stdout": out}

    def send(route, content):
        path.write_bytes(content)
        if route == "batch":
            out.write(api.post(project.url("api-items"), content).text)
        elif route == "upload":
            pk = api.post(project.url("api-imports"), content, "application/octet-stream").json()["id"]
            api.post(project.url("api-import-start", pk), {})
            drain_jobs()
            out.write(api.get(project.url("api-import", pk)).text)
        elif route == "import_file":
            call_command(route, path, **place)
        else:
            (config := tmp_path / "config.yaml").write_text(
                json.dumps(project.config | {"data_files": ["data"]})
            )
            call_command(route, config, **place)
        lines = b"".join(api.get(project.url("api-export")).streaming_content).splitlines()
        rows = [json.loads(line, parse_constant=pytest.fail) for line in lines]
        return out.getvalue(), {
            row["id"]: {k: v for k, v in row["data"].items() if k != "id"} for row in rows
        }

    return send


def flagged():
    return list(Item.objects.filter(priority__gt=0).values_list("external_id", flat=True))


@pytest.mark.parametrize("route", ["batch", "upload", "import_file", "load_project"])
@pytest.mark.parametrize(
    "content", [LINES, b"[" + b",".join(LINES.splitlines()) + b"]"], ids=["lines", "array"]
)
def test_nul_surrogates_nan_and_large_integers(send, route, content):
    said, stored = send(route, content)
    assert stored == STORED
    assert REPLACED_CHARACTER in said and DROPPED_NUMBER in said
    assert flagged() == ["low"]


@pytest.mark.parametrize("route", ["upload", "import_file", "load_project"])
def test_a_european_spreadsheet(send, route):
    assert send(route, SHEET)[1] == {
        "007": {"input": "two\r\nlines", "output": LONG, "score": 0.25},
        "t2": {"input": "NA", "output": "a\ufffdb", "score": None},
        "t3": {"input": None, "output": None, "score": None},
    }
    assert flagged() == ["007"]


def test_every_digit_reaches_the_annotator_and_the_judge(project, person, send):
    [data] = send("batch", LINES.splitlines()[0])[1].values()
    assert "18446744073709551617" in person("annotator").client.get(project.url("annotate")).text
    assert "18446744073709551617" in view_as_text(build_view(TaskSettings.of(project), data)).text


def test_paging_misses_no_item_that_arrived_at_the_same_instant(project, person, send):
    send("batch", LINES)
    assert Item.objects.values("arrived_at").distinct().count() == 1
    api, url, ids = person("manager").api, f"{project.url('api-items')}?limit=4", []
    while url:
        page = api.get(url).json()
        url, ids = page["next"], ids + [item["id"] for item in page["results"]]
    assert sorted(ids) == sorted(STORED)
