"""How a source and the write-back are doing, for the pages and the API alike."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from ingestion.langfuse import writeback
from ingestion.langfuse.models import LangfuseSource, OutgoingScore, RemoteTrace, Scan
from ingestion.langfuse.settings import WritebackSettings
from ingestion.settings import IngestionSettings
from tenancy.models import Project

Health = Literal["starting", "backfilling", "live", "behind", "failing", "stopped", "paused"]

# Counting stops here, so that a great backlog does not slow the page.
MOST_WAITING = 10_000
_LATE = 300


class LangfuseSourceStatus(BaseModel):
    id: int
    name: str
    # The keys of a source in the project file, less the secret key.
    settings: dict[str, Any]
    health: Health
    # Which generation of the API is read, once probed.
    api: str | None
    version: str | None
    url: str | None
    since: datetime
    # How far back the running backfill has come.
    backfilled_to: datetime | None
    last_poll: datetime | None
    lag_seconds: float | None
    n_traces: int
    n_scores: int
    n_waiting: int
    last_error: str
    last_error_at: datetime | None
    score_names: dict[str, Any]


class WritebackStatus(BaseModel):
    enabled: bool
    settings: WritebackSettings
    pending: int
    sent: int
    confirmed: int
    failed: int
    last_error: str


def status_of(source: LangfuseSource, project: Project) -> LangfuseSourceStatus:
    backfills = Scan.objects.filter(source=source, purpose=Scan.Purpose.BACKFILL)
    backfilled_to = backfills.order_by("-until").values_list("until", flat=True).first()
    server = source.server or {}
    return LangfuseSourceStatus(
        id=source.pk,
        name=str(source),
        settings=source.settings.model_dump(mode="json", exclude={"secret_key", "since"}),
        health=_health(source, project, backfilling=backfilled_to is not None),
        api=server.get("traces"),
        version=server.get("version") or None,
        url=source.origin or None,
        since=source.since,
        backfilled_to=backfilled_to,
        last_poll=source.polled_at,
        lag_seconds=source.stored_until and source.lag_seconds,
        n_traces=source.n_traces,
        n_scores=source.n_scores,
        n_waiting=RemoteTrace.objects.filter(source=source, due_at__isnull=False)[:MOST_WAITING].count(),
        last_error=source.last_error,
        last_error_at=source.last_error_at,
        score_names=source.score_names,
    )


def _health(source: LangfuseSource, project: Project, *, backfilling: bool) -> Health:
    if (
        source.settings.paused
        or project.archived_at
        or not IngestionSettings.of(project).trace_ingestion.enabled
    ):
        return "paused"
    if source.keys_refused:
        return "stopped"
    if source.failures:
        return "failing"
    if source.lag_seconds > source.settings.poll_interval + _LATE:
        return "behind"
    if source.polled_at is None:
        return "starting"
    return "backfilling" if backfilling else "live"


def statuses(project: Project) -> list[LangfuseSourceStatus]:
    return [
        status_of(source, project) for source in LangfuseSource.objects.defer("secret_key").order_by("pk")
    ]


def writeback_status(project: Project) -> WritebackStatus:
    settings, counts = writeback.settings_of(project), writeback.count_outbox()
    troubled = (
        OutgoingScore.objects.filter(state__in=["pending", "failed"]).exclude(error="").order_by("-due_at")
    )
    error = (
        troubled.values_list("error", flat=True).first() if counts["pending"] or counts["failed"] else None
    )
    return WritebackStatus(enabled=settings.enabled, settings=settings, last_error=error or "", **counts)
