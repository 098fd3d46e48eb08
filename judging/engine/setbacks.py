"""What a job does when its calls fail or cannot be made: wait, or pause until someone has looked."""

from collections.abc import Sequence

from jobs.models import Job
from jobs.runner import Outcome, pause, retry, wait
from judging.engine import permits
from judging.engine.budget import cap_reached, remaining
from judging.engine.progress import Progress, Tally
from judging.models import Connection
from judging.providers.base import CallFailed, NeedsAttention, Outage, RateLimited

TURN_SECONDS = 0.2
MAX_BACKOFF_SECONDS = 60
MAX_RETRY_AFTER_SECONDS = 600
# Steps in which every call is turned down before a job pauses: about 8 s if it has never had an answer,
# else about 5 minutes.
TRIES_AT_FIRST = 5
TRIES_LATER = 12


def without_slots(grant: permits.Grant) -> Outcome:
    if grant.held_back:
        return retry(grant.held_back, "The provider is limiting the rate of calls.")
    return wait(TURN_SECONDS, "Waiting for its turn: other runs are using the model.")


def without_money(job: Job, progress: Progress, cost_usd: float) -> Outcome:
    if not remaining(job.project).covers(cost_usd):
        return pause(cap_reached(job.project))
    progress.needs = cost_usd
    return wait(TURN_SECONDS, "Waiting for its turn: other runs hold the rest of the budget.")


def after_failures(
    job: Job,
    progress: Progress,
    connection: Connection,
    slots: int,
    errors: Sequence[CallFailed],
    *,
    patient: bool = False,
) -> Outcome:
    """`progress.barren` counts this step already."""
    if stopper := next((error for error in errors if isinstance(error, NeedsAttention)), None):
        progress.barren = 0
        return pause(str(stopper))
    backoff = min(MAX_BACKOFF_SECONDS, 0.25 * 2 ** min(progress.barren, 10))
    if limits := [error for error in errors if isinstance(error, RateLimited)]:
        seconds = min(max(backoff, *(limit.seconds or 0 for limit in limits)), MAX_RETRY_AFTER_SECONDS)
        permits.hold_back(job, connection, slots, seconds)
        return retry(seconds, str(limits[-1]))
    if not progress.barren:
        return wait(TURN_SECONDS)
    passing = progress.strikes or any(isinstance(error, Outage) for error in errors)
    progress.refused = 0 if passing else progress.refused + 1
    if not patient and progress.refused >= (TRIES_LATER if Tally.of(job).calls else TRIES_AT_FIRST):
        progress.barren = progress.refused = 0
        return pause(f"Calls keep failing. {errors[-1]}")
    return retry(backoff, f"Calls are failing. {errors[-1]}")
