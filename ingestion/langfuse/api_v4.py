"""The cursor-paged reads of Langfuse v4 and Cloud, where a trace is no more than its observations."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote

from annotation.traces import as_text
from ingestion.langfuse.client import Langfuse, LangfuseError
from ingestion.langfuse.records import (
    Page,
    Query,
    Row,
    Score,
    Sighting,
    Trace,
    context_of,
    is_id,
    iso,
    rows_of,
    scores_in,
    span_of,
    tags_of,
    version_of,
)
from ingestion.spans.assembly import MAX_SPANS
from ingestion.spans.span import Span, mapping, moment, present

OBSERVATIONS = "/v2/observations"
SCORES = "/v3/scores"
_LISTED = "core,basic,time,trace_context"
_WHOLE = f"{_LISTED},io,metadata,model,usage,prompt"
# Langfuse cuts a metadata value to this many characters, unless `expandMetadata` names its key.
_CUT_AT = 200
# What its OpenTelemetry ingestion puts in nearly every observation's metadata.
_USUALLY_LONG = ("attributes", "resourceAttributes")
# Keys travel in the URL, beside the ids.
_MOST_KEY_CHARACTERS = 1500


def list_traces(api: Langfuse, query: Query) -> Page[Sighting]:
    params = {
        "fields": _LISTED,
        "fromStartTime": iso(query.since),
        "toStartTime": iso(query.until),
        "limit": query.page_size,
        "environment": list(query.environments),
        "filter": query.ended_after and _filter("datetime", "endTime", ">=", iso(query.ended_after)),
    }
    page = _page(api, OBSERVATIONS, params, query.cursor)
    sightings = [
        Sighting(
            trace_id=row["traceId"],
            version=_version(row),
            started_at=moment(row.get("startTime")) or query.since,
            environment=as_text(row.get("environment")),
            tags=tags_of(row),
            name=as_text(row.get("traceName") or row.get("name")),
        )
        for row in page.rows
        if is_id(row.get("traceId"))
    ]
    return Page(sightings, page.cursor)


def read_traces(
    api: Langfuse, ids: list[str], since: datetime, page_size: int
) -> Iterator[tuple[str, Trace | None]]:
    """Nothing is given before the last page, because a trace's observations can be on any of them."""
    params = {
        "fields": _WHOLE,
        "fromStartTime": iso(since),
        "limit": page_size,
        "filter": _filter("stringOptions", "traceId", "any of", ids),
    }
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    cursor, expanded = "", list(_USUALLY_LONG)
    while True:
        page = _page(api, OBSERVATIONS, params | {"expandMetadata": ",".join(expanded)}, cursor)
        if more := _keys_to_expand(page.rows, expanded):
            expanded += more
            continue
        for row in page.rows:
            rows[as_text(row.get("traceId"))].append(row)
        if not (cursor := page.cursor):
            break
        if len(ids) == 1 and len(rows[ids[0]]) > 5 * MAX_SPANS:
            break
    for trace_id in ids:
        # A span that was sent twice is listed twice, and of equal ids the last counts.
        found = sorted(
            rows[trace_id], key=lambda row: (as_text(row.get("updatedAt")), as_text(row.get("endTime")))
        )
        spans = list({row["id"]: _span(row) for row in found}.values())
        yield trace_id, Trace(spans, list(map(_version, found)), []) if found else None


def _keys_to_expand(rows: list[Row], expanded: list[str]) -> list[str]:
    """Those whose values may have been cut, as far as there is room to name them."""
    cut = {key for row in rows for key in _cut_keys(mapping(row.get("metadata")))}
    room, keys = _MOST_KEY_CHARACTERS - len(quote(",".join(expanded))), []
    for key in sorted(cut.difference(expanded), key=len):
        if "," not in key and (room := room - len(quote(f",{key}"))) >= 0:
            keys.append(key)
    return keys


def _cut_keys(metadata: Row) -> Iterator[str]:
    for key, value in metadata.items():
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _cut_keys(value))
        elif isinstance(value, str) and len(value) == _CUT_AT:
            yield key


def list_scores(api: Langfuse, query: Query) -> Page[Score]:
    params = {
        "fields": "details,subject",
        "fromTimestamp": iso(query.since),
        "toTimestamp": iso(query.until),
        "limit": min(query.page_size, 100),
    }
    page = _page(api, SCORES, params, query.cursor)
    return Page(scores_in(page.rows), page.cursor)


def _page(api: Langfuse, path: str, params: dict[str, Any], cursor: str) -> Page[Row]:
    reply = api.call("GET", path, present({**params, "cursor": cursor}))
    following = as_text(reply["meta"].get("cursor")) if isinstance(reply.get("meta"), dict) else ""
    if following and following == cursor:
        raise LangfuseError(f"Langfuse keeps giving the same page of {path}.")
    return Page(rows_of(reply), following)


def _filter(kind: str, column: str, operator: str, value: Any) -> str:
    return as_text([{"type": kind, "column": column, "operator": operator, "value": value}])


def _version(row: Row) -> int:
    return version_of(*(row.get(key) for key in ("id", "updatedAt", "endTime", "level")))


def _span(row: Row) -> Span:
    span = span_of(row)
    span.root = bool(row.get("isRootObservation")) or not span.parent_id
    span.trace = context_of(row, row.get("traceName"))
    if span.root and "metadata" in span.attributes:
        span.trace["metadata"] = span.attributes.pop("metadata")
    return span
