"""The page-numbered reads of self-hosted Langfuse v3, where a trace is an object of its own."""

import asyncio
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote

from annotation.traces import as_text
from ingestion.langfuse.client import Langfuse, LangfuseError, RouteMissing
from ingestion.langfuse.records import (
    Page,
    Query,
    Row,
    Score,
    Sighting,
    Trace,
    content_of,
    context_of,
    iso,
    rows_of,
    scores_in,
    span_of,
    tags_of,
    version_of,
)
from ingestion.spans.span import Span, amount, mapping, moment, present

TRACES = "/traces"
SCORES = "/v2/scores"
_AT_ONCE = 4


def list_traces(api: Langfuse, query: Query) -> Page[Sighting]:
    params = {
        "fields": "core,observations,metrics",
        "orderBy": "timestamp.asc",
        "environment": list(query.environments),
    }
    page = _page(api, TRACES, params, query)
    sightings = [
        Sighting(
            trace_id=row["id"],
            version=_version(row),
            started_at=moment(row.get("timestamp")) or query.since,
            environment=as_text(row.get("environment")),
            tags=tags_of(row),
            name=as_text(row.get("name")),
        )
        for row in page.rows
    ]
    return Page(sightings, page.cursor)


def read_traces(
    api: Langfuse, ids: list[str], since: datetime, page_size: int
) -> Iterator[tuple[str, Trace | None]]:
    """A request for each. Those that were answered are given before a failure is raised."""
    waiting = list(reversed(ids))
    replies: dict[str, Row | None] = {}
    failures: list[LangfuseError] = []

    async def read_in_turn() -> None:
        while waiting and not failures:
            trace_id = waiting.pop()
            try:
                replies[trace_id] = await api.send("GET", f"{TRACES}/{quote(trace_id, safe='')}")
            except RouteMissing:
                replies[trace_id] = None
            except LangfuseError as failure:
                failures.append(failure)

    async def read_all() -> None:
        await asyncio.gather(*(read_in_turn() for _ in range(_AT_ONCE)))

    api.run(read_all())
    for trace_id, reply in replies.items():
        yield trace_id, _trace(trace_id, reply) if reply else None
    if failures:
        raise failures[0]


def list_scores(api: Langfuse, query: Query) -> Page[Score]:
    page = _page(api, SCORES, {}, query)
    return Page(scores_in(page.rows), page.cursor)


def _page(api: Langfuse, path: str, params: dict[str, Any], query: Query) -> Page[Row]:
    number = int(query.cursor or 1)
    window = {"fromTimestamp": iso(query.since), "toTimestamp": iso(query.until)}
    reply = api.call(
        "GET", path, present({**params, **window, "page": number, "limit": min(query.page_size, 100)})
    )
    more = number < amount(mapping(reply.get("meta")).get("totalPages"))
    return Page(rows_of(reply), str(number + 1) if more else "")


def _version(row: Row) -> int:
    observations = row.get("observations")
    return version_of(
        row.get("updatedAt"), row.get("latency"), len(observations) if isinstance(observations, list) else 0
    )


def _trace(trace_id: str, reply: Row) -> Trace:
    listed: Row = {"observations": [], "scores": []} | present(reply)
    spans = [span_of(row) for row in rows_of(listed, "observations")]
    root = Span(
        id=f"trace:{trace_id}",
        name=as_text(reply.get("name")),
        start=moment(reply.get("timestamp")),
        input=content_of(reply, "input"),
        output=content_of(reply, "output"),
        trace=context_of(reply, reply.get("name")) | present({"metadata": reply.get("metadata")}),
    )
    tops = [span for span in spans if not span.parent_id]
    if len(tops) == 1 and root.input is None and root.output is None:
        root.input, root.output = tops[0].input, tops[0].output
    for span in tops:
        span.parent_id = root.id
    # The object exists from the trace's first span on. Its work is over when a top observation has ended.
    if all(span.end for span in tops):
        root.end = max((span.end for span in tops if span.end), default=None if spans else root.start)
    root.root = bool(tops) or not spans or root.output is not None
    return Trace([root, *spans], [], scores_in(rows_of(listed, "scores")))
