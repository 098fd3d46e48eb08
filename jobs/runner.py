"""Jobs advance one short step per broker message, so a long one never starves the others.

PostgreSQL is the truth. A message only wakes a worker: a lost one is sent again by `wake_due_jobs`, and a
repeated one is dropped. A step that dies is run again from the state that the step before it left.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from celery import current_app
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import IntegrityError, InterfaceError, OperationalError, transaction
from django.db.models import F
from django.utils import timezone
from django_scopes import scopes_disabled
from kombu.exceptions import OperationalError as BrokerError

from jobs.models import UNFINISHED, Job, Status
from tenancy.errors import Conflict, Refused
from tenancy.models import Member, Project
from tenancy.scopes import project_scope
from tenancy.sql import fetch

logger = logging.getLogger(__name__)

# A repeated wake-up that no worker has taken by then is dropped, so that they do not pile up.
REMINDER_SECONDS = 10
MAX_FAILURES = 8
# Steps that wait on another server go to threads, of which a worker has many, and leave its few slots free.
CALLS_QUEUE = "calls"
ARCHIVED = "The project is archived. This goes on when it is restored."


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str = ""
    delay: float = 0.0
    after_failure: bool = False


def carry_on(message: str = "") -> Outcome:
    return Outcome(Status.RUNNING, message)


def wait(seconds: float, message: str = "") -> Outcome:
    """Run the next step later. The message tells people why the job has stalled."""
    return Outcome(Status.RUNNING, message, seconds)


def retry(seconds: float, problem: str) -> Outcome:
    """Wait out a failure that should pass. People see it, and can have the job try at once."""
    return Outcome(Status.RUNNING, problem, seconds, after_failure=True)


def pause(message: str) -> Outcome:
    """Stop until someone resumes the job."""
    return Outcome(Status.PAUSED, message)


def finish(message: str = "") -> Outcome:
    return Outcome(Status.DONE, message)


# Does a second or two of idempotent work, in the project's scope and outside any transaction. Changes that
# it makes to job.state, job.done and job.total are saved when it returns. Raising Refused fails the job.
Step = Callable[[Job], Outcome]


@dataclass(frozen=True)
class JobKind:
    title: str
    step: Step
    # It calls a model or another server, and so it also stops while its project is archived.
    calls_out: bool = False


kinds: dict[str, JobKind] = {}
periodic: dict[str, tuple[int, Callable[[], None]]] = {}


def register_job(kind: str, title: str, step: Step, *, calls_out: bool = False) -> None:
    kinds[kind] = JobKind(title, step, calls_out)


def every(seconds: int, function: Callable[[], None]) -> None:
    """Have a worker call `function` about this often, with scopes off. It should be quick, or start jobs."""
    periodic[f"{function.__module__}.{function.__qualname__}"] = (seconds, function)


def start_job(
    project: Project,
    kind: str,
    params: dict[str, Any] | None = None,
    *,
    key: str = "",
    total: int | None = None,
    actor: Member | None = None,
) -> Job:
    """Start a job once the transaction commits. With a `key`, an unfinished twin is returned instead."""
    while True:
        if key and (twin := Job.objects.filter(kind=kind, key=key, status__in=UNFINISHED).first()):
            return twin
        try:
            with transaction.atomic():
                job = Job.objects.create(
                    project=project, kind=kind, key=key, params=params or {}, total=total, started_by=actor
                )
        except IntegrityError:
            if not key:
                raise
        else:
            _wake(job.pk, kind, job.turn)
            return job


def cancel_job(job: Job) -> None:
    _move(job, UNFINISHED, status=Status.CANCELLED, message="", finished_at=timezone.now())


def resume_job(job: Job) -> None:
    """Continue a paused or failed job from where it stopped, or end its wait after a failure."""
    now = timezone.now()
    Job.objects.filter(pk=job.pk, retry_at__isnull=False, wake_at__gt=now).update(wake_at=now)
    stopped = (Status.PAUSED, Status.FAILED)
    try:
        with transaction.atomic():
            _move(job, stopped, status=Status.RUNNING, message="", failures=0, finished_at=None)
    except IntegrityError:
        raise Conflict("The same work has been started again since.") from None
    if job.status != Status.RUNNING:
        raise Conflict(f"This is {job.status}, so it cannot be resumed.")
    _wake(job.pk, job.kind, job.turn)


def follow_archiving(project: Project) -> None:
    """Pause the jobs that call out, or resume those that archiving paused."""
    jobs = Job.objects.filter(project=project, kind__in=[name for name in kinds if kinds[name].calls_out])
    if project.archived_at:
        for job in jobs.filter(status=Status.RUNNING):
            _move(job, (Status.RUNNING,), status=Status.PAUSED, message=ARCHIVED)
    else:
        for job in jobs.filter(status=Status.PAUSED, message=ARCHIVED):
            resume_job(job)


def _move(job: Job, statuses: tuple[Status, ...], **changes: Any) -> None:
    Job.objects.filter(pk=job.pk, status__in=statuses).update(
        turn=F("turn") + 1, wake_at=timezone.now(), retry_at=None, **changes
    )
    job.refresh_from_db()


def advance(job_id: int, turn: int) -> None:
    """Run the job's next step, unless this turn is over or another worker has it."""
    with exclusive(f"job {job_id}") as mine:
        if not mine:
            return
        with scopes_disabled():
            due = Job.objects.filter(pk=job_id, turn=turn, status=Status.RUNNING)
            job = due.select_related("project__organisation", "started_by").first()
        if job is None:
            return
        with project_scope(job.project):
            outcome = _run_step(job)
            going_on = _save(job, outcome)
    if going_on and outcome.delay < settings.JOB_TICK_SECONDS:
        _wake(job_id, job.kind, turn + 1, outcome.delay)


def _run_step(job: Job) -> Outcome:
    if job.project.archived_at and kinds[job.kind].calls_out:
        return pause(ARCHIVED)
    try:
        outcome = kinds[job.kind].step(job)
    except Refused as refusal:
        job.refresh_from_db(fields=["state", "done", "total"])
        return Outcome(Status.FAILED, str(refusal))
    except (OperationalError, InterfaceError):
        # An outage or a deadlock is not the job's failure. The turn is still due, so it is woken again.
        raise
    except Exception:
        logger.exception("A step of %s failed", job)
        job.refresh_from_db(fields=["state", "done", "total"])
        job.failures += 1
        if job.failures >= MAX_FAILURES:
            return Outcome(
                Status.FAILED, "An unexpected error kept recurring. The worker's log has the details."
            )
        return retry(2**job.failures, "An unexpected error occurred.")
    job.failures = 0
    return outcome


def _save(job: Job, outcome: Outcome) -> bool:
    now = timezone.now()
    row, wake_at = Job.objects.filter(pk=job.pk), now + timedelta(seconds=outcome.delay)
    progress = {"state": job.state, "done": job.done, "total": job.total}
    moved = row.filter(turn=job.turn).update(
        **progress,
        status=outcome.status,
        message=outcome.message,
        failures=job.failures,
        turn=job.turn + 1,
        wake_at=wake_at,
        retry_at=wake_at if outcome.after_failure else None,
        finished_at=None if outcome.status in UNFINISHED else now,
    )
    if not moved:  # cancelled meanwhile
        row.update(**progress)
    return bool(moved) and outcome.status == Status.RUNNING


def wake_due_jobs() -> None:
    """Wake the jobs whose wait is over, and those whose message or worker was lost."""
    now = timezone.now()
    running = Job.objects.filter(status=Status.RUNNING, wake_at__lte=now)
    for job_id, kind, turn in running.values_list("pk", "kind", "turn"):
        _wake(job_id, kind, turn, expires=REMINDER_SECONDS)


def _wake(job_id: int, kind: str, turn: int, delay: float = 0, expires: float | None = None) -> None:
    queue = CALLS_QUEUE if kind in kinds and kinds[kind].calls_out else None

    def send() -> None:
        try:
            current_app.send_task(
                "jobs.advance",
                [job_id, turn],
                queue=queue,
                countdown=delay or None,
                expires=expires,
                retry=False,
            )
        except BrokerError as error:
            logger.warning("The broker is unavailable; job %s will be woken later: %s", job_id, error)

    transaction.on_commit(send)


@contextmanager
def exclusive(name: str) -> Iterator[bool]:
    """Whether this process got the named lock. PostgreSQL frees it if the process dies."""
    [(mine,)] = fetch("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", [name])
    try:
        yield mine
    finally:
        if mine:
            with suppress(DatabaseError):  # a lost connection has freed it already
                fetch("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [name])
