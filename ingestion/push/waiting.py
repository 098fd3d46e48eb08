"""OTLP sends a trace's spans as they end, the root last. They wait here for it, or until no more come."""

import logging
from collections.abc import Collection, Mapping
from datetime import timedelta
from functools import partial

import msgspec
from django.db.models import Max, Min, Q
from django.utils import timezone

from annotation.items import NewItem
from annotation.models import Item
from ingestion.push.models import WaitingSpans
from ingestion.settings import IngestionSettings
from ingestion.spans.assembly import assemble, store_traces
from ingestion.spans.span import Span, amount
from ingestion.storage import check_room
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.scopes import project_scope
from tenancy.sql import PROJECT_BOTH_WAYS, fetch, retried

logger = logging.getLogger(__name__)

# A trace that never goes quiet is shown, and brought up to date, this often.
LONGEST_WAIT = timedelta(minutes=10)
# A late span has its whole trace assembled again. In a larger trace than this it waits for others.
SMALL_TRACE = 200
_RELEASE_BATCH = 200
_RELEASE_ROUNDS = 10


def receive_spans(project: Project, traces: Mapping[str, list[Span]]) -> None:
    """When this returns, every span is committed: in an item, or waiting."""
    project.check_open()
    rootless = {trace_id for trace_id, spans in traces.items() if not any(span.root for span in spans)}
    if rootless and IngestionSettings.of(project).trace_ingestion.settle_seconds:
        rooted = Item.objects.filter(external_id__in=rootless, facets__complete=True)
        early = rootless - {
            trace_id
            for trace_id, size in rooted.values_list("external_id", "facets__n_spans")
            if amount(size) <= SMALL_TRACE or any(span.error for span in traces[trace_id])
        }
    else:
        early = set()

    if early:
        check_room(project.organisation, project.organisation.storage_bytes + 1)

    def receive(part: list[str]) -> None:
        WaitingSpans.objects.bulk_create(
            WaitingSpans(project=project, trace_id=name, spans=traces[name]) for name in part if name in early
        )
        ready = {name: traces[name] for name in part if name not in early}
        _release(project, ready, ready)

    # In parts, so that a large request neither holds all of its payloads nor locks all of its items.
    names = list(traces)
    for start in range(0, len(names), _RELEASE_BATCH):
        retried(partial(receive, names[start : start + _RELEASE_BATCH]))


def _release(project: Project, trace_ids: Collection[str], arrived: Mapping[str, list[Span]]) -> None:
    if not trace_ids:
        return
    waited: dict[str, list[Span]] = {trace_id: [] for trace_id in sorted(trace_ids)}
    taken = fetch(
        f"DELETE FROM {WaitingSpans._meta.db_table} WHERE project_id = {PROJECT_BOTH_WAYS} "
        "AND trace_id = ANY(%(ids)s::text[]) RETURNING id, trace_id, spans",
        {"project": project.pk, "ids": list(waited)},
    )
    for _, trace_id, spans in sorted(taken):
        waited[trace_id] += msgspec.json.decode(spans, type=list[Span])
    # In the order of arrival, which breaks ties of priority.
    whole = {
        trace_id: waited.pop(trace_id) + spans for trace_id, spans in arrived.items() if trace_id in waited
    }
    items = [NewItem(name, assemble(name, spans)) for name, spans in (whole | waited).items() if spans]
    store_traces(project, items)


def release_quiet_traces() -> None:
    waiting = WaitingSpans.objects.values("project")
    for project in Project.objects.filter(pk__in=waiting, archived_at=None).select_related("organisation"):
        with project_scope(project):
            try:
                _release_quiet(project)
            except Refused as refusal:
                logger.warning("Spans of project %s go on waiting: %s", project.pk, refusal)


def _release_quiet(project: Project) -> None:
    now = timezone.now()
    settled = now - timedelta(seconds=IngestionSettings.of(project).trace_ingestion.settle_seconds)
    traces = WaitingSpans.objects.values("trace_id").annotate(
        first=Min("received_at"), last=Max("received_at")
    )
    quiet = traces.filter(Q(last__lte=settled) | Q(first__lte=now - LONGEST_WAIT)).values_list(
        "trace_id", flat=True
    )
    trace_ids = list(quiet[: _RELEASE_BATCH * _RELEASE_ROUNDS])
    for start in range(0, len(trace_ids), _RELEASE_BATCH):
        retried(partial(_release, project, trace_ids[start : start + _RELEASE_BATCH], {}))
