"""Differences between two groups, with intervals."""

import math
from dataclasses import dataclass

import numpy as np

from stats.figure import Figure, Floats, Z


def share_gap(first: Figure, second: Figure) -> Figure:
    """The second share minus the first, from the Wilson intervals of separate samples (Newcombe 1998)."""
    n = first.n + second.n
    if first.value is None or second.value is None:
        return Figure.undefined("One of the two groups has no items.", n)
    gap = second.value - first.value
    below = math.hypot(second.value - (second.low or 0), (first.high or 0) - first.value)
    above = math.hypot((second.high or 0) - second.value, first.value - (first.low or 0))
    return Figure.within(gap, gap - below, gap + above, n)


@dataclass(frozen=True, slots=True)
class LengthBias:
    """A side's gap is the mean length of the items it gave a label, minus that of its other items."""

    gold_gap: float | None
    predicted_gap: float | None
    excess: Figure


def length_bias(counts: Floats, sums: Floats, squares: Floats) -> LengthBias:
    """How much more the predictions of one label go with length than gold does.

    Each argument is 2 x 2, gold by predicted with the label first, and holds the items' number, the sum of
    their lengths, and the sum of their squared lengths. The interval is the delta method's, which allows for
    both gaps coming from the same items.
    """
    n = int(counts.sum())
    if not (counts.sum(0).all() and counts.sum(1).all()):
        return LengthBias(None, None, Figure.undefined("One side gave the same answer throughout.", n))
    gold_means, predicted_means = (sums.sum(axis) / counts.sum(axis) for axis in (1, 0))
    gold_weights, predicted_weights = (np.array([1, -1]) / counts.sum(axis) for axis in (1, 0))
    # An item's influence on the excess is slope x length - offset, both set by its cell.
    slope = predicted_weights - gold_weights[:, None]
    offset = predicted_weights * predicted_means - (gold_weights * gold_means)[:, None]
    variance = (slope**2 * squares - 2 * slope * offset * sums + offset**2 * counts).sum()
    gold_gap, predicted_gap = (float(means[0] - means[1]) for means in (gold_means, predicted_means))
    excess, half = predicted_gap - gold_gap, Z * math.sqrt(max(variance, 0))
    return LengthBias(gold_gap, predicted_gap, Figure.within(excess, excess - half, excess + half, n))
