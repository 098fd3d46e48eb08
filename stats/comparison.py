"""Tests of whether one judge is better than another, and corrections for asking several times."""

from collections.abc import Sequence

import numpy as np


def mcnemar(fixed: int, broken: int) -> float:
    """The exact two-sided p-value that two judges are equally accurate on the same items (McNemar 1947).

    `fixed` items are right only under the second judge, and `broken` ones only under the first.
    """
    if fixed < 0 or broken < 0:
        raise ValueError("Counts cannot be negative.")
    n, steps = fixed + broken, np.arange(1, min(fixed, broken) + 1)
    log_choose = np.concatenate([[0.0], np.cumsum(np.log((n - steps + 1) / steps))])
    return min(1.0, 2 * float(np.exp(log_choose - n * np.log(2)).sum()))


def benjamini_yekutieli(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted to hold the false discovery rate under any dependence (2001), in the same order."""
    order = np.argsort(p_values)
    ranks = np.arange(1, len(order) + 1)
    scaled = np.asarray(p_values)[order] * len(order) * (1 / ranks).sum() / ranks
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.minimum(adjusted, 1).tolist()
