"""The alternative annotator test: could the judge stand in for one of the people?

Calderon, Reichart and Dror 2025. Each person is left out in turn, and both they and the judge are scored
against the remaining people.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from stats.comparison import benjamini_yekutieli
from stats.figure import Figure, Floats, Ints, ratio
from stats.resampling import item_weights, resample

Rater = TypeVar("Rater")

EPSILON = 0.1
MIN_ITEMS = 30
FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class Contest:
    """How close one person and the judge each come to the other people, on some items. Higher is closer."""

    items: Ints
    person: Floats
    judge: Floats


@dataclass(frozen=True)
class AltTest:
    raters: int
    epsilon: float
    # The share of people that the judge does as well as. It passes at a half.
    winning_rate: float | None
    # The chance that the judge is at least as close to the others as the person left out.
    advantage: Figure

    @property
    def passed(self) -> bool | None:
        return None if self.winning_rate is None else self.winning_rate >= 0.5


def contests(
    people: Sequence[Rater], judges: Sequence[Rater], closeness: Callable[[Rater, Rater], Floats]
) -> list[list[Contest]]:
    """For each judge, a contest with each person.

    `closeness` scores two raters on every item, and is NaN where either gave no answer.
    """
    if len(people) < 2:
        return [[] for _ in judges]
    own: list[Any] = [0.0] * len(people)
    shared: list[Any] = [False] * len(people)
    for pair in combinations(range(len(people)), 2):
        close = closeness(people[pair[0]], people[pair[1]])
        for person in pair:
            own[person] = own[person] + np.nan_to_num(close)
            shared[person] = shared[person] | ~np.isnan(close)

    def against_each(judge: Rater) -> Iterator[Contest]:
        close = np.array([closeness(person, judge) for person in people])
        to_all = np.nansum(close, axis=0)
        for person, to_person in enumerate(close):
            items = np.flatnonzero(shared[person] & ~np.isnan(to_person))
            yield Contest(items, own[person][items], (to_all - to_person)[items])

    return [list(against_each(judge)) for judge in judges]


def alt_test(
    contests: Sequence[Contest], n: int, *, epsilon: float = EPSILON, weights: ArrayLike | None = None
) -> AltTest:
    """Test, for each person with 30 of the `n` items, that their lead over the judge is below `epsilon`."""
    tested = [contest for contest in contests if len(contest.items) >= MIN_ITEMS]
    if len(tested) < 2:
        reason = f"It needs two people who each share {MIN_ITEMS} items with another person and the judge."
        return AltTest(len(tested), epsilon, None, Figure.undefined(reason))
    weight = item_weights(weights, n)
    wins, played = np.zeros((2, n, len(tested)))
    p_values = []
    for column, contest in enumerate(tested):
        lead = np.sign(np.round(contest.person - contest.judge, 9))
        p_values.append(_p_mean_below(lead, weight[contest.items], epsilon))
        wins[contest.items, column], played[contest.items, column] = lead <= 0, 1
    used = played.any(1)
    extremes = np.repeat([[0, 1], [1, 1]], len(tested), axis=1) * np.tile(played[used].mean(0), 2)
    sums = resample(np.hstack([wins, played])[used], weights=weight[used], extremes=extremes)
    advantage = sums.figure(lambda total: ratio(total[:, : len(tested)], total[:, len(tested) :]).mean(1))
    won = np.array(benjamini_yekutieli(p_values)) <= FALSE_DISCOVERY_RATE
    return AltTest(len(tested), epsilon, float(won.mean()), advantage)


def _p_mean_below(values: Floats, weight: Floats, limit: float) -> float:
    """The p-value of a one-sided t-test."""
    from scipy.special import stdtr

    share, n = weight / weight.sum(), len(values)
    mean = share @ values
    if (values == values[0]).all():
        return float(mean >= limit)
    variance = share**2 @ (values - mean) ** 2 * n / (n - 1)
    return float(stdtr(n - 1, (mean - limit) / np.sqrt(variance)))
