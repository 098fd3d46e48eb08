"""The step that any job runs to have versions judge items."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from annotation.models import Item
from annotation.settings import TaskSettings
from jobs.models import Job
from jobs.runner import Outcome, carry_on, pause
from judging.connections import connection_to
from judging.engine import permits, setbacks
from judging.engine.batch import Batch, Keep, load_tasks
from judging.engine.blame import give_up_hopeless, is_stuck
from judging.engine.budget import price_problem
from judging.engine.calls import Caller
from judging.engine.prices import Price
from judging.engine.progress import Progress, Tally
from judging.engine.sampling import Sampler
from judging.engine.stake import Stake
from judging.models import PromptVersion
from judging.predictions import Judged, store_predictions
from judging.settings import JudgeSettings
from judging.versions import is_outdated, model_of
from tenancy.errors import Refused

__all__ = ["Judged", "Work", "judge_step"]

# A step starts calls for this long. Slow models get longer, as a step ends by waiting for its last call.
SHORTEST_STEP_SECONDS = 3.3
LONGEST_STEP_SECONDS = 10.0
SMALLEST_BATCH = 64
LARGEST_BATCH = 2000


@dataclass(frozen=True)
class Work:
    versions: Sequence[PromptVersion]
    items: QuerySet[Item]
    k: int = 1
    # Called in the transaction that saves the samples, for cached items too.
    keep: Keep = store_predictions
    # Pause, instead of going on without them, when some items keep failing.
    must_complete: bool = False
    # Draw no more samples once they cannot change the vote.
    stop_early: bool = False
    # Keep trying even when the provider turns every call down, since later items may fare better.
    patient: bool = False


def judge_step(job: Job, work: Work) -> Outcome | None:
    """Do a few seconds of the work. None when all of it is done; the job may then go on to other work."""
    progress = Progress.of(job)
    while progress.index < len(work.versions):
        version = work.versions[progress.index]
        version.project = job.project
        if outcome := _advance(job, work, version, progress) or _conclude(job, work, progress):
            progress.store(job)
            return outcome
        progress = Progress(index=progress.index + 1)
    job.state.pop(Progress.key, None)
    return None


def _advance(job: Job, work: Work, version: PromptVersion, progress: Progress) -> Outcome | None:
    """None when the version has no item left to judge."""
    project, model = job.project, model_of(version)
    connection = connection_to(project, model)
    seconds = min(LONGEST_STEP_SECONDS, max(SHORTEST_STEP_SECONDS, 2 * progress.latency))
    expected = 1.25 * progress.pace * seconds or 20 * connection.concurrency
    items = _next_items(work, progress, int(min(LARGEST_BATCH, max(SMALLEST_BATCH, expected))))
    if not items:
        return None
    if is_outdated(version, project):
        raise Refused("The scheme, the display or an example has changed since this began. Start again.")
    price = Price.of(model, JudgeSettings.of(project).ai_budget.prices)
    if problem := price_problem(project, price):
        return pause(problem)

    grant = permits.take(job, connection, version=version.pk, items=items, needs=progress.needs)
    if not grant.slots:
        return setbacks.without_slots(grant)
    try:
        task, started = TaskSettings.of(project), time.monotonic()
        tasks, deleted = load_tasks(version, grant.items, grant.slots)
        progress.remove(job, deleted)
        caller = Caller(model, connection, price, Stake(grant.allowance, job))
        scheme = task.scheme(version.scheme)
        sampler = Sampler(version, scheme, task, caller, work.k, work.stop_early, tasks, grant.slots)
        sampler.retrying = any(str(item) in progress.strikes for item in grant.items)
        sampler.probing = bool(progress.barren) and not sampler.retrying
        batch = Batch(job, progress, sampler, work.keep)
        batch.run(seconds)
        if batch.failures:
            _count_failures(batch)
            if not work.patient and is_stuck(batch):
                progress.barren = 0
                return pause(
                    f"The model answers a small test call, but not these items. {batch.failures[-1].error}"
                )
    finally:
        permits.release(job)

    if batch.answered:
        progress.barren, progress.refused, progress.needs = 0, 0, 0.0
        progress.pace = 0.0 if sampler.probing else batch.finished / (time.monotonic() - started)
        progress.latency = batch.seconds_waited / batch.answered
    if batch.failures:
        return _after_failures(work, batch)
    if batch.answered:
        permits.speed_up(connection)
    elif sampler.unaffordable is not None and not batch.finished:
        return setbacks.without_money(job, progress, sampler.unaffordable)
    return None if progress.exhausted and not progress.pending else carry_on()


def _next_items(work: Work, progress: Progress, size: int) -> list[int]:
    # Items that have failed go last and take up no room, so that they cannot pass for an outage.
    wanted = size - sum(str(item) not in progress.attempts for item in progress.pending)
    if wanted > 0 and not progress.exhausted:
        ahead = work.items.filter(pk__gt=progress.after).order_by("pk").values_list("pk", flat=True)
        fresh = list(ahead[:wanted])
        progress.pending += fresh
        progress.after = fresh[-1] if fresh else progress.after
        progress.exhausted = len(fresh) < wanted
    return sorted(progress.pending, key=lambda item: progress.attempts.get(str(item), 0))[:size]


def _count_failures(batch: Batch) -> None:
    progress, tally = batch.progress, Tally.of(batch.job)
    tally.last_error = str(batch.failures[-1].error)
    tally.store(batch.job)
    for failure in batch.failures:
        progress.attempts[str(failure.item_id)] = progress.attempts.get(str(failure.item_id), 0) + 1
    if not batch.answered:
        progress.barren += 1
        give_up_hopeless(batch)


def _after_failures(work: Work, batch: Batch) -> Outcome | None:
    job, progress = batch.job, batch.progress
    if progress.exhausted and not progress.pending:
        return None
    errors, sampler = [failure.error for failure in batch.failures], batch.sampler
    return setbacks.after_failures(
        job, progress, sampler.caller.connection, sampler.slots, errors, patient=work.patient
    )


def _conclude(job: Job, work: Work, progress: Progress) -> Outcome | None:
    tally, failed = Tally.of(job), len(progress.given_up)
    if failed and work.must_complete:
        job.done -= failed
        progress.pending, progress.given_up, progress.barren = progress.given_up, [], 0
        progress.strikes = {}
        return pause(f"Calls for {failed:,} of the items keep failing. {tally.last_error}")
    tally.failed += failed
    tally.store(job)
    return None
