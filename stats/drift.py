"""Watching an error rate with a test that may be read after every label.

The evidence is a mixture of likelihood ratios, over when the change began and how large it is. While the
error is at most the tolerated share, that is a non-negative supermartingale, so by Ville's inequality it
ever reaches 1 / risk with a chance of at most `risk` (Howard et al. 2021).
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from stats.figure import Floats

FALSE_ALARM_RISK = 0.05
ALARM = 1 / FALSE_ALARM_RISK
# The worse error rates that are watched for, as multiples of the tolerated odds.
ODDS_RATIOS = np.array([1.5, 2.5, 5.0, 12.0])
# Half of the weight is on changes that begin within this many checks. The rest never runs out.
EARLY_CHECKS = 100


def drift_evidence(wrong: ArrayLike, *, error: float) -> Floats:
    """The evidence after each check that the error exceeds `error`. It starts at 1; `ALARM` is drift."""
    gains = _log_gains(wrong, error)
    after = np.cumsum(gains, axis=0)
    not_begun = EARLY_CHECKS / (EARLY_CHECKS + np.arange(len(gains) + 1))
    begins = np.log(-np.diff(not_begun))[:, None]
    begun = after + np.logaddexp.accumulate(begins - (after - gains), axis=0)
    return np.exp(np.minimum(begun, 50)).mean(1) + not_begun[1:]


def first_alarm(wrong: ArrayLike, *, error: float) -> int | None:
    """How many checks it took to show drift, if they have."""
    alarms = np.flatnonzero(drift_evidence(wrong, error=error) >= ALARM)
    return int(alarms[0]) + 1 if len(alarms) else None


def checks_before_change(wrong: ArrayLike, *, error: float) -> int:
    """Of checks in order of arrival, how many came before the earliest plausible start of the drift."""
    from_here = np.cumsum(_log_gains(wrong, error)[::-1], axis=0)[::-1].max(1)
    return int(np.argmax(from_here >= from_here.max() - math.log(ALARM)))


def _log_gains(wrong: ArrayLike, error: float) -> Floats:
    mistakes = np.asarray(wrong, dtype=float)[:, None]
    return mistakes * np.log(ODDS_RATIOS) - np.log1p(error * (ODDS_RATIOS - 1))
