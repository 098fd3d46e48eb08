"""Requests just past each limit."""

import gzip
import http.client
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
from django.conf import settings

from annotation.labels import MAX_NOTE_LENGTH
from annotation.manage.actions import MAX_DELETED
from annotation.models import MAX_ID_LENGTH
from annotation.schemes.span import MAX_SPANS
from annotation.schemes.text import MAX_TEXT_LENGTH
from benchmarks.client import Client
from benchmarks.harness import Assay, outcome
from benchmarks.limits.trial import Trial, said_in
from benchmarks.spans import as_protobuf, otlp_export
from calibration.handoff.settings import MAX_JUDGES
from calibration.studies.settings import MAX_MODELS, MAX_SAMPLE_SIZE
from ingestion.langfuse.sources import MAX_SOURCES
from ingestion.limits import MAX_BODY_BYTES, MAX_FILE_BYTES, MAX_ROW_BYTES, MAX_ROWS_PER_REQUEST, MB
from judging.settings import MAX_RUBRIC_LENGTH, MAX_SAMPLES
from judging.workbench.examples import MOST_EXAMPLES
from judging.workbench.probe import MOST_PROBED_ITEMS
from judging.workbench.rubrics import MOST_TRIAL_ITEMS
from tenancy import text, yaml_text
from tenancy.api import MAX_PAGE_SIZE
from tenancy.models import Organisation, Project
from triage import conditions
from triage.settings import MAX_RULES

WEBHOOK, OTLP = "/api/traces/webhook", "/v1/traces"
GZIP, PROTOBUF = {"Content-Encoding": "gzip"}, {"Content-Type": "application/x-protobuf"}
WHEN = {"field": "status", "exists": True}


def nested(depth: int, key: str, inside: Any) -> Any:
    return nested(depth - 1, key, {key: inside}) if depth else inside


def call(api: Client, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None) -> str:
    raw = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
    reply = api.request(method, path, body=raw, headers=headers, check=False)
    return said_in(reply)


def _announce(api: Client, path: str, size: int) -> str:
    """Sends the headers alone. The server hangs up on a body that they show to be too large."""
    connection = http.client.HTTPConnection("127.0.0.1", api.port, timeout=10)
    path = path if path.startswith("/") else api.base + path
    connection.request("POST", path, headers=api.headers | {"Content-Length": str(size)})
    return connection.getresponse().read().decode()


def refusals(assay: Assay, project: Project) -> Iterator[Trial]:
    api = assay.api(project)
    yield from _bodies(api)
    yield from _settings(api, assay.url)
    yield from _calls(api)
    one_more = partial(call, api, "POST", WEBHOOK, {"id": "one more"})
    organisation = Organisation.objects.filter(pk=project.organisation_id)
    organisation.update(max_storage_mb=1, storage_bytes=MB)
    yield Trial("Storage", one_more, "storage_full")
    organisation.update(max_storage_mb=None, max_requests_per_minute=0)
    yield Trial("Rate", one_more, "too_many_requests")


def _bodies(api: Client) -> Iterator[Trial]:
    def post(name: str, path: str, body: Any, says: str, headers: dict[str, str] | None = None) -> Trial:
        return Trial(f"{name}, {path}", partial(call, api, "POST", path, body, headers), says)

    inflating = gzip.compress(b" " * (MAX_BODY_BYTES + 1))
    for path in ("items/", "labels/", "verdicts/", WEBHOOK, OTLP):
        yield Trial(f"Body, {path}", partial(_announce, api, path, MAX_BODY_BYTES + 1), "larger than 64 MB")
        yield post("Inflated body", path, inflating, "larger than 64 MB", GZIP)
    yield post("Body that inflates to 6 GB", "items/", inflating * 100, "larger than 64 MB", GZIP)
    yield Trial("Upload", partial(_announce, api, "imports/?name=a.csv", MAX_FILE_BYTES + 1), "16,384 MB")
    yield Trial(
        "Other bodies",
        partial(_announce, api, "deletions/", settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1),
        "too_large",
    )
    rows = [{"id": n} for n in range(MAX_ROWS_PER_REQUEST + 1)]
    for path in ("items/", "labels/", "verdicts/", WEBHOOK):
        yield post("Rows", path, rows, "at most 100,000")
    for path in ("items/", WEBHOOK):
        yield post("Row size", path, [{"id": "big", "text": "x" * MAX_ROW_BYTES}], "larger than 32 MB")
        yield post("Nesting", path, [{"id": "deep"} | nested(text.MAX_DEPTH + 1, "in", 1)], "100 levels")
        yield post("Id", path, [{"id": "x" * (MAX_ID_LENGTH + 1)}], "longer than 500")
    yield post(
        "LangSmith envelope", WEBHOOK, {"runs": [{"inputs": "x" * MAX_ROW_BYTES}]}, "larger than 32 MB"
    )
    yield post("Nesting", OTLP, {"resourceSpans": nested(text.MAX_DEPTH, "in", 1)}, "100 levels")
    spans = otlp_export(range(MAX_ROWS_PER_REQUEST + 1), 1, with_content=False)
    yield post("Spans in JSON", OTLP, spans, "at most 100,000 spans")
    yield post("Spans in protobuf", OTLP, as_protobuf(spans), "at most 100,000 spans", PROTOBUF)


def _settings(api: Client, own_url: str) -> Iterator[Trial]:
    doubling = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(17))
    # Should a limit fail, the only server that gets called is this one.
    model = {"endpoint_type": "openai", "model": "m", "base_url": own_url}
    source = {"type": "langfuse", "api_url": own_url, "secret_key": "sk"}
    files: dict[str, tuple[Any, str]] = {
        "size": ("#" * (yaml_text.MAX_YAML_BYTES + 1), "larger than 1 MB"),
        "nesting": ("a: " + "[" * (yaml_text.MAX_DEPTH + 1) + "]" * (yaml_text.MAX_DEPTH + 1), "50 levels"),
        "aliases": (doubling, "too large"),
        "values": ("a: [" + "1," * yaml_text.MAX_VALUES + "]", "100,000"),
        "values, in 1 MB": ("a: [" + "1," * 500_000 + "]", "100,000"),
        "study's models": (
            {"judge_calibration": {"models": [model | {"model": f"m{n}"} for n in range(MAX_MODELS + 1)]}},
            "at most 20",
        ),
        "study's samples": ({"judge_calibration": {"models": [model], "k_samples": 101}}, "100"),
        "study's size": (
            {"judge_calibration": {"models": [model], "sampling": {"sample_size": MAX_SAMPLE_SIZE + 1}}},
            "100000",
        ),
        "judge's samples": ({"judge_alignment": {"k_samples": MAX_SAMPLES + 1}}, "100"),
        "model's timeout": ({"judge_calibration": {"models": [model | {"timeout": 601}]}}, "600"),
        "hand-off's judges": (
            {"handoff": {"judges": [f"j{n}" for n in range(MAX_JUDGES + 1)]}},
            "at most 20",
        ),
        "sources": (
            {
                "trace_ingestion": {
                    "sources": [source | {"public_key": f"pk{n}"} for n in range(MAX_SOURCES + 1)]
                }
            },
            "at most 20",
        ),
        "rules": ({"triage": {"rules": [{"when": WHEN}] * (MAX_RULES + 1)}}, "200"),
        "rule's nesting": (
            {"triage": {"rules": [{"when": nested(conditions.MAX_DEPTH + 1, "not", WHEN)}]}},
            "20",
        ),
    }
    for name, (content, says) in files.items():
        yaml = content if isinstance(content, str) else msgspec.json.encode(content).decode()
        yield Trial(f"Project file: {name}", partial(_refused_file, api, yaml), says)


def _refused_file(api: Client, yaml: str) -> str:
    reply = api.request("PUT", "project-file/", {"text": yaml}, check=False)
    return said_in(reply) if reply.status >= 400 else "It was accepted."


def _calls(api: Client) -> Iterator[Trial]:
    submit = f"assignments/{api.post('queue/next/').json()['assignment']}/submit/"
    marks = [{"start": 0, "end": 1, "label": "wrong", "step": 0}] * (MAX_SPANS + 1)
    posts = {
        "Rubric": ("rubrics/estimate/", {"rubric": "x" * (MAX_RUBRIC_LENGTH + 1)}, "100000"),
        "Trial's items": ("trials/", {"rubric": "x", "items": MOST_TRIAL_ITEMS + 1}, "equal to 50"),
        "Corrections": ("alignment/autocalibrate/", {"max_corrections": MOST_EXAMPLES + 1}, "equal to 50"),
        "Probed items": ("alignment/position-bias/", {"max_items": MOST_PROBED_ITEMS + 1}, "equal to 1000"),
        "Deleted items": ("deletions/", {"items": list(map(str, range(MAX_DELETED + 1)))}, "100000"),
        "Note": (submit, {"answers": outcome(1), "note": "x" * (MAX_NOTE_LENGTH + 1)}, "20,000"),
        "Text answer": (submit, {"answers": outcome(1) | {"why": "x" * (MAX_TEXT_LENGTH + 1)}}, "100,000"),
        "Spans in an answer": (submit, {"answers": outcome(1) | {"marks": marks}}, "1,000 spans"),
    }
    for name, (path, body, says) in posts.items():
        yield Trial(name, partial(call, api, "POST", path, body), says)
    for path in ("items/", "queue/"):
        yield Trial(
            f"Page size, {path}", partial(call, api, "GET", f"{path}?limit={MAX_PAGE_SIZE + 1}"), "1 to 1000"
        )
