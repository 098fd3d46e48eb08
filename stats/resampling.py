"""A bootstrap over items, for any statistic that is a function of sums over them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from stats.figure import NO_ITEMS, SEED, Figure, Floats, Ints, Z, ratio

DRAWS = 1000
# Larger samples are dealt at random into this many groups, which are resampled whole. The variance is the
# same, and the cost no longer grows with items times draws.
MAX_GROUPS = 256


@dataclass(frozen=True)
class Sums:
    """Weighted column sums: as observed, (1, columns), and under each resample, (draws, columns)."""

    observed: Floats
    draws: Floats
    n: int

    def figure(self, statistic: Callable[[Floats], Floats], *, if_undefined: str = NO_ITEMS) -> Figure:
        if not self.n:
            return Figure.undefined(NO_ITEMS)
        value = statistic(self.observed)[0]
        if not np.isfinite(value):
            return Figure.undefined(if_undefined, self.n)
        return Figure.from_draws(value, statistic(self.draws), self.n)


def item_weights(weights: ArrayLike | None, n: int) -> Floats:
    if weights is None:
        return np.ones(n)
    given = np.asarray(weights, dtype=float)
    if given.shape != (n,) or not (given > 0).all():
        raise ValueError("Each item needs one positive weight.")
    return given


def resample(columns: Floats, *, weights: ArrayLike | None = None, extremes: ArrayLike | None = None) -> Sums:
    """Resample the rows of an (items, columns) array by the Bayesian bootstrap (Rubin 1981).

    Weights are scaled to a mean of 1. `extremes` are rows for the best and worst items imaginable. Together
    they count as one item in the draws, as in Jeffreys' prior, so that a sample which happens to hold no
    mistake does not get an interval of no width.
    """
    n, width = columns.shape
    if not n:
        return Sums(np.zeros((1, width)), np.zeros((DRAWS, width)), 0)
    weight = item_weights(weights, n)
    weight = weight / weight.mean()
    groups = columns * weight[:, None]
    if n > MAX_GROUPS:
        starts = np.arange(MAX_GROUPS) * n // MAX_GROUPS
        groups = np.add.reduceat(groups.take(_shuffled(n), axis=0), starts)
    draws = _multipliers(len(groups)) @ groups
    if extremes is not None:
        imagined = np.asarray(extremes, dtype=float) * (weight**2).mean()
        draws += _prior_multipliers(len(imagined)) @ imagined
    return Sums(groups.sum(0, keepdims=True), draws, n)


def mean(
    values: ArrayLike, *, weights: ArrayLike | None = None, bounds: tuple[float, float] = (0, 1)
) -> Figure:
    """The mean of values that cannot lie outside `bounds`."""
    column = np.asarray(values, dtype=float)
    sums = resample(
        np.column_stack([column, np.ones(len(column))]),
        weights=weights,
        extremes=[[end, 1] for end in bounds],
    )
    return sums.figure(lambda total: ratio(total[:, 0], total[:, 1]))


@lru_cache(maxsize=4)
def _shuffled(n: int) -> Ints:
    return np.random.default_rng(SEED).permutation(n)


@lru_cache(maxsize=4)
def _multipliers(groups: int) -> Floats:
    # The plain bootstrap is too narrow on few items. Its spread is raised to that of Student's interval.
    freedom = max(groups - 1, 1)
    variance = (1 + (Z * Z + 1) / (4 * freedom)) ** 2 * (groups + 1) / freedom
    return np.random.default_rng(SEED).gamma(1 / variance, variance, (DRAWS, groups))


@lru_cache(maxsize=4)
def _prior_multipliers(rows: int) -> Floats:
    return np.random.default_rng(SEED + 1).standard_gamma(1 / rows, (DRAWS, rows))
