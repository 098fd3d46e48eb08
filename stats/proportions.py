"""Intervals for a share."""

import math

import numpy as np
from numpy.typing import ArrayLike

from stats.figure import NO_ITEMS, Figure, Z
from stats.resampling import item_weights


def wilson_bounds(share: float, n: float) -> tuple[float, float]:
    """The 95% score interval (Wilson 1927). `n` may be an effective sample size."""
    pull = Z * Z / n
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(max(0.0, pull * share * (1 - share)) + pull * pull / 4) / (1 + pull)
    return max(0.0, centre - half), min(1.0, centre + half)


def wilson(hits: int, n: int, *, if_empty: str = NO_ITEMS) -> Figure:
    """The share `hits / n` of an equal-probability sample."""
    if not 0 <= hits <= n:
        raise ValueError(f"{hits} hits cannot come from {n} items.")
    if n == 0:
        return Figure.undefined(if_empty)
    return Figure.within(hits / n, *wilson_bounds(hits / n, n), n)


def weighted_share(
    *, hit_weight: float, hit_squares: float, weight: float, squares: float, n: int, if_empty: str = NO_ITEMS
) -> Figure:
    """A share from sums of weights and of squared weights, over the hits and over all items.

    The interval is Wilson's at the smaller of two effective sizes: Kish's, and the one that the share's own
    variance implies (Korn and Graubard 1998). With equal weights both are n.
    """
    if n == 0 or weight <= 0:
        return Figure.undefined(if_empty, n)
    share = min(1.0, hit_weight / weight)
    size = weight**2 / squares
    if 1e-12 < share < 1 - 1e-12:
        variance = (hit_squares * (1 - share) ** 2 + (squares - hit_squares) * share**2) / weight**2
        size = min(size, share * (1 - share) / variance)
    return Figure.within(share, *wilson_bounds(share, size), n)


def share_of(hits: ArrayLike, *, weights: ArrayLike | None = None) -> Figure:
    """The share of items that are hits."""
    hit = np.asarray(hits, dtype=bool)
    weight = item_weights(weights, len(hit))
    squares = weight**2
    return weighted_share(
        hit_weight=weight @ hit,
        hit_squares=squares @ hit,
        weight=weight.sum(),
        squares=squares.sum(),
        n=len(hit),
    )
