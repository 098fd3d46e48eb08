"""Items' short fields as columns of numbers, for the models that learn from labels."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stats.figure import Floats

Fields = Mapping[str, Any]

MIN_ITEMS_PER_VALUE = 5
# A field with more values than this names items or tasks, and says nothing of those to come.
MAX_VALUES_PER_FIELD = 24
MAX_COLUMNS = 200
MAX_DEVIATIONS = 3.0


@dataclass(frozen=True)
class Encoder:
    """One column per numeric field, standardised on a log scale, and one per common value of other fields."""

    numbers: Sequence[tuple[str, float, float]]  # field, mean, spread
    values: Sequence[tuple[str, str]]

    @classmethod
    def fit(cls, rows: Sequence[Fields]) -> Self:
        numeric: defaultdict[str, list[float]] = defaultdict(list)
        counted: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for row in rows:
            for field, value in row.items():
                if (number := _squashed(value)) is not None:
                    numeric[field].append(number)
                elif isinstance(value, str | bool):
                    counted[field][str(value)] += 1
        numbers = [
            (field, float(np.mean(found)), spread)
            for field, found in sorted(numeric.items())
            if len(found) >= MIN_ITEMS_PER_VALUE and (spread := float(np.std(found))) > 1e-6
        ]
        values = [
            (field, value)
            for field, counts in sorted(counted.items())
            if len(counts) <= MAX_VALUES_PER_FIELD
            for value, count in sorted(counts.items())
            if MIN_ITEMS_PER_VALUE <= count < len(rows)
        ]
        return cls(numbers[: MAX_COLUMNS // 2], values[: MAX_COLUMNS // 2])

    def transform(self, rows: Sequence[Fields]) -> Floats:
        """A field that an item lacks counts as average."""
        columns = np.zeros((len(rows), len(self.numbers) + len(self.values)))
        for place, (field, mean, spread) in enumerate(self.numbers):
            found = np.array([_squashed(row.get(field)) for row in rows], dtype=float)
            columns[:, place] = np.nan_to_num((found - mean) / spread).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        for place, (field, value) in enumerate(self.values, len(self.numbers)):
            columns[:, place] = [field in row and str(row[field]) == value for row in rows]
        return columns

    def field_of(self, column: int) -> str:
        return ([field for field, _, _ in self.numbers] + [field for field, _ in self.values])[column]


def _squashed(value: Any) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300:
        return None
    return math.copysign(math.log1p(abs(value)), value)
