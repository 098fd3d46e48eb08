"""LangSmith's runs, alone, nested or in a webhook's envelope, read into spans by trace."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any

from annotation.traces import as_text
from annotation.traces.steps import has_failed
from ingestion.push.generic import CONTENT_KEYS
from ingestion.rows import as_id, content_id
from ingestion.spans.scores import ScoreValue, item_signals
from ingestion.spans.span import FAILED, Span, amount, kind_named, mapping, moment, present
from tenancy.errors import Refused

_READ = {
    *("id", "trace_id", "parent_run_id", "name", "inputs", "outputs", "error", "start_time", "end_time"),
    *("tags", "child_runs", "prompt_tokens", "completion_tokens", "total_cost"),
}
_LINKS = ("trace_id", "parent_run_id", "dotted_order", "child_runs")
_RUN_KEYS = ("run_type", "inputs", "outputs", "dotted_order")
_ENVELOPE = {"runs", "rule_id", "start_time", "end_time", "project_name"}


def recognises(data: Mapping[str, Any]) -> bool:
    runs = data.get("runs")
    # A plain trace may well have a field called `runs` or `run_type`.
    if not isinstance(runs, list):
        return "run_type" in data and ("inputs" in data or data.keys().isdisjoint(CONTENT_KEYS))
    return data.keys() <= _ENVELOPE or any(key in mapping(run) for run in runs for key in _RUN_KEYS)


def read(data: dict[str, Any], reject: Callable[[str], None]) -> dict[str, list[Span]]:
    """LangSmith does not retry a 400, so a run that cannot be read is rejected alone."""
    if data.keys().isdisjoint(("runs", "name", *_RUN_KEYS)):
        raise Refused("This is not a LangSmith run: it has no run_type, inputs or outputs.")
    sent = data.get("runs", [data])
    if not isinstance(sent, list):
        raise Refused("`runs` should be a list of runs.")
    runs = sorted(_flattened(sent, reject), key=lambda run: as_text(run.get("dotted_order")))
    # Potato's form: the runs of one trace, root first, with nothing that links them.
    if "rule_id" not in data and not any(key in run for run in runs for key in _LINKS):
        for run in runs[1:]:
            run["parent_run_id"] = runs[0]["id"]
    trace_ids = _trace_ids(runs)
    traces = defaultdict(list)
    for run in runs:
        traces[trace_ids[run["id"]]].append(_span(run, data.get("project_name")))
    return traces


def joined(traces: Mapping[str, list[Span]]) -> dict[str, list[Span]]:
    """Runs that were read apart are filed under their parent, which may itself be in another's trace."""
    rootless = {name for name, spans in traces.items() if not any(span.root for span in spans)}
    tops = _trace_ids(
        [
            {"id": span.id, "parent_run_id": name}
            for name, spans in traces.items()
            for span in spans
            if span.id in rootless
        ]
    )
    whole: dict[str, list[Span]] = defaultdict(list)
    for name, spans in traces.items():
        whole[tops.get(name, name)] += spans
    return whole


def signals_in(spans: list[Span]) -> dict[str, Any]:
    scores = list(_feedback_in(spans))
    return item_signals(scores) if scores else {}


def _feedback_in(spans: list[Span]) -> Iterator[tuple[str, ScoreValue]]:
    for span in spans:
        for name, stats in mapping(span.attributes.get("feedback_stats")).items():
            average, counts = mapping(stats).get("avg"), mapping(mapping(stats).get("values"))
            if isinstance(average, int | float):
                yield name, average
            else:
                yield from ((name, value) for value in counts)


def _flattened(
    runs: list[Any], reject: Callable[[str], None], parent: str | None = None
) -> Iterator[dict[str, Any]]:
    for place, sent in enumerate(runs):
        try:
            run = _with_ids(sent, place, parent)
        except Refused as refusal:
            reject(f"Run {place + 1}: {refusal.message}")
            continue
        yield run
        if isinstance(children := sent.get("child_runs"), list):
            yield from _flattened(children, reject, run["id"])


def _with_ids(sent: Any, place: int, parent: str | None) -> dict[str, Any]:
    if not isinstance(sent, dict):
        raise Refused("Each run should be a JSON object.")
    run = {**sent, "id": as_id(sent["id"]) if sent.get("id") is not None else content_id([place, sent])}
    if link := sent.get("parent_run_id") or parent:
        run["parent_run_id"] = as_id(link)
    if sent.get("trace_id"):
        run["trace_id"] = as_id(sent["trace_id"])
    return run


def _trace_ids(runs: list[dict[str, Any]]) -> dict[str, str]:
    """Each run's `trace_id`, else that of its nearest ancestor with one, else its topmost ancestor's id."""
    parents = {run["id"]: run.get("parent_run_id") for run in runs}
    found = {run["id"]: run["trace_id"] for run in runs if run.get("trace_id")}
    for top in parents:
        path: dict[str, None] = {}
        while top not in found and top not in path and parents.get(top):
            path[top] = None
            top = parents[top]
        found |= dict.fromkeys([*path, top], found.get(top, top))
    return found


def _span(run: dict[str, Any], project_name: Any) -> Span:
    extra = mapping(run.get("extra"))
    metadata = mapping(extra.get("metadata"))
    start, end = moment(run.get("start_time")), moment(run.get("end_time"))
    if start and not end and 0 < (latency := amount(run.get("latency"))) < 1e6 and start.year < 9999:
        end = start + timedelta(seconds=latency)
    parent_id = run.get("parent_run_id") or ""
    trace = {
        "tags": run.get("tags"),
        # A run's own session_id is its LangSmith project.
        "session_id": metadata.get("session_id") or metadata.get("thread_id"),
        "user_id": metadata.get("user_id"),
        "service": project_name,
        "metadata": metadata,
    }
    return Span(
        id=run["id"],
        parent_id=parent_id,
        root=not parent_id,
        name=as_text(run.get("name")),
        kind=kind_named(run.get("run_type")),
        start=start,
        end=end,
        input=_content(run, "inputs"),
        output=_content(run, "outputs"),
        error=as_text(run.get("error") or FAILED) if has_failed(run) else "",
        model=as_text(metadata.get("ls_model_name") or mapping(extra.get("invocation_params")).get("model")),
        input_tokens=int(amount(run.get("prompt_tokens"))),
        output_tokens=int(amount(run.get("completion_tokens"))),
        cost=amount(run.get("total_cost")),
        trace={} if parent_id else present(trace),
        attributes=present({key: value for key, value in run.items() if key not in _READ}),
    )


def _content(run: dict[str, Any], key: str) -> Any:
    if run.get(key) not in (None, {}):
        return run[key]
    return f"[LangSmith did not send these {key}, only a link to them]" if run.get(f"{key}_s3_urls") else None
