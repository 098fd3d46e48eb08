"""Confusion tables, and the tables that the same population might as well have given."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from stats.figure import SEED, Floats, Ints

DRAWS = 2000
# Only a scheme with very many labels fills so many cells, and a page may hold a dozen of its tables.
MANY_CELLS, DRAWS_OF_MANY_CELLS = 300, 500
# Keeps the cost of drawing linear in the labels when a scheme has very many.
MAX_PRIOR_CELLS = 132


@dataclass(frozen=True)
class Tables:
    """Several k x k tables of shares, holding only the cells that are not empty in all of them."""

    shares: Floats  # (tables, cells); each row sums to 1
    rows: Ints
    columns: Ints
    k: int

    @cached_property
    def gold(self) -> Floats:
        return self.shares @ np.eye(self.k)[self.rows]

    @cached_property
    def predicted(self) -> Floats:
        return self.shares @ np.eye(self.k)[self.columns]

    @cached_property
    def agreed(self) -> Floats:
        return self.shares @ (np.eye(self.k)[self.rows] * (self.rows == self.columns)[:, None])

    def mean(self, cost: Floats) -> Floats:
        """Each table's mean of a k x k cost."""
        return self.shares @ cost[self.rows, self.columns]


@dataclass(frozen=True, eq=False)
class Confusion:
    """Rows are gold and columns are predictions, both in the order of the scheme's labels."""

    counts: Ints
    # Per cell, the sum of its items' weights and of their squares. Without weights both equal the counts.
    weights: Floats
    squares: Floats

    @classmethod
    def from_counts(cls, counts: ArrayLike) -> Self:
        table = np.asarray(counts, dtype=np.int64)
        if table.ndim != 2 or table.shape[0] != table.shape[1] or (table < 0).any():
            raise ValueError("A confusion table is square and has no negative count.")
        return cls(table, table.astype(float), table.astype(float))

    @classmethod
    def from_cells(cls, cells: Iterable[tuple[Any, Any, int]], labels: Sequence[Hashable]) -> Self:
        """From (gold, predicted, count) rows, as a GROUP BY gives them. Every value must be a label."""
        place = {label: index for index, label in enumerate(labels)}
        counts = np.zeros((len(labels), len(labels)), dtype=np.int64)
        for gold, predicted, count in cells:
            if gold not in place or predicted not in place:
                raise ValueError(f"{gold!r} and {predicted!r} are not both among the labels.")
            counts[place[gold], place[predicted]] += count
        return cls.from_counts(counts)

    @classmethod
    def from_codes(
        cls, gold: ArrayLike, predicted: ArrayLike, k: int, *, weights: ArrayLike | None = None
    ) -> Self:
        """From each item's label positions. Items where either is negative (no answer) are left out."""
        first, second = np.asarray(gold, dtype=np.int64), np.asarray(predicted, dtype=np.int64)
        if first.shape != second.shape or (first >= k).any() or (second >= k).any():
            raise ValueError(f"Both sides need one code below {k} for each item.")
        both = (first >= 0) & (second >= 0)
        cell = first[both] * k + second[both]
        counts = np.bincount(cell, minlength=k * k).reshape(k, k)
        if weights is None:
            return cls.from_counts(counts)
        weight = np.asarray(weights, dtype=float)[both]
        sums, squares = (np.bincount(cell, w, k * k).reshape(k, k).astype(float) for w in (weight, weight**2))
        return cls(counts, sums, squares)

    @classmethod
    def pooled(cls, strata: Sequence["Confusion"], sizes: Sequence[float]) -> Self:
        """One table for a population, from each stratum's table and its size. Empty strata are left out."""
        scaled = [(t, size / t.weights.sum()) for t, size in zip(strata, sizes, strict=True) if t.n]
        empty = np.zeros_like(strata[0].weights)
        return cls(
            sum((table.counts for table, _ in scaled), empty.astype(np.int64)),
            sum((table.weights * scale for table, scale in scaled), empty),
            sum((table.squares * scale**2 for table, scale in scaled), empty),
        )

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def k(self) -> int:
        return len(self.counts)

    @cached_property
    def used(self) -> Ints:
        """The positions of the labels that either side gave."""
        return np.flatnonzero(self.counts.sum(0) + self.counts.sum(1))

    def one_against_rest(self, label: int) -> "Confusion":
        """The 2 x 2 table of one label, which comes first, against all the others."""
        return Confusion(*(pairs[label] for pairs in self._pairs))

    @cached_property
    def _pairs(self) -> list[Any]:
        """Every label's 2 x 2 counts, weights and squares, at once since a scheme may have hundreds."""
        pairs = []
        for table in (self.counts, self.weights, self.squares):
            hit = np.diag(table)
            misses = table - np.diag(hit)
            missed, wrong = misses.sum(1), misses.sum(0)
            rest = np.maximum(table.sum() - hit - missed - wrong, 0)
            pairs.append(np.stack([hit, missed, wrong, rest], axis=1).reshape(self.k, 2, 2))
        return pairs

    @cached_property
    def observed(self) -> Tables:
        rows, columns = np.nonzero(self.weights)
        return Tables(self.weights[rows, columns][None] / self.weights.sum(), rows, columns, self.k)

    @cached_property
    def draws(self) -> Tables:
        """Draws from the Dirichlet posterior of the population's table.

        A weighted cell is a gamma variable with the mean and variance of its Bayesian bootstrap (Rubin 1981).
        """
        prior = self._prior()
        typical_weight = self.squares.sum() / self.weights.sum()
        mean = self.weights + prior * typical_weight
        variance = self.squares + prior * typical_weight**2
        rows, columns = np.nonzero(mean)
        scale = variance[rows, columns] / mean[rows, columns]
        rng = np.random.default_rng(SEED)
        draws = DRAWS if len(rows) <= MANY_CELLS else DRAWS_OF_MANY_CELLS
        mass = rng.standard_gamma(mean[rows, columns] / scale, (draws, len(rows))) * scale
        return Tables(mass / mass.sum(1, keepdims=True), rows, columns, self.k)

    def _prior(self) -> Floats:
        """One imagined agreement and one disagreement, spread over the labels in use.

        On a 2 x 2 table this is Jeffreys' half per cell. A half in every cell of a larger table would
        outweigh a small sample, and would let a label that nobody uses move the interval.
        """
        used = self.used if len(self.used) > 1 else np.arange(self.k)
        prior = np.zeros((self.k, self.k))
        prior[used, used] = 1 / len(used)
        rows, columns = np.nonzero(~np.eye(len(used), dtype=bool))
        if len(rows):
            some = slice(None, None, -(-len(rows) // MAX_PRIOR_CELLS))
            prior[used[rows[some]], used[columns[some]]] = 1 / len(rows[some])
        return prior


def encode(values: Iterable[Any], labels: Sequence[Hashable]) -> Ints:
    """Each value's position among the labels, or -1 for None and anything else."""
    place = {label: index for index, label in enumerate(labels)}
    return np.array([place.get(value, -1) for value in values], dtype=np.int64)
