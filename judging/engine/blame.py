"""Telling items that the model cannot take from an outage, which must never cost an item.

Items that fail are left to the end. If a small test call is then answered time after time while they go on
failing, the fault is theirs.
"""

import math

from judging.engine.ask import call_once, small_prompt
from judging.engine.batch import Batch
from judging.engine.progress import Tally
from judging.engine.stake import OutOfAllowance
from judging.providers.base import CallFailed, NeedsAttention, Outage, RateLimited

# Over about a minute, for failures that look like an outage.
STRIKES = 7
STRIKES_WHEN_TURNED_DOWN = 2
# Batches without an answer between checks that an outage is one: half an hour, or more with timeouts.
BARREN_BETWEEN_CHECKS = 30


def give_up_hopeless(batch: Batch) -> None:
    """After a batch in which calls failed and none was answered, while its permit is still held."""
    progress = batch.progress
    if progress.barren == 1:  # Most failures pass at once.
        return
    if not (_may_be_the_items(batch) and _model_answers(batch)):
        progress.strikes = {}
        return
    for failure in batch.failures:
        strikes = progress.strikes[str(failure.item_id)] = progress.strikes.get(str(failure.item_id), 0) + 1
        if strikes >= (STRIKES if isinstance(failure.error, Outage) else STRIKES_WHEN_TURNED_DOWN):
            progress.remove(batch.job, [failure.item_id])
            progress.given_up.append(failure.item_id)


def is_stuck(batch: Batch) -> bool:
    """The model answers, yet too many items fail to give them up. Waiting would go on, and may be billed."""
    barren = batch.progress.barren
    due = barren > 0 and barren % BARREN_BETWEEN_CHECKS == 0
    limited = any(isinstance(failure.error, RateLimited) for failure in batch.failures)
    return due and bool(batch.progress.pending) and not (batch.answered or limited) and _model_answers(batch)


def _model_answers(batch: Batch) -> bool:
    try:
        call_once(batch.job.project, batch.sampler.caller, small_prompt(), batch.job)
    except (CallFailed, OutOfAllowance):
        return False
    return True


def _may_be_the_items(batch: Batch) -> bool:
    progress, judged = batch.progress, Tally.of(batch.job).judged
    errors = [failure.error for failure in batch.failures]
    if not (progress.exhausted and judged):
        return False
    if any(isinstance(error, RateLimited | NeedsAttention) for error in errors):
        return False
    # An overloaded provider may answer small prompts only, so errors of an outage must be rare to count.
    few = len(progress.pending) <= math.ceil(judged / 10)
    return few or not any(isinstance(error, Outage) for error in errors)
