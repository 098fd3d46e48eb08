from datetime import datetime

from django.db import models
from django.utils import timezone

from tenancy.models import Member, ProjectOwned


class Status(models.TextChoices):
    RUNNING = "running"
    PAUSED = "paused"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (Status.RUNNING, Status.PAUSED)


class Job(ProjectOwned):
    kind = models.CharField(max_length=50)
    # At most one unfinished job of a kind has a given key, unless the key is empty.
    key = models.CharField(max_length=200, blank=True)
    params = models.JSONField(default=dict)
    # What a step leaves for the next: a cursor, counts, a result.
    state = models.JSONField(default=dict)
    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING)
    message = models.TextField(blank=True)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(null=True)
    started_by = models.ForeignKey(Member, models.SET_NULL, null=True)
    # Counts steps and changes of status. A broker message for an earlier turn is stale and is dropped.
    turn = models.BigIntegerField(default=0)
    wake_at = models.DateTimeField(default=timezone.now)
    # Set while it waits out a failure that should pass. Try now moves `wake_at` ahead of it.
    retry_at = models.DateTimeField(null=True)
    failures = models.PositiveSmallIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["wake_at"], condition=models.Q(status="running"), name="job_due")]
        constraints = [
            models.UniqueConstraint(
                fields=["project", "kind", "key"],
                condition=models.Q(status__in=["running", "paused"]) & ~models.Q(key=""),
                name="one_unfinished_job_per_key",
            )
        ]

    def __str__(self) -> str:
        return f"{self.kind} #{self.pk}"

    @property
    def is_finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def next_try_at(self) -> datetime | None:
        return self.wake_at if self.retry_at else None

    @property
    def seconds_to_next_try(self) -> int:
        return max(0, round((self.wake_at - timezone.now()).total_seconds()))

    @property
    def is_hurried(self) -> bool:
        return self.retry_at is not None and self.wake_at < self.retry_at

    @property
    def percent(self) -> int | None:
        return min(100, 100 * self.done // self.total) if self.total else None

    @property
    def title(self) -> str:
        from jobs.runner import kinds

        return kinds[self.kind].title
