"""Sharing an endpoint's concurrency, the organisation's, and a project's budget among jobs on any worker.

A job takes a permit for one step. One that gets no slots leaves its permit as a claim to a share, so that
the jobs which hold the slots take fewer at their next step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from jobs.models import Job
from judging.engine.budget import Allowance, Usage, record, remaining
from judging.models import Connection, Permit, Throttle
from tenancy.sql import fetch

# Renewed while the step runs, so this is how long a killed worker's slots stay taken.
LIFETIME = timedelta(seconds=10)
# Each takes one of a worker's threads while it waits, and the rest are for other organisations.
JOBS_AT_ONCE = 6
# A throttle that no 429 has renewed for this long is forgotten.
_THROTTLE_MEMORY = timedelta(minutes=10)


@dataclass(frozen=True)
class Grant:
    slots: int
    allowance: Allowance
    # The items asked for, less those that another job is judging with the same version.
    items: list[int]
    # Seconds until an endpoint that answered 429 may be called again.
    held_back: float = 0.0


def _share(limit: float, others: Sequence[float], least: float = 0) -> float:
    """An equal share of the limit, or `least` if that is more, out of what the others have left."""
    return max(0, min(limit - sum(others), max(limit / (len(others) + 1), least)))


@transaction.atomic
def take(
    job: Job,
    connection: Connection,
    *,
    version: int | None = None,
    items: Sequence[int] = (),
    needs: float = 0,
) -> Grant:
    """Without items it is for one call. `needs` is the cost of a call that the last share did not cover."""
    project, now = job.project, timezone.now()
    fetch("SELECT pg_advisory_xact_lock(hashtextextended('permits', %s))", [project.organisation_id])
    throttle = Throttle.objects.filter(
        base_url=connection.base_url, resume_at__gt=now - _THROTTLE_MEMORY
    ).first()
    # A permit of its own that still has slots is that of a step which was killed.
    _close(Permit.objects.filter(Q(expires_at__lt=now) | Q(job_id=job.pk, slots__gt=0)))
    if throttle and throttle.resume_at > now and not job.is_hurried:
        release(job)
        return Grant(0, Allowance(), [], (throttle.resume_at - now).total_seconds())
    in_line = list(Permit.objects.order_by("pk"))
    others = [each for each in in_line if each.job_id != job.pk]
    place = next((place for place, each in enumerate(in_line) if each.job_id == job.pk), len(in_line))
    ahead = sum(bool(other.slots) or number < place for number, other in enumerate(others))

    busy = {item for other in others if other.version_id == version for item in other.items}
    free = [item for item in items if item not in busy]
    limit = min(connection.concurrency, throttle.concurrency) if throttle else connection.concurrency
    on_endpoint = _share(limit, [other.slots for other in others if other.base_url == connection.base_url])
    in_organisation = _share(project.organisation.max_judge_concurrency, [other.slots for other in others])
    slots = math.ceil(min(len(free) if items else 1, on_endpoint, in_organisation))
    slots = slots if ahead < JOBS_AT_ONCE else 0

    # Read after the others' permits: what one has spent meanwhile is then counted twice, never missed.
    left, in_project = remaining(project), [other for other in others if other.project_id == project.pk]
    allowance = Allowance(
        _share(left.cost_usd, [other.cost_usd for other in in_project], needs),
        _share(left.calls, [other.calls for other in in_project], 1),
    )
    Permit.objects.update_or_create(
        organisation_id=project.organisation_id,
        job_id=job.pk,
        defaults={
            "project_id": project.pk,
            "version_id": version,
            "base_url": connection.base_url,
            "model": connection.model,
            "slots": slots,
            "cost_usd": allowance.cost_usd if slots and math.isfinite(allowance.cost_usd) else 0,
            "calls": int(allowance.calls) if slots and math.isfinite(allowance.calls) else 0,
            "items": free if slots else [],
            "expires_at": now + LIFETIME,
        },
    )
    return Grant(slots, allowance, free)


def renew(job: Job, staked_calls: int, staked_usd: float) -> bool:
    """False if the permit has lapsed."""
    held = Permit.objects.filter(job_id=job.pk)
    expires_at = timezone.now() + LIFETIME
    return bool(held.update(expires_at=expires_at, staked_calls=staked_calls, staked_usd=staked_usd))


def release(job: Job) -> None:
    _close(Permit.objects.filter(job_id=job.pk))


def close_lapsed() -> None:
    _close(Permit.objects.filter(expires_at__lt=timezone.now()))


@transaction.atomic(savepoint=False)
def _close(permits: QuerySet[Permit]) -> None:
    """What is still staked was never recorded, and is charged as lost."""
    for permit in permits.select_for_update().order_by("pk"):
        if permit.staked_calls:
            lost = Usage(lost_calls=permit.staked_calls, lost_cost_usd=permit.staked_usd)
            record(permit.project_id, permit.model, lost)
        permit.delete()


def hold_back(job: Job, connection: Connection, slots: int, seconds: float) -> None:
    """After a 429: no calls for a while, and then half as many at once."""
    Throttle.objects.update_or_create(
        organisation_id=job.project.organisation_id,
        base_url=connection.base_url,
        defaults={
            "resume_at": timezone.now() + timedelta(seconds=seconds),
            "concurrency": max(1, slots // 2),
        },
    )


def speed_up(connection: Connection) -> None:
    """After a step without a 429."""
    throttled = Throttle.objects.filter(base_url=connection.base_url, resume_at__lte=timezone.now())
    throttled.filter(concurrency__lt=connection.concurrency).update(concurrency=F("concurrency") * 3 / 2 + 1)
