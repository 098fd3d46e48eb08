"""Figures for two raters' spans on the same items. Intervals resample items, not spans."""

import numpy as np
from numpy.typing import ArrayLike

from stats.classification import Scores
from stats.figure import SEED, Figure, Floats, Ints, ratio
from stats.marks import pooled_kappa, pooled_scores
from stats.resampling import resample
from stats.spans import IOU_THRESHOLD, Matches, SpanTable, covered_characters, pair_greedily, same_item_pairs

# Gamma's chance level is averaged over at least this many pairings of one item with another.
CHANCE_PAIRINGS = 1000


def span_scores(
    gold: SpanTable, predicted: SpanTable, matches: Matches, *, weights: ArrayLike | None = None
) -> Scores:
    """Precision, recall and F1 of whole spans, with counts pooled over the items."""
    matched = np.bincount(gold.item[matches.first], minlength=gold.n)
    return pooled_scores(matched=matched, gold=gold.per_item, predicted=predicted.per_item, weights=weights)


def span_f1_by_item(first: SpanTable, second: SpanTable, matches: Matches) -> Floats:
    """Each item's own F1. Two answers without spans agree fully."""
    spans = first.per_item + second.per_item
    matched = np.bincount(first.item[matches.first], minlength=first.n)
    return np.where(spans, 2 * matched / np.maximum(spans, 1), 1.0)


def mean_iou(gold: SpanTable, matches: Matches, *, weights: ArrayLike | None = None) -> Figure:
    """How closely the matched spans coincide."""
    item = gold.item[matches.first]
    columns = np.column_stack([np.bincount(item, matches.iou, gold.n), np.bincount(item, minlength=gold.n)])
    sums = resample(columns.astype(float), weights=weights, extremes=np.array([[IOU_THRESHOLD, 1], [1, 1]]))
    return sums.figure(lambda total: ratio(total[:, 0], total[:, 1]), if_undefined="No spans matched.")


def differing_characters(first: SpanTable, second: SpanTable) -> Floats:
    """For each item, how many (character, label) marks only one of the two made."""
    return (2 * covered_characters([first, second]) - first.characters - second.characters).sum(1)


def character_scores(
    gold: SpanTable, predicted: SpanTable, differing: Floats, *, weights: ArrayLike | None = None
) -> Scores:
    """Precision, recall and F1 of (character, label) marks, which gives credit for partial overlap."""
    in_gold, in_predicted = gold.characters.sum(1), predicted.characters.sum(1)
    matched = (in_gold + in_predicted - differing) / 2
    return pooled_scores(matched=matched, gold=in_gold, predicted=in_predicted, weights=weights)


def character_kappa(
    first: SpanTable, second: SpanTable, differing: Floats, lengths: Ints, *, weights: ArrayLike | None = None
) -> Figure:
    """Cohen's kappa on the characters of texts of these `lengths`, pooled over the labels."""
    return pooled_kappa(
        first.characters,
        second.characters,
        differing=differing,
        units=lengths.astype(float),
        weights=weights,
    )


def gamma(first: SpanTable, second: SpanTable, lengths: Ints, *, weights: ArrayLike | None = None) -> Figure:
    """1 - disorder / disorder by chance (Mathet, Widlöcher and Métivier 2015), approximately.

    Spans are aligned greedily, not optimally. Chance sets one rater's spans against the other's on a
    different item, stretched to the same length.
    """
    if first.n < 2:
        return Figure.undefined("Chance cannot be estimated from fewer than two items.", first.n)
    rng = np.random.default_rng(SEED)
    shifts = 1 + rng.choice(first.n - 1, min(first.n - 1, -(-CHANCE_PAIRINGS // first.n)), replace=False)
    spans = first.per_item + second.per_item
    by_chance = np.mean(
        [_alignment_gain(first, _shifted(second, shift, lengths)) for shift in shifts], axis=0
    )
    columns = np.column_stack([spans - _alignment_gain(first, second), spans - by_chance])
    typical = columns[:, 1].mean()
    sums = resample(columns, weights=weights, extremes=[[0, typical], [typical, typical]])
    return sums.figure(
        lambda total: 1 - ratio(total[:, 0], total[:, 1]), if_undefined="The spans do not vary between items."
    )


def _alignment_gain(first: SpanTable, second: SpanTable) -> Floats:
    """For each item, the disorder saved by aligning spans: two that stand alone cost 1 each."""
    left, right = same_item_pairs(first, second)
    apart = np.abs(first.start[left] - second.start[right]) + np.abs(first.end[left] - second.end[right])
    length = (first.end - first.start)[left] + (second.end - second.start)[right]
    cost = (apart / length) ** 2 + (first.label[left] != second.label[right])
    near = np.flatnonzero(cost < 2)
    left, right, cost = left[near], right[near], cost[near]
    chosen = pair_greedily(left, right, cost=cost)
    return np.bincount(first.item[left[chosen]], 2 - cost[chosen], first.n).astype(float)


def _shifted(table: SpanTable, shift: int, lengths: Ints) -> SpanTable:
    item = (table.item + shift) % table.n
    stretch = lengths[item] / np.maximum(lengths[table.item], 1)
    start = np.rint(table.start * stretch).astype(np.int64)
    end = np.maximum(np.rint(table.end * stretch).astype(np.int64), start + 1)
    order = np.argsort(item, kind="stable")
    return SpanTable(item[order], start[order], end[order], table.label[order], table.n, table.k)
