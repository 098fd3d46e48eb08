"""Figures for answers that are sets of labels, held as (items, labels) arrays of ticks."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stats.classification import Scores, label_scores, widen_for_parts
from stats.confusion import Confusion, encode
from stats.figure import Figure, Floats, ratio
from stats.marks import pooled_agreement, pooled_kappa, pooled_scores
from stats.proportions import share_of
from stats.resampling import mean, resample

Ticks = NDArray[np.bool_]


def encode_sets(answers: Sequence[Sequence[Hashable]], labels: Sequence[Hashable]) -> Ticks:
    """A row of ticks for each answer. Anything that is not a label is left out."""
    item = np.repeat(np.arange(len(answers)), [len(answer) for answer in answers])
    label = encode((value for answer in answers for value in answer), labels)
    ticks = np.zeros((len(answers), len(labels)), dtype=bool)
    ticks[item[label >= 0], label[label >= 0]] = True
    return ticks


def exact_match(gold: Ticks, predicted: Ticks, *, weights: ArrayLike | None = None) -> Figure:
    return share_of((gold == predicted).all(1), weights=weights)


def jaccard(first: Ticks, second: Ticks) -> Floats:
    """Each item's intersection over union. Two empty answers agree fully."""
    union = (first | second).sum(1)
    return np.where(union, (first & second).sum(1) / np.maximum(union, 1), 1.0)


def mean_jaccard(first: Ticks, second: Ticks, *, weights: ArrayLike | None = None) -> Figure:
    return mean(jaccard(first, second), weights=weights)


def label_tables(gold: Ticks, predicted: Ticks, *, weights: ArrayLike | None = None) -> list[Confusion]:
    """A 2 x 2 table for each label, with "ticked" first."""
    return [
        Confusion.from_codes(~g, ~p, 2, weights=weights) for g, p in zip(gold.T, predicted.T, strict=True)
    ]


def micro_scores(gold: Ticks, predicted: Ticks, *, weights: ArrayLike | None = None) -> Scores:
    return pooled_scores(
        matched=(gold & predicted).sum(1), gold=gold.sum(1), predicted=predicted.sum(1), weights=weights
    )


def macro_scores(gold: Ticks, predicted: Ticks, *, weights: ArrayLike | None = None) -> Scores:
    """Scores averaged over the labels that either side ticked. An undefined score counts as 0."""
    used = (gold | predicted).any(0)
    if not used.any():
        nothing = Figure.undefined("Neither side ticked any label.", len(gold))
        return Scores(nothing, nothing, nothing)
    gold, predicted, k = gold[:, used], predicted[:, used], int(used.sum())
    extremes = np.repeat([[1, 1, 1], [0, 1, 1]], k, axis=1) / k
    sums = resample(
        np.hstack([gold & predicted, gold, predicted]).astype(float), weights=weights, extremes=extremes
    )
    labels = [label_scores(table, 0) for table in label_tables(gold, predicted, weights=weights)]

    def averaged(parts: Iterable[Figure], of_gold: float) -> Figure:
        def statistic(total: Floats) -> Floats:
            bottom = of_gold * total[:, k : 2 * k] + (1 - of_gold) * total[:, 2 * k :]
            return np.nan_to_num(ratio(total[:, :k], bottom)).mean(1)

        return widen_for_parts(sums.figure(statistic), list(parts), np.full(k, 1 / k))

    return Scores(
        precision=averaged((label.precision for label in labels), of_gold=0),
        recall=averaged((label.recall for label in labels), of_gold=1),
        f1=averaged((label.f1 for label in labels), of_gold=0.5),
    )


def set_kappa(first: Ticks, second: Ticks, *, weights: ArrayLike | None = None) -> Figure:
    """Cohen's kappa, pooled over the labels."""
    return pooled_kappa(
        first.astype(float),
        second.astype(float),
        differing=(first != second).sum(1),
        units=np.ones(len(first)),
        weights=weights,
    )


def set_agreement(
    ticks: Floats, raters: Floats, *, weights: ArrayLike | None = None
) -> tuple[Figure, Figure]:
    """Fleiss' kappa and Krippendorff's alpha, pooled over the labels, from each item's ticks and raters."""
    differing = (ticks * (raters[:, None] - ticks)).sum(1)
    return pooled_agreement(
        ticks, differing=differing, raters=raters, units=np.ones(len(raters)), weights=weights
    )
