"""The one shape in which every statistic is reported."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# Every interval is 95%, and is the same each time it is computed from the same data.
Z = 1.959963984540054
SEED = 0
NO_ITEMS = "There are no items to compare."


@dataclass(frozen=True, slots=True)
class Figure:
    """A value with its 95% interval and the number of items behind it, or the reason there is none."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str, n: int = 0) -> Self:
        return cls(None, None, None, int(n), reason)

    @classmethod
    def within(cls, value: float, low: float, high: float, n: int) -> Self:
        """A figure whose interval is widened, if need be, to hold its value."""
        return cls(float(value), float(min(low, value)), float(max(high, value)), int(n))

    @classmethod
    def from_draws(cls, value: float, draws: Floats, n: int) -> Self:
        """A figure whose interval is the middle 95% of the draws on which it is defined."""
        ordered = np.sort(draws[np.isfinite(draws)])
        if not ordered.size:
            return cls(float(value), None, None, int(n))
        tail = int(0.025 * ordered.size)
        return cls.within(value, ordered[tail], ordered[-1 - tail], n)

    def as_dict(self, digits: int = 6) -> dict[str, Any]:
        numbers = {"value": self.value, "low": self.low, "high": self.high}
        rounded = {key: None if x is None else round(x, digits) + 0.0 for key, x in numbers.items()}
        return {**rounded, "n": self.n, "reason": self.reason}


def ratio(top: Floats, bottom: Floats) -> Floats:
    """Elementwise division, NaN where the bottom is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)
