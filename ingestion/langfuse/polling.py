"""One poll of a source, as a job. Each turn does the most urgent small piece of work that the tables hold."""

import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.utils import timezone

from ingestion.langfuse import writeback
from ingestion.langfuse.client import (
    KeysRefused,
    Langfuse,
    LangfuseError,
    RateLimited,
    RouteMissing,
    TooHeavy,
    connect,
)
from ingestion.langfuse.fetching import FULL_BATCH, due_traces, fetch_traces
from ingestion.langfuse.models import LangfuseSource, OutgoingScore, RemoteScore, RemoteTrace, Scan
from ingestion.langfuse.scanning import plan_poll, scan_page
from ingestion.langfuse.scores import remap_some
from ingestion.langfuse.sending import due_scores, send_scores
from ingestion.langfuse.server import LangfuseServer, probe
from ingestion.langfuse.sources import POLL, start_poll
from ingestion.settings import IngestionSettings
from jobs.models import UNFINISHED, Job
from jobs.runner import Outcome, carry_on, finish, wait
from tenancy.activity import log_activity
from tenancy.errors import Refused
from tenancy.scopes import project_scope

Task = Callable[[], None]

STEP_SECONDS = 1.0
_LONGEST_BACKOFF = 300
# A longer wait ends the job. Another is started when it is over.
_LONGEST_WAIT = 10


def start_due_polls() -> None:
    due = LangfuseSource.objects.filter(wake_at__lte=timezone.now(), project__archived_at=None)
    for source in due.select_related("project").defer("secret_key"):
        with project_scope(source.project):
            Job.objects.filter(kind=POLL, key=str(source.pk)).exclude(status__in=UNFINISHED).delete()
            start_poll(source)


def poll_step(job: Job) -> Outcome:
    source = LangfuseSource.objects.filter(pk=job.params["source"]).first()
    if source is None:
        return finish()
    source.project = job.project
    if source.remap_after is not None:
        remap_some(source)
        return carry_on("Applying the mapping of scores")
    if source.settings.paused or source.keys_refused:
        return _sleep(source, None)
    now = timezone.now()
    if not IngestionSettings.of(job.project).trace_ingestion.enabled:
        return _sleep(source, source.settings.poll_interval)
    if (seconds := (source.not_before - now).total_seconds()) > 0:
        return wait(seconds, "Waiting for Langfuse") if seconds < _LONGEST_WAIT else _sleep(source, seconds)
    with connect(job.project.organisation, source.settings, source.secret_key) as api:
        poll = _Poll(source, api, job.state.get("batch_size", FULL_BATCH))
        more, pause = poll.work()
    job.state["batch_size"] = poll.batch_size
    if pause := max(pause, api.requests * source.settings.seconds_per_request):
        source.change(not_before=timezone.now() + timedelta(seconds=pause))
    return carry_on() if more else _sleep(source, poll.seconds_to_next_poll)


def _sleep(source: LangfuseSource, seconds: float | None) -> Outcome:
    wake_at = None if seconds is None else timezone.now() + timedelta(seconds=seconds)
    # If a manager has woken the source meanwhile, it stays awake.
    LangfuseSource.objects.filter(pk=source.pk, wake_at=source.wake_at).update(wake_at=wake_at)
    return finish()


class _Poll:
    def __init__(self, source: LangfuseSource, api: Langfuse, batch_size: int) -> None:
        self.source, self.api, self.batch_size = source, api, batch_size

    @property
    def seconds_to_next_poll(self) -> float:
        source = self.source
        if source.poll_requested or source.polled_at is None:
            return 0.0
        return source.settings.poll_interval - (timezone.now() - source.polled_at).total_seconds()

    def work(self) -> tuple[bool, float]:
        """Whether there is more to do, and for how long Langfuse must be left alone."""
        source, deadline = self.source, time.monotonic() + STEP_SECONDS
        try:
            source.project.check_open()
            while task := self._next_task():
                requests = self.api.requests
                task()
                called = self.api.requests > requests
                if called and source.failures:
                    source.change(failures=0)
                if time.monotonic() > deadline or (called and source.settings.seconds_per_request):
                    return True, 0.0
        except RateLimited as limit:
            source.change(last_error=limit.message, last_error_at=timezone.now())
            return True, limit.seconds
        except Refused as refusal:
            # What a transaction changed in memory, such as a count, was rolled back.
            source.refresh_from_db(fields=["n_traces", "n_scores", "score_names"])
            return True, self._failed(refusal)
        return False, 0.0

    def _failed(self, refusal: Refused) -> float:
        source = self.source
        source.change(last_error=refusal.message, last_error_at=timezone.now(), failures=source.failures + 1)
        if isinstance(refusal, RouteMissing):
            source.change(server=None)
        if isinstance(refusal, KeysRefused):
            # Unless they have just been replaced, which wakes the source.
            if LangfuseSource.objects.filter(pk=source.pk, wake_at=source.wake_at).update(keys_refused=True):
                log_activity(source.project, None, "langfuse.stopped", f"Stopped polling {source}: {refusal}")
            return 0.0
        return min(2.0 ** min(source.failures - 2, 10), _LONGEST_BACKOFF)

    def _next_task(self) -> Task | None:
        source, api = self.source, self.api
        server = LangfuseServer.model_validate(source.server) if source.server else None
        if server is None or not server.answers_to(source.settings):
            return self._probe
        scan = Scan.objects.filter(source=source).order_by("purpose", "-until", "-stream").first()
        if scan and scan.purpose == Scan.Purpose.LIVE:
            return partial(scan_page, source, server, api, scan)
        # Where requests are rationed, the old API's one for each trace must not come in bursts.
        rationed = server.traces == "v3" and source.settings.seconds_per_request
        if batch := due_traces(source, min(self.batch_size, 4) if rationed else self.batch_size):
            return partial(self._fetch, server, batch)
        if source.stored_until != source.planned_until:
            source.change(stored_until=source.planned_until, polled_at=timezone.now())
        patient = self._writing(server) or (partial(scan_page, source, server, api, scan) if scan else None)
        return partial(self._plan, server, patient) if self.seconds_to_next_poll <= 0 else patient

    def _writing(self, server: LangfuseServer) -> Task | None:
        if not writeback.settings_of(self.source.project).enabled:
            return None
        if rows := due_scores(self.source):
            return partial(send_scores, server, self.api, rows)
        changed = writeback.has_changes(self.source)
        return partial(writeback.fill_outbox, self.source, server.project_id) if changed else None

    def _plan(self, server: LangfuseServer, patient: Task | None) -> None:
        plan_poll(self.source, server)
        # Write-back and history get a turn between two polls, however short the interval.
        if patient:
            patient()

    def _fetch(self, server: LangfuseServer, batch: list[RemoteTrace]) -> None:
        requests = self.api.requests
        try:
            fetch_traces(self.source, server, self.api, batch)
        except LangfuseError as error:
            refused_at_once = isinstance(error, RateLimited) and self.api.requests == requests + 1
            if not refused_at_once:
                self.batch_size = max(len(batch) // 2, 1)
            if not (isinstance(error, TooHeavy) and len(batch) > 1):
                raise
        else:
            self.batch_size = min(self.batch_size + 2, FULL_BATCH)

    def _probe(self) -> None:
        source = self.source
        server = probe(self.api, source.settings)
        with transaction.atomic():
            # A cursor means nothing to the other API.
            Scan.objects.filter(source=source).update(cursor="")
            if server.traces == "v3":
                Scan.objects.filter(source=source, ended_after__isnull=False).delete()
            if source.origin not in ("", server.origin):
                for model in (Scan, RemoteTrace, RemoteScore):
                    model.objects.filter(source=source).delete()
                OutgoingScore.objects.filter(source=source).update(source=None)
                source.change(planned_until=None, stored_until=None, polled_at=None, n_traces=0, n_scores=0)
            source.change(server=server.model_dump(), origin=server.origin)
