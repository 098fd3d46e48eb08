from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from annotation import rescoring
from annotation.items import NewItem, store_items
from annotation.queue import next_assignment
from jobs.models import Job
from judging.models import Spend
from tests.fakes.langfuse import FakeLangfuse

TOKEN = {"Authorization": "Bearer the-metrics-token"}


def test_health_names_the_parts_that_do_not_answer(db, client):
    reply = client.get("/healthz")
    assert reply.status_code == 503
    assert reply.json() == {"database": True, "redis": True, "worker": False, "beat": False}
    assert client.get("/healthz/web").status_code == 200


def test_metrics_need_their_token(client, settings, person):
    assert client.get("/metrics").status_code == 404
    settings.METRICS_TOKEN = "the-metrics-token"
    assert client.get("/metrics").status_code == 401
    assert person().api.get("/metrics").status_code == 401


def test_metrics_give_queue_depth_poll_lag_and_judge_errors(
    client, settings, project, configure, person, valkey
):
    settings.METRICS_TOKEN = "the-metrics-token"
    an_hour_ago = timezone.now() - timedelta(hours=1)
    with FakeLangfuse() as langfuse:
        configure(trace_ingestion={"sources": [langfuse.source()]})
    project.langfusesource_set.update(stored_until=an_hour_ago, failures=2)
    store_items(project, [NewItem(f"trace-{n}", {"text": "Hello"}) for n in range(3)])
    next_assignment(person("annotator").access)
    Spend.objects.create(project=project, model="judge", calls=9, failed_calls=4)
    Job.objects.create(project=project, kind=rescoring.KIND, wake_at=an_hour_ago)
    valkey.lpush("celery", "a step")

    families = text_string_to_metric_families(client.get("/metrics", headers=TOKEN).text)
    samples = {sample.name: sample for family in families for sample in family.samples}
    assert samples["assay_judge_errors_total"].labels == {"org": "acme", "project": "agent", "model": "judge"}
    assert {name: sample.value for name, sample in samples.items()} == {
        "assay_part_up": 0,
        "assay_broker_messages": 1,
        "assay_jobs": 1,
        "assay_job_lag_seconds": pytest.approx(3600, abs=600),
        "assay_review_queue_items": 2,
        "assay_poll_lag_seconds": pytest.approx(3600, abs=600),
        "assay_poll_failures": 2,
        "assay_judge_calls_total": 9,
        "assay_judge_errors_total": 4,
    }
