"""A pushed body, from bytes to stored items."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from annotation.items import NewItem, Stored, payloads, set_signals
from annotation.settings import TaskSettings
from ingestion.decoding import decode_json
from ingestion.door import admit
from ingestion.limits import MAX_ROW_BYTES, MAX_ROWS_PER_REQUEST
from ingestion.push import generic, langsmith, otlp
from ingestion.push.waiting import receive_spans
from ingestion.readers.json_rows import json_rows
from ingestion.report import Report
from ingestion.rows import Row
from ingestion.spans.assembly import assemble, spans_in, store_traces
from ingestion.spans.span import Span
from tenancy.errors import Refused, TooLarge
from tenancy.models import Project
from tenancy.sql import retried

FORMATS = ("auto", "generic", "langsmith")
_BATCH = 2000


@dataclass
class Receipt:
    report: Report = field(default_factory=Report)
    # How many steps each trace has, by id, in the order sent.
    steps: dict[str, int] = field(default_factory=dict)

    def reply(self) -> dict[str, Any]:
        first = next(iter(self.steps), None)
        return {
            "status": "accepted",
            "trace_id": first,
            "steps": self.steps[first] if first else 0,
            "ingested": len(self.steps),
            "trace_ids": list(self.steps),
            **vars(self.report),
        }


def is_plain(data: dict[str, Any]) -> bool:
    """Whether this is one trace, in no format that holds spans."""
    return not ("resourceSpans" in data or "traces" in data or langsmith.recognises(data))


def receive(project: Project, body: bytes, form: str = "auto") -> Receipt:
    """Store each trace that can be read, and list those that cannot. With none to store, it is refused."""
    if form not in FORMATS:
        raise Refused(f"format is one of {', '.join(FORMATS)}.")
    receipt = Receipt()
    report, properties = receipt.report, TaskSettings.of(project).item_properties
    plain: list[NewItem] = []
    runs: dict[str, list[Span]] = {}
    for row in report.readable(_rows(body, properties.id_key)):
        try:
            if form == "langsmith" or (form == "auto" and langsmith.recognises(row.data)):
                for trace_id, spans in langsmith.read(row.data, partial(report.reject, row.number)).items():
                    runs.setdefault(trace_id, []).extend(spans)
                    receipt.steps[trace_id] = len(spans)
            elif form == "auto" and "resourceSpans" in row.data:
                export = otlp.read_json(row.data)
                receive_spans(project, export.traces)
                receipt.steps |= {trace_id: len(spans) for trace_id, spans in export.traces.items()}
                if export.problem:
                    (report.reject if export.rejected_spans else report.warn)(row.number, export.problem)
            else:
                plain.append(item := generic.read(row.data, properties))
                receipt.steps[item.id] = generic.count_steps(item.data)
        except Refused as refusal:
            if refusal.status != Refused.status:
                raise
            report.reject(row.number, refusal.message)
    if report.rejected and not receipt.steps:
        reasons = [f"Row {rejection.row}: {rejection.reason}" for rejection in report.rejected[:20]]
        raise Refused(f"Nothing was stored. {report.rejected[0].reason}", details=reasons)
    for start in range(0, len(plain), _BATCH):
        stored = admit(project, plain[start : start + _BATCH], generic.merge)
        report.count(stored.created, stored.updated, stored.unchanged)
    traces = langsmith.joined(runs)
    for name in runs.keys() - traces.keys():
        del receipt.steps[name]
    receipt.steps |= {name: len(spans) for name, spans in traces.items()}
    assembled = [
        NewItem(name, assemble(name, spans), langsmith.signals_in(spans)) for name, spans in traces.items()
    ]
    for start in range(0, len(assembled), _BATCH):
        stored = retried(partial(_store_runs, project, assembled[start : start + _BATCH]))
        report.count(stored.created, stored.updated, stored.unchanged)
    return receipt


def _store_runs(project: Project, items: list[NewItem]) -> Stored:
    stored = store_traces(project, items)
    if stored.updated:
        # Feedback on runs that came earlier still counts.
        scored = payloads(stored.ids[item.id] for item in items if item.signals)
        set_signals(project, {pk: langsmith.signals_in(spans_in(data)) for pk, (_, data) in scored.items()})
    return stored


def _is_batch(data: dict[str, Any], id_key: str) -> bool:
    """A trace may have a field called `traces` too, but it has an id or content beside it."""
    own = (id_key, "id", "trace_id", *generic.CONTENT_KEYS)
    return isinstance(data.get("traces"), list) and data.keys().isdisjoint(own)


def _rows(body: bytes, id_key: str) -> list[Row]:
    if not body or body.isspace():
        raise Refused("The body is empty. Send a trace as a JSON object, or several in an array.")
    rows = list(islice(_read_rows(body), MAX_ROWS_PER_REQUEST + 1))
    if len(rows) == 1 and _is_batch(batch := rows[0].data, id_key):
        left_out = ("Keys beside `traces` were left out.",) if len(batch) > 1 else ()
        rows = list(_numbered(batch["traces"], rows[0].repairs + left_out))
    if len(rows) > MAX_ROWS_PER_REQUEST:
        raise TooLarge(f"A request may hold at most {MAX_ROWS_PER_REQUEST:,} traces.")
    return rows


def _read_rows(body: bytes) -> Iterable[Row]:
    """A body that is one object is read in one pass. Any other is read row by row."""
    if len(body) <= MAX_ROW_BYTES and body.startswith(b"{"):
        with suppress(Refused):
            value, repairs = decode_json(body)
            return [Row(1, value, repairs)]
    return json_rows(body)


def _numbered(values: list[Any], repairs: tuple[str, ...]) -> Iterable[Row]:
    for number, value in enumerate(values, 1):
        if isinstance(value, dict):
            yield Row(number, value, repairs if number == 1 else ())
        else:
            yield Row.bad(
                number, 'A trace is a JSON object, such as {"id": "t1", "input": "…", "output": "…"}.'
            )
