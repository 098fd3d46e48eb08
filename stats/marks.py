"""Figures for answers that mark any number of things: labels ticked on an item, or characters of a text.

Each label is a yes-or-no decision on each of an item's units. Disagreement, observed and by chance, is summed
over the labels before the two are compared (De Vries et al. 2008), so a rare label does not swamp the rest.
"""

import numpy as np
from numpy.typing import ArrayLike

from stats.agreement import NO_PAIRS
from stats.classification import Scores
from stats.figure import Figure, Floats, ratio
from stats.resampling import item_weights, resample

NO_VARIATION = (
    "No label was marked in some places and left off in others, so chance alone would agree as often."
)


def pooled_scores(
    *, matched: ArrayLike, gold: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None
) -> Scores:
    """Micro-averaged scores from each item's number of marks: on both sides, in gold, and predicted."""
    columns = np.column_stack([np.asarray(column, dtype=float) for column in (matched, gold, predicted)])
    typical = columns[:, 1:].sum() / max(np.count_nonzero(columns[:, 1:]), 1)
    sums = resample(columns, weights=weights, extremes=typical * np.array([[1, 1, 1], [0, 1, 1]]))
    return Scores(
        precision=sums.figure(lambda s: ratio(s[:, 0], s[:, 2]), if_undefined="Nothing was predicted."),
        recall=sums.figure(lambda s: ratio(s[:, 0], s[:, 1]), if_undefined="Gold has nothing to find."),
        f1=sums.figure(
            lambda s: ratio(2 * s[:, 0], s[:, 1] + s[:, 2]), if_undefined="Neither side marked anything."
        ),
    )


def pooled_kappa(
    first: Floats, second: Floats, *, differing: Floats, units: Floats, weights: ArrayLike | None = None
) -> Figure:
    """Cohen's kappa from two raters' (items, labels) counts of marked units.

    `differing` counts each item's decisions on which the two differ, and `units` is each item's size.
    """
    k = first.shape[1]

    def kappa(sums: Floats) -> Floats:
        one, other = sums[:, 2 : 2 + k] / sums[:, 1:2], sums[:, 2 + k :] / sums[:, 1:2]
        by_chance = np.round((one + other - 2 * one * other).sum(1), 12)
        return np.round(1 - ratio(sums[:, 0] / sums[:, 1], by_chance), 12) + 0.0

    columns = np.column_stack([differing, units, first, second])
    extremes = _extremes(columns, most=(first.sum() + second.sum()) / max(len(units), 1))
    return resample(columns, weights=weights, extremes=extremes).figure(kappa, if_undefined=NO_VARIATION)


def pooled_agreement(
    marked: Floats, *, differing: Floats, raters: Floats, units: Floats, weights: ArrayLike | None = None
) -> tuple[Figure, Figure]:
    """Fleiss' kappa and Krippendorff's alpha, over the items that have two or more `raters`.

    `marked` is (items, labels), summed over raters; `differing` is summed over pairs of raters.
    """
    kept = raters >= 2
    if not kept.any():
        return Figure.undefined(NO_PAIRS), Figure.undefined(NO_PAIRS)
    weight = item_weights(weights, len(raters))[kept]
    count = raters[kept]
    per_rater = np.column_stack(
        [2 * differing[kept] / (count * (count - 1)), units[kept], marked[kept] / count[:, None]]
    )

    def agreement(columns: Floats, *, without_replacement: bool) -> Figure:
        def statistic(sums: Floats) -> Floats:
            share = sums[:, 2:] / sums[:, 1:2]
            by_chance = np.round((2 * share * (1 - share)).sum(1), 12)
            return 1 - ratio(sums[:, 0] * (sums[:, 1] - without_replacement), by_chance * sums[:, 1] ** 2)

        extremes = _extremes(columns, most=2 * columns[:, 2:].sum() / len(columns))
        return resample(columns, weights=weight, extremes=extremes).figure(
            statistic, if_undefined=NO_VARIATION
        )

    return (
        agreement(per_rater, without_replacement=False),
        agreement(per_rater * count[:, None], without_replacement=True),
    )


def _extremes(columns: Floats, *, most: float) -> Floats:
    """Two average items: one with no disagreement, and one with the `most` that its marks allow."""
    rows = np.tile(columns.sum(0) / max(len(columns), 1), (2, 1))
    rows[:, 0] = [0, most]
    return rows
