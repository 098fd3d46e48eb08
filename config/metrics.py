"""Prometheus metrics. They are read from the servers at each scrape, so every web process gives the same."""

from collections.abc import Iterator
from secrets import compare_digest

from django.conf import settings
from django.db.models import Count, F, Min
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django_scopes import scopes_disabled
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from annotation.models import Item
from config import health
from ingestion.langfuse.models import LangfuseSource
from jobs.models import Job, Status
from jobs.runner import CALLS_QUEUE
from judging.models import Spend
from tenancy.access import key_in
from tenancy.errors import NotFound, NotLoggedIn
from tenancy.models import Project
from tenancy.ratelimit import redis_client
from tenancy.responses import error_json

TENANT = ["org", "project"]


def serve(request: HttpRequest) -> HttpResponse:
    # They name every organisation and project.
    if not settings.METRICS_TOKEN:
        return error_json(NotFound("Set ASSAY_METRICS_TOKEN to turn metrics on."))
    if not compare_digest(key_in(request).encode(), settings.METRICS_TOKEN.encode()):
        return error_json(NotLoggedIn("Send ASSAY_METRICS_TOKEN as a Bearer token."))
    with scopes_disabled():
        return HttpResponse(generate_latest(Installation()), content_type=CONTENT_TYPE_LATEST)


class Installation(Collector):
    def collect(self) -> Iterator[Metric]:
        parts = health.all_parts()
        up = GaugeMetricFamily("assay_part_up", "Whether a part answers.", labels=["part"])
        for part, answers in parts.items():
            up.add_metric([part], answers)
        yield up
        if parts["redis"]:
            waiting = sum(redis_client().llen(queue) for queue in ("celery", CALLS_QUEUE))
            yield GaugeMetricFamily("assay_broker_messages", "Steps that wait for a worker.", waiting)
        if parts["database"]:
            projects = Project.objects.values_list("pk", "organisation__slug", "slug")
            names = {pk: [org, slug] for pk, org, slug in projects}
            yield from _jobs()
            yield _review_queues(names)
            yield from _polling(names)
            yield from _judges(names)


def _jobs() -> Iterator[Metric]:
    jobs = GaugeMetricFamily("assay_jobs", "Running, paused and failed jobs.", labels=["kind", "status"])
    open_jobs = Job.objects.filter(status__in=[Status.RUNNING, Status.PAUSED, Status.FAILED])
    for kind, status, count in open_jobs.values_list("kind", "status").annotate(Count("pk")):
        jobs.add_metric([kind, status], count)
    yield jobs
    due = Job.objects.filter(status=Status.RUNNING).aggregate(at=Min("wake_at"))["at"]
    lag = max(0, (timezone.now() - due).total_seconds()) if due else 0
    yield GaugeMetricFamily("assay_job_lag_seconds", "How long the oldest due step has been due.", lag)


def _review_queues(names: dict[int, list[str]]) -> Metric:
    queues = GaugeMetricFamily("assay_review_queue_items", "Items that wait for a person.", labels=TENANT)
    waiting = Item.objects.filter(wanted__gt=F("labelled") + F("held"), settled=False)
    counts = dict(waiting.values_list("project").annotate(n=Count("*")))
    for pk, tenant in names.items():
        queues.add_metric(tenant, counts.get(pk, 0))
    return queues


def _polling(names: dict[int, list[str]]) -> Iterator[Metric]:
    labels = [*TENANT, "source"]
    lag = GaugeMetricFamily("assay_poll_lag_seconds", "How far a Langfuse source is behind.", labels=labels)
    failures = GaugeMetricFamily("assay_poll_failures", "Polls that have failed in a row.", labels=labels)
    for source in LangfuseSource.objects.filter(project__in=names, project__archived_at=None).defer(
        "secret_key"
    ):
        if not source.settings.paused:
            lag.add_metric([*names[source.project_id], str(source.pk)], source.lag_seconds)
            failures.add_metric([*names[source.project_id], str(source.pk)], source.failures)
    yield from (lag, failures)


def _judges(names: dict[int, list[str]]) -> Iterator[Metric]:
    labels = [*TENANT, "model"]
    calls = CounterMetricFamily("assay_judge_calls", "Calls that a model has answered.", labels=labels)
    errors = CounterMetricFamily("assay_judge_errors", "Calls that failed, retries included.", labels=labels)
    for spend in Spend.objects.filter(project__in=names):
        calls.add_metric([*names[spend.project_id], spend.model], spend.calls)
        errors.add_metric([*names[spend.project_id], spend.model], spend.failed_calls)
    yield from (calls, errors)
