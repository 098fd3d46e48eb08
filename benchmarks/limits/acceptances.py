"""Requests just under the main limits, which must be taken whole."""

import gzip
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec

from annotation.labels import MAX_NOTE_LENGTH
from annotation.manage.actions import MAX_REVIEW_NEXT
from annotation.models import MAX_ID_LENGTH
from annotation.schemes.span import MAX_SPANS as MAX_MARKS
from annotation.schemes.text import MAX_TEXT_LENGTH
from benchmarks.harness import OUTCOME, Assay, outcome, trace
from benchmarks.limits.refusals import GZIP, OTLP, PROTOBUF, WEBHOOK, WHEN, call, nested
from benchmarks.limits.trial import Trial
from benchmarks.spans import as_protobuf, langsmith_runs, otlp_export, trace_id
from ingestion.limits import MAX_BODY_BYTES, MAX_ROW_BYTES, MAX_ROWS_PER_REQUEST
from ingestion.spans.assembly import MAX_SPANS
from tenancy import text, yaml_text
from tenancy.models import Project
from triage.settings import MAX_RULES

SECONDS = 20
ALL_ROWS = f'"created":{MAX_ROWS_PER_REQUEST},'


def acceptances(assay: Assay, project: Project) -> Iterator[Trial]:
    api = assay.api(project)

    def post(name: str, path: str, body: Callable[[], Any], says: str, **headers: str) -> Trial:
        return Trial(
            f"Under: {name}, {path}", lambda: call(api, "POST", path, body(), headers), says, SECONDS
        )

    rows = range(MAX_ROWS_PER_REQUEST)
    traces = MAX_BODY_BYTES // (len(msgspec.json.encode(trace(99_999))) + 40)
    for path in ("items/", WEBHOOK):

        def full_body(path: str = path) -> bytes:
            return gzip.compress(
                msgspec.json.encode([trace(n) | {"id": f"{path}{n}"} for n in range(traces)]), 1
            )

        yield post("body", path, full_body, f'"created":{traces},', **GZIP)
        yield post("rows", path, partial(_small_rows, path[-2:]), ALL_ROWS)
        for name, field in {
            "a row of text": lambda: "word " * (MAX_ROW_BYTES // 5 - 200),
            "a row of messages": lambda: trace(1)["messages"] * (traces // 2 - 100),
            "a row of numbers": lambda: [0.1234567] * (MAX_ROW_BYTES // 10 - 100),
            "nesting": lambda: nested(text.MAX_DEPTH - 2, "in", 1),
        }.items():
            row = partial(_one_row, f"{name}{path}".ljust(MAX_ID_LENGTH, "x"), field)
            yield post(name, path, row, '"created":1,')
    named = [f"s/{n}" for n in rows]
    labels = [{"item": name, "annotator": "annotator-1", "answers": outcome(1)} for name in named]
    yield post("review next", "review-next/", lambda: {"items": named[:MAX_REVIEW_NEXT]}, '"items":5000')
    yield Trial(
        "Past: review next", partial(call, api, "POST", "review-next/", {"items": named[:5001]}), "5,000"
    )
    yield post("rows", "labels/", lambda: labels, ALL_ROWS)
    verdicts = [{"item": name, "judge": "j", "scheme": "outcome", "samples": ["success"]} for name in named]
    yield post("rows", "verdicts/", lambda: verdicts, ALL_ROWS)
    marks = [{"start": n, "end": n + 1, "label": "wrong"} for n in range(MAX_MARKS)]
    answers = {"why": "x" * MAX_TEXT_LENGTH, "marks": marks}
    label = {"item": "long", "annotator": "annotator-1", "answers": answers, "note": "x" * MAX_NOTE_LENGTH}
    api.post("items/", [{"id": "long", "text": "x" * MAX_MARKS}])
    yield post("answers", "labels/", lambda: [label], '"created":1,')

    many = partial(otlp_export, spans=10, with_content=False)
    yield post("spans in JSON", OTLP, lambda: many(range(10_000)), "200 {}")
    yield post(
        "spans in protobuf", OTLP, lambda: as_protobuf(many(range(10_000, 20_000))), "200 ", **PROTOBUF
    )
    yield post("body", OTLP, lambda: as_protobuf(otlp_export(range(20_000, 25_000), 10)), "200 ", **PROTOBUF)
    for number, spans in enumerate((MAX_SPANS, MAX_SPANS + 1), 30_000):
        yield post(f"a trace of {spans:,} spans", OTLP, partial(otlp_export, [number], spans), "200 {}")
        says = '"spans_omitted":true' if spans > MAX_SPANS else f'"n_spans":{MAX_SPANS},'
        yield Trial(
            "Under: reading it", partial(call, api, "GET", f"items/{trace_id(number)}/"), says, SECONDS
        )
    yield post("LangSmith envelope", WEBHOOK, lambda: langsmith_runs(range(2000), 10), '"created":2000,')

    rules = {
        "annotation_schemes": [OUTCOME],
        "triage": {"rules": [{"when": nested(18, "not", WHEN)}] * MAX_RULES},
    }
    for name, yaml in {
        "size": f"annotation_guidelines: {'word ' * 1000}\n".ljust(yaml_text.MAX_YAML_BYTES, "#"),
        "values": "unknown: [" + "1," * (yaml_text.MAX_VALUES - 10) + "]",
        "rules": msgspec.json.encode(rules).decode(),
    }.items():
        with assay.project(org="under", slug=name) as other:
            send = partial(call, assay.api(other), "PUT", "project-file/", {"text": yaml})
        yield Trial(f"Under: project file's {name}", send, "200 ", SECONDS)


def _small_rows(prefix: str) -> list[dict[str, str]]:
    return [{"id": f"{prefix}{n}", "text": f"Request {n}"} for n in range(MAX_ROWS_PER_REQUEST)]


def _one_row(name: str, field: Callable[[], Any]) -> list[dict[str, Any]]:
    return [{"id": name, "messages": field()}]
