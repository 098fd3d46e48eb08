"""Labelled stretches of text: their overlap and one-to-one matching."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stats.confusion import encode
from stats.figure import Floats, Ints

IOU_THRESHOLD = 0.5


@dataclass(frozen=True, eq=False)
class SpanTable:
    """One rater's spans on `n` items with `k` labels, as columns in order of item."""

    item: Ints
    start: Ints
    end: Ints
    label: Ints
    n: int
    k: int

    @classmethod
    def of(cls, answers: Sequence[Sequence[Mapping[str, Any]]], labels: Sequence[Hashable]) -> Self:
        """From each item's list of {start, end, label}."""
        spans = [span for answer in answers for span in answer]
        table = cls(
            item=np.repeat(np.arange(len(answers)), [len(answer) for answer in answers]),
            start=np.array([span["start"] for span in spans], dtype=np.int64),
            end=np.array([span["end"] for span in spans], dtype=np.int64),
            label=encode([span["label"] for span in spans], labels),
            n=len(answers),
            k=len(labels),
        )
        if (table.label < 0).any() or (table.end <= table.start).any():
            raise ValueError("Every span needs a known label and at least one character.")
        return table

    def on(self, items: NDArray[np.bool_]) -> "SpanTable":
        """The spans of the chosen items, which are numbered afresh."""
        if items.all():
            return self
        kept, number = items[self.item], np.cumsum(items) - 1
        item, start, end, label = (
            column[kept] for column in (number[self.item], self.start, self.end, self.label)
        )
        return SpanTable(item, start, end, label, int(items.sum()), self.k)

    @cached_property
    def per_item(self) -> Ints:
        return np.bincount(self.item, minlength=self.n)

    @cached_property
    def characters(self) -> Floats:
        """(items, labels) counts of the characters under a label, each counted once."""
        return covered_characters([self])


def covered_characters(tables: Sequence[SpanTable]) -> Floats:
    """(items, labels) counts of the characters that any of the tables puts under a label."""
    n, k = tables[0].n, tables[0].k
    cell = np.concatenate([table.item * k + table.label for table in tables])
    start, end = np.concatenate([t.start for t in tables]), np.concatenate([t.end for t in tables])
    # Laying the cells end to end on one axis lets a single sweep merge the overlaps in all of them.
    offset = cell * (end.max(initial=0) + 1)
    start, end = start + offset, end + offset
    order = np.argsort(start, kind="stable")
    start, end = start[order], end[order]
    reached = np.concatenate([[0], np.maximum.accumulate(end)])[:-1]
    fresh = np.maximum(end - np.maximum(start, reached), 0)
    return np.bincount(cell[order], fresh, n * k).reshape(n, k).astype(float)


@dataclass(frozen=True)
class Matches:
    """Pairs of rows, one from each of two tables."""

    first: Ints
    second: Ints
    iou: Floats


def match_spans(first: SpanTable, second: SpanTable, *, threshold: float = IOU_THRESHOLD) -> Matches:
    """Pair spans of the same item and label one to one, the highest IoU first, down to the threshold."""
    left, right = same_item_pairs(first, second)
    alike = np.flatnonzero(first.label[left] == second.label[right])
    left, right = left[alike], right[alike]
    starts, ends = (first.start[left], second.start[right]), (first.end[left], second.end[right])
    overlap = (np.minimum(*ends) - np.maximum(*starts)) / (np.maximum(*ends) - np.minimum(*starts))
    close = np.flatnonzero(overlap >= threshold)
    left, right, overlap = left[close], right[close], overlap[close]
    chosen = pair_greedily(left, right, cost=-overlap)
    return Matches(left[chosen], right[chosen], overlap[chosen])


def same_item_pairs(first: SpanTable, second: SpanTable) -> tuple[Ints, Ints]:
    partners = second.per_item[first.item]
    left = np.repeat(np.arange(len(partners)), partners)
    first_partner = (np.cumsum(second.per_item) - second.per_item)[first.item]
    return left, np.arange(len(left)) + (first_partner - np.cumsum(partners) + partners)[left]


def pair_greedily(left: Ints, right: Ints, *, cost: Floats) -> Ints:
    """The candidate pairs that remain when the cheapest is taken, its rivals are dropped, and so on."""
    # Most pairs have no rival, and need no sorting.
    contested = (np.bincount(left)[left] > 1) | (np.bincount(right)[right] > 1)
    chosen, waiting = [np.flatnonzero(~contested)], np.flatnonzero(contested)
    waiting = waiting[np.argsort(cost[waiting], kind="stable")]
    while len(waiting):
        # A pair that is the cheapest for both its members is taken whatever else happens.
        sides = left[waiting], right[waiting]
        best = np.flatnonzero(_is_first(sides[0]) & _is_first(sides[1]))
        chosen.append(waiting[best])
        waiting = waiting[np.flatnonzero(~(_among(sides[0], best) | _among(sides[1], best)))]
    return np.concatenate(chosen)


def _among(values: Ints, chosen: Ints) -> NDArray[np.bool_]:
    taken = np.zeros(values.max() + 1, dtype=bool)
    taken[values[chosen]] = True
    return taken[values]


def _is_first(values: Ints) -> NDArray[np.bool_]:
    places = np.arange(len(values))
    first_place = np.full(values.max() + 1, len(values))
    np.minimum.at(first_place, values, places)
    return first_place[values] == places
