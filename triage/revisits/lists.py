from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation.models import Item
from jobs.models import Job, Status
from jobs.runner import start_job
from tenancy.models import Project
from tenancy.scopes import project_scope
from tenancy.sql import fetch
from triage.revisits.models import Revisit

ONLY_WAKE = [0]
KEY = "revisits"
# A job that failed or was cancelled is not started again at once.
REST_AFTER_FAILURE = timedelta(minutes=10)


def revisit(project: Project, kind: str, items: Iterable[int] | QuerySet[Item], *, topic: int = 0) -> None:
    """Add items to a job's list. The job starts within seconds; `wake` starts it now."""
    if isinstance(items, QuerySet):
        chosen, params = items.values("pk").query.sql_with_params()
    else:
        chosen, params = "SELECT unnest(%s::bigint[])", (list(items),)
    fetch(
        f"INSERT INTO triage_revisit (project_id, kind, topic, item_id) "
        f"SELECT %s, %s, %s, * FROM ({chosen}) chosen",
        [project.pk, kind, topic, *params],
    )


def wake(project: Project, kind: str) -> Job:
    Job.objects.filter(kind=kind, key=KEY, status=Status.DONE, finished_at__lt=_a_while_ago()).delete()
    return start_job(project, kind, key=KEY)


def next_batch(kind: str, size: int, *, topic: int = 0) -> tuple[list[int], list[int]]:
    """The oldest entries, to be passed to `cross_off` when the work is done, and their items."""
    rows = list(
        Revisit.objects.filter(kind=kind, topic=topic).order_by("pk").values_list("pk", "item_id")[:size]
    )
    return [entry for entry, _ in rows], sorted({item for _, item in rows})


def cross_off(entries: list[int]) -> None:
    fetch("DELETE FROM triage_revisit WHERE id = ANY(%s::bigint[])", [entries])


def wake_listed_jobs() -> None:
    """Start the job of every list that has entries."""
    listed = Project.objects.filter(Exists(Revisit.objects.filter(project=OuterRef("pk"))), archived_at=None)
    for project in listed.select_related("organisation"):
        with project_scope(project):
            stopped = Job.objects.filter(
                key=KEY, status__in=(Status.FAILED, Status.CANCELLED), finished_at__gt=_a_while_ago()
            )
            waiting = Revisit.objects.exclude(kind__in=stopped.values("kind"))
            for kind in waiting.values_list("kind", flat=True).distinct():
                wake(project, kind)


def _a_while_ago() -> datetime:
    return timezone.now() - REST_AFTER_FAILURE
