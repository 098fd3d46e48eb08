"""Chance-corrected agreement among any number of raters, who need not all rate every item."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stats.figure import Figure, Floats, ratio
from stats.resampling import item_weights, resample

Level = Literal["nominal", "ordinal", "interval", "ratio"]

NO_PAIRS = "No item has answers from two raters."
ONE_LABEL = "Every rater gave one and the same label throughout, so chance alone would agree as often."


def tally(codes: ArrayLike, k: int) -> Floats:
    """(items, k) counts of raters per label, from (raters, items) label positions; negative is no answer."""
    given = np.asarray(codes, dtype=np.int64)
    items = given.shape[1]
    cells = (np.arange(items) * k + given)[given >= 0]
    return np.bincount(cells, minlength=items * k).reshape(items, k).astype(float)


def fleiss_kappa(counts: ArrayLike, *, weights: ArrayLike | None = None) -> Figure:
    """(P - Pe) / (1 - Pe) (Fleiss 1971) over the items of a `tally` that have two or more answers.

    Each item counts once, however many raters it has.
    """
    table, weight = _pairable(counts, weights)
    if not len(table):
        return Figure.undefined(NO_PAIRS)
    raters = table.sum(1)
    agreement = (table * (table - 1)).sum(1) / (raters * (raters - 1))
    shares = table / raters[:, None]
    even = _evenly_over_used(table)

    def kappa(sums: Floats) -> Floats:
        items = sums[:, 1:].sum(1)
        by_chance = ((sums[:, 1:] / items[:, None]) ** 2).sum(1)
        return ratio(sums[:, 0] / items - by_chance, 1 - by_chance)

    sums = resample(np.column_stack([agreement, shares]), weights=weight, extremes=[[0, *even], [1, *even]])
    return sums.figure(kappa, if_undefined=ONE_LABEL)


def krippendorff_alpha(
    counts: ArrayLike,
    *,
    level: Level = "nominal",
    points: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Figure:
    """1 - Do / De (Krippendorff 2011) over the items of a `tally` that have two or more answers.

    `points` are the labels' values on an interval or ratio scale; they default to equal steps.
    """
    table, weight = _pairable(counts, weights)
    if not len(table):
        return Figure.undefined(NO_PAIRS)
    distance = _distances(level, weight @ table, points)
    disagreement = ((table @ distance) * table).sum(1) / (table.sum(1) - 1)
    pair = 2 * _evenly_over_used(table)
    apart = pair @ distance @ pair / max(4 - float(pair @ pair), 1e-9)

    def alpha(sums: Floats) -> Floats:
        totals = sums[:, 1:]
        return 1 - ratio(sums[:, 0] * (totals.sum(1) - 1), ((totals @ distance) * totals).sum(1))

    extremes = np.array([[0, *pair], [2 * apart, *pair]])
    sums = resample(np.column_stack([disagreement, table]), weights=weight, extremes=extremes)
    return sums.figure(alpha, if_undefined=ONE_LABEL)


def _pairable(counts: ArrayLike, weights: ArrayLike | None) -> tuple[Floats, Floats]:
    table = np.asarray(counts, dtype=float)
    kept = table.sum(1) >= 2
    return table[kept], item_weights(weights, len(table))[kept]


def _evenly_over_used(table: Floats) -> Floats:
    used = table.any(0)
    return used / used.sum()


def _distances(level: Level, totals: Floats, points: ArrayLike | None) -> Floats:
    if level == "nominal":
        return 1 - np.eye(len(totals))
    if level == "ordinal":
        # The ordinal metric is the interval metric on mid-ranks.
        place = np.cumsum(totals) - totals / 2
    else:
        place = np.arange(len(totals), dtype=float) if points is None else np.asarray(points, dtype=float)
    apart = np.subtract.outer(place, place)
    return (np.nan_to_num(ratio(apart, np.add.outer(place, place))) if level == "ratio" else apart) ** 2
