"""An item's payload from its spans. The payload keeps them, so spans that come later can be merged in."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from annotation.display import automatic
from annotation.items import NewItem, Stored
from annotation.settings import TaskSettings
from ingestion.door import admit
from ingestion.spans.span import Span, SpanKind, present
from ingestion.spans.story import Story
from tenancy.models import Project

MAX_SPANS = 10_000
_UNDATED = datetime.min.replace(tzinfo=UTC)
_LONGEST_ERROR = 500


def assemble(trace_id: str, spans: Iterable[Span]) -> dict[str, Any]:
    """Of spans that share an id, the last counts."""
    ordered = list({span.id: span for span in spans}.values())
    omitted = len(ordered) > MAX_SPANS
    ordered.sort(key=lambda span: span.start or _UNDATED)
    if omitted:
        kept = {span.id for span in sorted(ordered, key=lambda s: not (s.root or s.error))[:MAX_SPANS]}
        ordered = [span for span in ordered if span.id in kept]
    root = root_of(ordered)
    # Without its root, the top span is just one of the trace's steps.
    story = Story(ordered, root if root.root else Span("", name=root.name))
    errors = [span.error for span in ordered if span.error and span.kind is not SpanKind.EVALUATION]
    errors += [step.text or "A step failed." for step in story.steps[story.own_from :] if step.failed]
    context: dict[str, Any] = {}
    for span in [*ordered, root]:
        context |= span.trace
    tags = [tag for span in ordered if isinstance(span.trace.get("tags"), list) for tag in span.trace["tags"]]
    return present(
        {
            "id": trace_id,
            "input": story.request,
            "output": story.answer,
            "messages": story.messages(),
            "status": "error" if errors else "ok",
            "error": errors[0][:_LONGEST_ERROR] if errors else None,
            "complete": root.root,
            "name": root.name,
            **context,
            "tags": list(dict.fromkeys(map(str, tags))),
            **_measures(ordered),
            "spans_omitted": omitted or None,
            "spans": msgspec.to_builtins(ordered),
        }
    )


def root_of(spans: list[Span]) -> Span:
    """The first root that has no parent here, else the first span without one."""
    known = {span.id for span in spans}
    return min(spans, key=lambda span: (not span.root, span.parent_id in known))


def _measures(spans: list[Span]) -> dict[str, Any]:
    start = min((span.start for span in spans if span.start), default=None)
    end = max((span.end for span in spans if span.end), default=None)
    # An agent's span often repeats the totals of its model calls.
    calls = [span for span in spans if span.kind is SpanKind.MODEL] or spans
    return {
        "started_at": msgspec.to_builtins(start),
        "duration_ms": round((end - start).total_seconds() * 1000) if start and end else None,
        "model": next((span.model for span in reversed(calls) if span.model), None),
        "input_tokens": sum(span.input_tokens for span in calls) or None,
        "output_tokens": sum(span.output_tokens for span in calls) or None,
        "cost": round(sum(span.cost for span in calls), 10) or None,
        "n_spans": len(spans),
        "n_tool_calls": sum(span.kind is SpanKind.TOOL for span in spans),
    }


def store_traces(project: Project, items: list[NewItem]) -> Stored:
    """Store assembled payloads, joining each to the spans that its trace already has."""
    copies = _copies(TaskSettings.of(project))

    def with_copies(data: dict[str, Any]) -> dict[str, Any]:
        return data | {key: data[original] for key, original in copies.items() if original in data}

    return admit(
        project,
        [NewItem(item.id, with_copies(item.data), item.signals) for item in items],
        merge=lambda old, new: with_copies(_merge(old, new)),
    )


def _copies(settings: TaskSettings) -> dict[str, str]:
    """A display written for Potato's items may ask for `text` or `conversation`. It gets our equivalent."""
    tasks = (settings.item_properties.text_key, *automatic.TASKS)
    return {
        field.key: "messages" if field.key in automatic.TRACES else "input"
        for field in settings.instance_display.fields
        if field.key in (*tasks, *automatic.TRACES)
    }


def _merge(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    arrived = {span["id"] for span in new["spans"]}
    if earlier := [span for span in spans_in(old) if span.id not in arrived]:
        new = {**new, "error": None, **assemble(new["id"], [*earlier, *spans_in(new)])}
    merged = {**old, **new}
    if new["status"] == "ok":
        merged.pop("error", None)
        # A status with no error of ours beside it was sent for this id by another route.
        if "error" not in old:
            merged["status"] = old.get("status", "ok")
    return merged


def spans_in(payload: Mapping[str, Any]) -> list[Span]:
    if "n_spans" not in payload:
        return []
    try:
        return msgspec.convert(payload.get("spans"), list[Span])
    except msgspec.ValidationError:
        # Another route has since put something of its own under that key.
        return []
