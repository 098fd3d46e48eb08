"""Figures read from a confusion table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stats.confusion import Confusion, Tables
from stats.figure import NO_ITEMS, Figure, Floats, ratio
from stats.proportions import weighted_share

Weighting = Literal["linear", "quadratic"]

ONE_LABEL = "Both sides gave one and the same label throughout, so chance alone would agree as often."
_READINGS = (
    (0, "Worse than chance"),
    (0.21, "Slight"),
    (0.41, "Fair"),
    (0.61, "Moderate"),
    (0.81, "Substantial"),
)


@dataclass(frozen=True, slots=True)
class Scores:
    precision: Figure
    recall: Figure
    f1: Figure


def table_figure(
    table: Confusion, statistic: Callable[[Tables], Floats], *, if_undefined: str = ""
) -> Figure:
    """Any statistic of a table, with the interval that its posterior draws give."""
    if not table.n:
        return Figure.undefined(NO_ITEMS)
    value = statistic(table.observed)[0]
    if not np.isfinite(value):
        return Figure.undefined(if_undefined, table.n)
    return Figure.from_draws(value, statistic(table.draws), table.n)


def cell_share(table: Confusion, hits: NDArray[np.bool_], among: NDArray[np.bool_], if_empty: str) -> Figure:
    """Of the items in the cells `among`, the share that is in the cells `hits`."""
    return weighted_share(
        hit_weight=table.weights[hits & among].sum(),
        hit_squares=table.squares[hits & among].sum(),
        weight=table.weights[among].sum(),
        squares=table.squares[among].sum(),
        n=table.counts[among].sum(),
        if_empty=if_empty,
    )


def accuracy(table: Confusion) -> Figure:
    """The share of items on which both sides agree, with a Wilson interval."""
    return cell_share(table, np.eye(table.k, dtype=bool), np.ones((table.k, table.k), dtype=bool), NO_ITEMS)


def cohen_kappa(table: Confusion, *, weighting: Weighting | None = None) -> Figure:
    """1 - observed disagreement / disagreement by chance (Cohen 1960, 1968).

    Weights follow label position, so the table must span the whole scale.
    """
    return table_figure(table, partial(_kappa, weighting=weighting), if_undefined=ONE_LABEL)


def kappa_value(table: Confusion) -> float | None:
    """`cohen_kappa` without its interval, which is nearly all of its cost."""
    return float(value) if table.n and np.isfinite(value := _kappa(table.observed, None)[0]) else None


def _kappa(tables: Tables, weighting: Weighting | None) -> Floats:
    steps = np.abs(np.subtract.outer(np.arange(tables.k), np.arange(tables.k))).astype(float)
    cost = {None: np.sign(steps), "linear": steps, "quadratic": steps**2}[weighting]
    gold = tables.gold
    against = gold @ cost if weighting else gold.sum(1, keepdims=True) - gold
    # Rounding keeps a constant judge at exactly 0, which would otherwise read as worse than chance.
    return np.round(1 - ratio(tables.mean(cost), (against * tables.predicted).sum(1)), 12) + 0.0


def landis_koch(kappa: float | None) -> str | None:
    """The customary reading of a kappa (Landis and Koch 1977). An undefined kappa has none."""
    if kappa is None:
        return None
    return next((reading for below, reading in _READINGS if kappa < below), "Almost perfect")


def mean_absolute_error(table: Confusion, *, points: ArrayLike | None = None) -> Figure:
    """The mean distance between both sides, on a scale whose `points` default to equal steps of 1."""
    scale = np.arange(table.k, dtype=float) if points is None else np.asarray(points, dtype=float)
    distance = np.abs(np.subtract.outer(scale, scale))
    return table_figure(table, lambda tables: tables.mean(distance))


def label_scores(table: Confusion, label: int) -> Scores:
    """Precision, recall and F1 of the label at one position."""
    pair = table.one_against_rest(label)
    in_gold = np.array([[True, True], [False, False]])
    hit = in_gold & in_gold.T
    overlap = cell_share(pair, hit, in_gold | in_gold.T, "Neither side gave this label.")
    return Scores(
        precision=cell_share(pair, hit, in_gold.T, "This label was never predicted."),
        recall=cell_share(pair, hit, in_gold, "No item has this label as gold."),
        f1=_f1_from_overlap(overlap),
    )


def _f1_from_overlap(overlap: Figure) -> Figure:
    """F1 = 2J / (1 + J), where J = tp / (tp + fp + fn) is a plain share, so its interval carries over."""
    if overlap.value is None or overlap.low is None or overlap.high is None:
        return overlap
    value, low, high = (2 * j / (1 + j) for j in (overlap.value, overlap.low, overlap.high))
    return Figure.within(value, low, high, overlap.n)


def average_scores(table: Confusion, *, average: Literal["macro", "weighted"] = "macro") -> Scores:
    """Scores averaged over the labels that either side gave, equally or by their share of gold.

    As in scikit-learn, a label whose score is undefined counts as 0.
    """
    labels = [label_scores(table, label) for label in table.used]

    def shares(tables: Tables) -> Floats:
        gold = tables.gold[:, table.used]
        return gold if average == "weighted" else np.full_like(gold, 1 / len(labels))

    def averaged(parts: list[Figure], bottom: Callable[[Tables], Floats]) -> Figure:
        def statistic(tables: Tables) -> Floats:
            scores = np.nan_to_num(ratio(tables.agreed, bottom(tables)))
            return (scores[:, table.used] * shares(tables)).sum(1)

        drawn = table_figure(table, statistic)
        return widen_for_parts(drawn, parts, shares(table.observed)[0]) if table.n else drawn

    return Scores(
        precision=averaged([label.precision for label in labels], lambda tables: tables.predicted),
        recall=averaged([label.recall for label in labels], lambda tables: tables.gold),
        f1=averaged([label.f1 for label in labels], lambda tables: (tables.gold + tables.predicted) / 2),
    )


def widen_for_parts(average: Figure, parts: Sequence[Figure], shares: Floats) -> Figure:
    """Widen an average of scores to what its parts' own intervals imply (Zou and Donner 2008).

    Resampling alone is too sure of a label with two or three items, which weighs as much as any other.
    """
    if average.value is None or average.low is None or average.high is None:
        return average
    below = np.linalg.norm(shares * [(part.value or 0) - (part.low or 0) for part in parts])
    above = np.linalg.norm(shares * [(part.high or 0) - (part.value or 0) for part in parts])
    low, high = min(average.low, average.value - below), max(average.high, average.value + above)
    return Figure.within(average.value, float(low), float(high), average.n)
