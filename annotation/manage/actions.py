"""What a manager does to chosen items."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.extensions import Change
from annotation.items import (
    announce,
    current_placer,
    delete_items,
    lock_items,
    placed_row,
    read_locked,
    write_placements,
)
from annotation.labels import adjudicate
from annotation.models import CHANGED, WAITING, Item, Label
from annotation.resends import count_earlier_labels
from annotation.review.models import Flag
from annotation.settings import TaskSettings
from jobs.models import Job
from jobs.runner import Outcome, carry_on, finish, start_job
from tenancy.access import Access
from tenancy.activity import log_activity
from tenancy.errors import TooLarge
from tenancy.models import Project
from tenancy.scopes import project_scope

DELETION = "delete-items"
RETENTION = "retention"
MAX_REVIEW_NEXT = 5000
MAX_LABELS_KEPT = 5000
MAX_DELETED = 100_000
DELETED_AT_ONCE = 500


def _at_most(items: QuerySet[Item], limit: int) -> list[int]:
    chosen = list(items.order_by().values_list("pk", flat=True)[: limit + 1])
    if len(chosen) > limit:
        raise TooLarge(f"That is more than {limit:,} items. Narrow the filters, and do it in parts.")
    return sorted(chosen)


@transaction.atomic
def set_review_next(access: Access, items: QuerySet[Item], first: bool = True) -> int:
    """Put waiting items at the front of the queue, or back in their places. Returns how many."""
    placer = current_placer(access.project)
    chosen = lock_items(access.project, _at_most(items.filter(WAITING), MAX_REVIEW_NEXT))
    Item.objects.filter(pk__in=chosen).update(review_next=first)
    write_placements(
        [placed_row(placer, pk, name, data, signals) for pk, name, signals, data in read_locked(chosen)]
    )
    return len(chosen)


@transaction.atomic
def keep_labels(access: Access, items: QuerySet[Item]) -> int:
    """Count changed items' labels again, where the change makes no difference to them. Returns how many."""
    project = access.project
    project.check_open()
    current_placer(project)  # Its lock comes before those of items, and signals may change.
    if chosen := lock_items(project, _at_most(items.filter(CHANGED), MAX_LABELS_KEPT)):
        count_earlier_labels(project, chosen)
        announce(project, Change.DISPLAY, chosen)
        log_activity(
            project, access.member, "gold.changed", f"Kept the labels of {len(chosen):,} changed items"
        )
    return len(chosen)


def delete_chosen(access: Access, items: QuerySet[Item]) -> tuple[int, Job | None]:
    """Delete a few items at once, and many in the background. Returns how many, and that job."""
    project, chosen = access.project, _at_most(items, MAX_DELETED)
    if chosen:
        log_activity(project, access.member, "items.deleted", f"Deleted {len(chosen):,} items")
    if len(chosen) <= DELETED_AT_ONCE:
        return delete_items(project, chosen), None
    return len(chosen), start_job(
        project, DELETION, {"items": chosen}, total=len(chosen), actor=access.member
    )


def deletion_step(job: Job) -> Outcome:
    chunk = job.params["items"][job.done : job.done + DELETED_AT_ONCE]
    delete_items(job.project, chunk)
    job.done += len(chunk)
    return carry_on() if chunk else finish()


def _past_retention(project: Project) -> QuerySet[Item]:
    return older_than(TaskSettings.of(project).retention_days)


def older_than(days: int | None) -> QuerySet[Item]:
    if days is None:
        return Item.objects.none()
    return Item.objects.filter(arrived_at__lt=timezone.now() - timedelta(days=days))


def enforce_retention() -> None:
    for project in Project.objects.select_related("organisation"):
        with project_scope(project):
            if _past_retention(project).exists():
                start_job(project, RETENTION, key="old items")


def retention_step(job: Job) -> Outcome:
    chunk = list(_past_retention(job.project).order_by("pk").values_list("pk", flat=True)[:DELETED_AT_ONCE])
    job.done += delete_items(job.project, chunk)
    if chunk:
        return carry_on()
    log_activity(job.project, None, "items.deleted", f"Deleted {job.done:,} items past the retention period")
    return finish()


@transaction.atomic
def decide(
    access: Access, item: Item, answers: Mapping[str, Any], note: str = "", *, read: int | None = None
) -> Label:
    """Adjudicate, which also answers the item's flags."""
    label = adjudicate(access, item, answers, note, read=read)
    dismiss_flags(item)
    return label


def dismiss_flags(item: Item) -> int:
    return Flag.objects.filter(item=item, resolved_at=None).update(resolved_at=timezone.now())
