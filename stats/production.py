"""Rates in the whole traffic, from an audit sample and a judge's verdicts on everything."""

import math

import numpy as np
from numpy.typing import ArrayLike

from stats.figure import SEED, Figure, Floats, Ints

DRAWS = 2000
NO_AUDIT = "No audit item has been labelled yet."
# Half-widths that people ask for, widest first.
MARGINS = (0.10, 0.05, 0.03, 0.02, 0.01, 0.005)


def corrected_rate(hits: ArrayLike, *, weights: Floats, strata: Ints, traffic: ArrayLike) -> Figure:
    """The share of all traffic that people would call a hit, post-stratified on the judge's verdict.

    rate = sum over verdicts h of (share of traffic with h) x (share of hits among audit items with h).
    `strata` holds each audit item's verdict as a position in `traffic`, which counts all items by verdict.
    A verdict that no audit item has takes the sample's mean, and could be anything in the interval.

    The interval holds the middle 95% of the posterior, with Beta(1/H, 1/H) priors for H verdicts. Weighted
    counts are gamma variables with the mean and variance of their Bayesian bootstrap (Rubin 1981).
    """
    hit = np.asarray(hits, dtype=bool)
    if not len(hit):
        return Figure.undefined(NO_AUDIT)
    sizes = np.asarray(traffic, dtype=float)
    used = np.flatnonzero(sizes)
    shares = sizes[used] / sizes.sum()
    cell = 2 * strata + hit
    mass, squares = (np.bincount(cell, w, 2 * len(sizes)).reshape(-1, 2)[used] for w in (weights, weights**2))

    total = mass.sum(1)
    seen = total > 0
    rates = np.divide(mass[:, 1], total, out=np.full(len(used), weights @ hit / weights.sum()), where=seen)
    typical = np.divide(squares.sum(1), total, out=np.ones(len(used)), where=seen)[:, None]
    mean, variance = mass + typical / len(used), squares + typical**2 / len(used)
    scale = variance / mean
    drawn = np.random.default_rng(SEED).standard_gamma(mean / scale, (DRAWS, *mean.shape)) * scale
    draws = (drawn[:, :, 1] / np.maximum(drawn.sum(2), 1e-300)) @ shares
    return Figure.from_draws(min(1.0, rates @ shares), draws, len(hit))


def tighter_margin(figure: Figure, doubt: float = 0.0) -> tuple[float, int] | None:
    """The next round half-width that is clearly narrower, and about how many more labels it takes."""
    if figure.low is None or figure.high is None:
        return None
    half = (figure.high - figure.low) / 2
    margin = next((margin for margin in MARGINS if margin < 0.85 * half), 0.0)
    return (margin, more) if (more := labels_for_margin(figure, margin, doubt)) else None


def labels_for_margin(figure: Figure, margin: float, doubt: float) -> int | None:
    """About how many more labels bring the interval's half-width down to `margin`, if any number would.

    `doubt` is the part of the width that is due to non-response.
    """
    if 2 * margin <= doubt:
        return None
    width = (figure.high or 0) - (figure.low or 0)
    return round_up(figure.n * (((width - doubt) / (2 * margin - doubt)) ** 2 - 1))


def round_up(count: float) -> int:
    """To two significant digits, as a forecast should not look exact."""
    if count <= 0:
        return 0
    step = 10 ** max(0, math.floor(math.log10(count)) - 1)
    return int(math.ceil(count / step) * step)
