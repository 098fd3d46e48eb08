"""Listing Langfuse by time, to learn which traces are new or changed and which scores there are.

Langfuse filters on the sender's clock, not on arrival. So windows overlap, and sweeps go over the past again.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from ingestion.langfuse.client import BadRequest, Langfuse, TooHeavy
from ingestion.langfuse.models import LangfuseSource, RemoteTrace, Scan
from ingestion.langfuse.records import Query, Score, Sighting
from ingestion.langfuse.scores import apply_scores, record_scores
from ingestion.langfuse.server import READS, LangfuseServer

OVERLAP = timedelta(minutes=20)
HOUR, DAY, WEEK = timedelta(hours=1), timedelta(days=1), timedelta(days=7)
# How long before one of its scores a trace is looked for.
SCORE_REACH = timedelta(days=90)
_WIDEST_WINDOW = 30 * DAY.total_seconds()
_SMALL_PAGE = 25


@transaction.atomic
def plan_poll(source: LangfuseSource, server: LangfuseServer) -> None:
    now = timezone.now()
    since = (source.planned_until or now) - OVERLAP
    if source.planned_until is None:
        Scan.add(source, Scan.Purpose.BACKFILL, source.since, since)
    Scan.add(source, Scan.Purpose.LIVE, since, now)
    if server.traces == "v4" and source.planned_until and (reach := max(since - DAY, source.since)) < since:
        # A span is exported when it ends, which can be long after the start that it is listed by.
        Scan.objects.create(
            project_id=source.project_id,
            source=source,
            purpose=Scan.Purpose.LIVE,
            stream=Scan.Stream.TRACES,
            since=reach,
            until=since,
            ended_after=since,
            window_seconds=DAY.total_seconds(),
        )
    source.change(planned_until=now, poll_requested=False)
    if Scan.objects.filter(source=source, purpose=Scan.Purpose.SWEEP).exists():
        return
    if now - source.swept_week_at >= DAY:
        Scan.add(source, Scan.Purpose.SWEEP, now - WEEK, since)
        source.change(swept_week_at=now, swept_day_at=now)
    elif now - source.swept_day_at >= HOUR:
        Scan.add(source, Scan.Purpose.SWEEP, now - DAY, since)
        source.change(swept_day_at=now)


def scan_page(source: LangfuseSource, server: LangfuseServer, api: Langfuse, scan: Scan) -> None:
    """Read the scan's next page, and commit what it holds together with the cursor."""
    start = max(scan.since, scan.until - timedelta(seconds=scan.window_seconds))
    query = Query(
        start, scan.until, scan.cursor, scan.page_size, scan.ended_after, source.settings.environments
    )
    try:
        if scan.stream == Scan.Stream.TRACES:
            sightings = READS[server.traces].list_traces(api, query)
            with transaction.atomic():
                _note_traces(source, sightings.rows)
                _advance(scan, start, sightings.cursor, bool(sightings.rows))
        else:
            scores = READS[server.scores].list_scores(api, query)
            with transaction.atomic():
                _note_scores(source, scores.rows)
                _advance(scan, start, scores.cursor, bool(scores.rows))
    except TooHeavy:
        if not _lighten(scan, start):
            raise
    except BadRequest:
        # A stale cursor, or a server with no filter on end times. Sweeps find what that would have.
        if scan.ended_after and not scan.cursor:
            scan.delete()
            return
        scan.cursor = ""
        scan.save()
        raise


def _advance(scan: Scan, start: datetime, cursor: str, had_rows: bool) -> None:
    if not cursor:
        if start == scan.since:
            scan.delete()
            return
        if not scan.cursor and not (had_rows and scan.strained):
            scan.window_seconds = min(2 * scan.window_seconds, _WIDEST_WINDOW)
        elif scan.cursor:
            scan.window_seconds = min(scan.window_seconds, HOUR.total_seconds())
        scan.until = start
    scan.cursor = cursor
    scan.save()


def _lighten(scan: Scan, start: datetime) -> bool:
    """Halve the window and the page. False when neither can be smaller."""
    seconds = (scan.until - start).total_seconds()
    if seconds <= 1 and scan.page_size == 1:
        return False
    scan.window_seconds = max(seconds // 2, 1)
    scan.page_size = max(scan.page_size // 2, _SMALL_PAGE if seconds > 1 else 1)
    # A cursor belongs to its window, and a page number to its size.
    scan.cursor, scan.strained = "", True
    scan.save()
    return True


def _known(source: LangfuseSource, ids: Iterable[str]) -> dict[str, RemoteTrace]:
    return {
        trace.trace_id: trace for trace in RemoteTrace.objects.filter(source=source, trace_id__in=list(ids))
    }


def _note_traces(source: LangfuseSource, sightings: list[Sighting]) -> None:
    settings, now = source.settings, timezone.now()
    by_trace = defaultdict(list)
    for sighting in sightings:
        by_trace[sighting.trace_id].append(sighting)
    known, changed = _known(source, by_trace), []
    for trace_id, rows in by_trace.items():
        started_at = min(row.started_at for row in rows)
        if (trace := known.get(trace_id)) is None:
            # Each span may carry only some of the trace's tags. The whole trace is tested once it is read.
            hopeful = any(
                any(settings.matches(row.environment, row.tags, row.name) or [True]) for row in rows
            )
            if not (hopeful and settings.samples(trace_id)):
                continue
            trace = RemoteTrace(
                project_id=source.project_id, source=source, trace_id=trace_id, started_at=started_at
            )
        if unseen := {row.version for row in rows} - set(trace.seen):
            trace.started_at = min(trace.started_at, started_at) if trace.seen else started_at
            trace.seen, trace.due_at, trace.attempts = [*trace.seen, *unseen], now, 0
            changed.append(trace)
    RemoteTrace.save_all(changed)


def _note_scores(source: LangfuseSource, scores: list[Score]) -> None:
    changed = record_scores(source, scores)
    known = _known(source, {score.trace_id for score in changed})
    unknown = {score.trace_id: score for score in changed if score.trace_id not in known}
    RemoteTrace.save_all(
        RemoteTrace(
            project_id=source.project_id,
            source=source,
            trace_id=trace_id,
            started_at=score.timestamp - SCORE_REACH,
            due_at=timezone.now(),
        )
        for trace_id, score in unknown.items()
        if source.settings.samples(trace_id)
    )
    apply_scores(source, [trace_id for trace_id, trace in known.items() if trace.stored])
