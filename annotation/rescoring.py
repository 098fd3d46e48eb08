"""Placing every item again after the settings changed."""

from django.db import transaction

from annotation.items import (
    current_placer,
    lock_items,
    placed_row,
    read_locked,
    wait_for_placers,
    write_placements,
)
from annotation.models import Item
from jobs.models import UNFINISHED, Job
from jobs.runner import Outcome, cancel_job, carry_on, finish, start_job
from tenancy.models import Project
from tenancy.sql import columns, fetch_models

KIND = "rescore"
CHUNK = 2000
CHUNKS_PER_STEP = 5
# Payloads are read a part at a time, since any of them may be megabytes long.
PAYLOADS_AT_ONCE = 250
_UNDER_WAY = f"""
    SELECT {columns(Job, "j")} FROM jobs_job j
    WHERE project_id = %s AND kind = '{KIND}' AND status = ANY(%s) ORDER BY id DESC
"""


def rescore(project: Project) -> Job | None:
    """Re-score the first items at once, which is all of a small project, and the rest in the background."""
    for earlier in Job.objects.filter(kind=KIND, status__in=UNFINISHED):
        cancel_job(earlier)
    return start_job(project, KIND) if _rescore_after(project, 0) else None


def rescoring_job(project: Project) -> Job | None:
    """The job that is under way, if it has more to do than what was done at once."""
    found = fetch_models(_UNDER_WAY, [project.pk, list(UNFINISHED)], Job, prepared=True)
    return found[0][0] if found and Item.objects.all()[CHUNK:].exists() else None


def step(job: Job) -> Outcome:
    if job.total is None:
        wait_for_placers(job.project)  # They may have the earlier settings.
        job.total = Item.objects.count()
    for _ in range(CHUNKS_PER_STEP):
        items = _rescore_after(job.project, job.state.get("after", 0))
        if not items:
            return finish()
        job.state["after"] = items[-1]
        job.done += len(items)
    return carry_on()


@transaction.atomic
def _rescore_after(project: Project, after: int) -> list[int]:
    placer = current_placer(project)
    items = list(Item.objects.filter(pk__gt=after).order_by("pk").values_list("pk", flat=True)[:CHUNK])
    locked = lock_items(project, items)
    write_placements(
        [
            placed_row(placer, item, name, data, signals)
            for start in range(0, len(locked), PAYLOADS_AT_ONCE)
            for item, name, signals, data in read_locked(locked[start : start + PAYLOADS_AT_ONCE])
        ]
    )
    return items
