"""Following a job from outside."""

import time
from datetime import datetime

from pydantic import BaseModel, Field

from jobs.models import Job, Status

PATIENCE_SECONDS = 20
_CHANGING = ["status", "message", "state", "done", "total", "turn", "wake_at", "retry_at", "finished_at"]


class JobProgress(BaseModel):
    id: int
    kind: str
    title: str
    status: Status
    message: str
    next_try_at: datetime | None = Field(description="Set while it waits out the failure in `message`.")
    done: int
    total: int | None
    created_at: datetime
    finished_at: datetime | None
    progress_url: str


def progress_of(job: Job) -> JobProgress:
    return JobProgress(
        id=job.pk,
        kind=job.kind,
        title=job.title,
        status=Status(job.status),
        message=job.message,
        next_try_at=job.next_try_at,
        done=job.done,
        total=job.total,
        created_at=job.created_at,
        finished_at=job.finished_at,
        progress_url=job.project.url("api-job", job.pk),
    )


def await_job(job: Job, seconds: float = PATIENCE_SECONDS) -> bool:
    """Refresh `job` until it stops running or the time is up. True when it has stopped."""
    started = time.monotonic()
    while job.status == Status.RUNNING and (waited := time.monotonic() - started) < seconds:
        # Ever less often, so that requests which wait long take little from the others.
        time.sleep(min(0.03 + waited / 20, 0.5))
        job.refresh_from_db(fields=_CHANGING)
    return job.status != Status.RUNNING
