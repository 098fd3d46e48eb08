"""Reading the traces that are due, whole, and storing them as items."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from annotation.items import NewItem
from annotation.traces import as_text
from ingestion.langfuse import writeback
from ingestion.langfuse.client import (
    KeysRefused,
    Langfuse,
    LangfuseError,
    RateLimited,
    RouteMissing,
    TooHeavy,
)
from ingestion.langfuse.models import LangfuseSource, RemoteTrace
from ingestion.langfuse.records import Trace
from ingestion.langfuse.scanning import DAY
from ingestion.langfuse.scores import ScoreReading, record_scores
from ingestion.langfuse.server import READS, LangfuseServer
from ingestion.langfuse.settings import LangfuseSettings
from ingestion.spans.assembly import assemble, root_of, store_traces
from ingestion.spans.span import Span

FULL_BATCH = 50
# A trace whose root has not come is stored as incomplete once it has been still for this long.
QUIET = timedelta(minutes=5)
_FULL_PAGE = 1000
# Ids travel in the URL, and proxies refuse long ones.
_MOST_ID_CHARACTERS = 2500
# A trace that cannot be found or read is tried for about a day and a half, then when it next changes.
_MOST_ATTEMPTS = 15
_FIRST_RETRY = timedelta(seconds=2)


def due_traces(source: LangfuseSource, batch_size: int) -> list[RemoteTrace]:
    due = RemoteTrace.objects.filter(source=source, due_at__lte=timezone.now()).order_by("due_at", "pk")
    batch, characters = [], 0
    for trace in due[:batch_size]:
        if (characters := characters + len(trace.trace_id)) > _MOST_ID_CHARACTERS:
            break
        batch.append(trace)
    return batch


def fetch_traces(
    source: LangfuseSource, server: LangfuseServer, api: Langfuse, batch: list[RemoteTrace]
) -> None:
    """Store what can be read. A trace that fails on its own steps aside, so that it holds up no others."""
    since = min(trace.started_at for trace in batch) - DAY
    # One trace that was too heavy is read in smaller pages each time.
    page_size = _FULL_PAGE if len(batch) > 1 else max(_FULL_PAGE >> 2 * batch[0].attempts, 1)
    found: dict[str, Trace | None] = {}
    try:
        found.update(
            READS[server.traces].read_traces(api, [trace.trace_id for trace in batch], since, page_size)
        )
    except (RateLimited, KeysRefused, RouteMissing):
        raise
    except LangfuseError as error:
        if len(batch) == 1:
            _postpone(batch[0], give_up=isinstance(error, TooHeavy))
            RemoteTrace.save_all(batch)
        raise
    finally:
        _store(source, [trace for trace in batch if trace.trace_id in found], found)


@transaction.atomic
def _store(source: LangfuseSource, batch: list[RemoteTrace], found: dict[str, Trace | None]) -> None:
    settings, now = source.settings, timezone.now()
    payloads, first_stored = {}, []
    for remote in batch:
        if (trace := found[remote.trace_id]) is None:
            _postpone(remote, give_up=True)
            continue
        remote.seen, remote.attempts = list({*remote.seen, *trace.versions}), 0
        remote.started_at = min((span.start for span in trace.spans if span.start), default=remote.started_at)
        ready_at, finished = _ready_at(settings, trace.spans, now)
        # An observation can end without the list showing it, so an unfinished trace is looked at again.
        again = now + max(timedelta(seconds=settings.poll_interval), (now - remote.started_at) / 2)
        remote.due_at = None if ready_at <= now else ready_at if finished else min(ready_at, again)
        if remote.due_at and not remote.stored:
            continue
        payload = assemble(remote.trace_id, trace.spans) | {"langfuse_url": source.link_to(remote.trace_id)}
        remote.environment = as_text(payload.get("environment"))
        if remote.stored or all(
            settings.matches(remote.environment, payload.get("tags", ()), payload.get("name", ""))
        ):
            payloads[remote.trace_id] = payload
            first_stored += [] if remote.stored else [remote.trace_id]
            remote.stored = True
    RemoteTrace.save_all(batch)
    if not payloads:
        return
    record_scores(
        source, [score for trace_id in payloads if (trace := found[trace_id]) for score in trace.scores]
    )
    scores = ScoreReading(source, list(payloads))
    stored = store_traces(
        source.project, [NewItem(name, data, scores.signals(name)) for name, data in payloads.items()]
    )
    scores.import_verdicts(stored.ids)
    source.change(n_traces=source.n_traces + len(first_stored))
    if stored.created < len(first_stored):
        # Some came by another route before, and may have labels already.
        writeback.note_changes(source.project, [stored.ids[name] for name in first_stored])


def _ready_at(settings: LangfuseSettings, spans: list[Span], now: datetime) -> tuple[datetime, bool]:
    """When the trace may be stored, and whether its root has ended."""
    root = root_of(spans)
    # A sender's clock may run ahead.
    times = [min(time, now) for span in spans for time in (span.start, span.end) if time] or [now - DAY]
    if root.root and (root.end or root.output is not None or root.error):
        return max(times) + timedelta(seconds=settings.settle_seconds), True
    return min(max(times) + QUIET, min(times) + timedelta(seconds=settings.max_trace_seconds)), False


def _postpone(trace: RemoteTrace, *, give_up: bool) -> None:
    """`give_up` is false while the fault may be the server's, which must never cost a trace."""
    trace.attempts = min(trace.attempts + 1, _MOST_ATTEMPTS)
    exhausted = give_up and trace.attempts == _MOST_ATTEMPTS
    trace.due_at = None if exhausted else timezone.now() + _FIRST_RETRY * 2 ** (trace.attempts - 1)
