"""Intervals that hold whatever people would have said of the sampled items that have no answer.

Nothing is assumed about why an answer is missing. The interval runs from the low end with the worst answers
filled in to the high end with the best (Manski 1989).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from stats.audit import MAX_NON_RESPONSE, Mask, Sample
from stats.classification import accuracy, cohen_kappa
from stats.confusion import Confusion
from stats.figure import Figure, Floats, Ints
from stats.multiselect import Ticks, exact_match, set_kappa
from stats.production import corrected_rate

UNKNOWN = -1
TOO_MANY_SKIPS = "Too many audit items were skipped to give one value."


@dataclass(frozen=True)
class Bounded:
    """A figure, and the least and most that its value could be once every answer is in."""

    figure: Figure
    least: float | None
    most: float | None

    @classmethod
    def exactly(cls, figure: Figure) -> Self:
        return cls(figure, figure.value, figure.value)

    @classmethod
    def between(cls, answered: Figure, worst: Figure, best: Figure, *, skipped: float) -> Self:
        """`skipped` is a share of the sample. If it outweighs chance, no one value is given."""
        if answered.value is None or answered.low is None or answered.high is None:
            return cls.exactly(answered)
        # Only kappa can be undefined, when the answers filled in leave one label throughout.
        least, low = (-1.0 if end is None else end for end in (worst.value, worst.low))
        most, high = (1.0 if end is None else end for end in (best.value, best.high))
        ends = min(low, answered.low), max(high, answered.high)
        if skipped > MAX_NON_RESPONSE and most - least > answered.high - answered.low:
            return cls(Figure(None, *ends, answered.n, TOO_MANY_SKIPS), least, most)
        return cls(Figure(answered.value, *ends, answered.n), least, most)

    @property
    def doubt(self) -> float:
        """The part of the interval's width that more labels at this rate of non-response leave as it is."""
        return (self.most or 0) - (self.least or 0)


@dataclass(frozen=True)
class Responses:
    """Who in a sample answered, and each item's weight among the answered and among all."""

    answered: Mask
    skipped: Mask
    weights: Floats
    whole_weights: Floats

    @classmethod
    def of(cls, sample: Sample, skipped: Mask) -> Self:
        """For `sample.whole`. `skipped` lines up with the audit's members."""
        weights = np.r_[sample.weights, np.zeros(len(sample.non_response))]
        return cls(weights > 0, skipped[sample.whole], weights, sample.whole_weights)

    def __getitem__(self, rows: Mask | Ints) -> "Responses":
        return Responses(
            self.answered[rows], self.skipped[rows], self.weights[rows], self.whole_weights[rows]
        )

    def bound(self, figures: Sequence[Figure], filled: Callable[[bool], Sequence[Figure]]) -> list[Bounded]:
        """`figures` are of the answered, and `filled` gives them with the best answers added or the worst."""
        if self.answered.all():
            return [Bounded.exactly(figure) for figure in figures]
        skipped = np.average(self.skipped, weights=self.whole_weights)
        cases = zip(figures, filled(False), filled(True), strict=True)
        return [Bounded.between(*each, skipped=skipped) for each in cases]


def bounded_rate(hits: Mask, responses: Responses, *, strata: Ints, traffic: ArrayLike) -> Bounded:
    given = responses.answered

    def filled(hit: bool) -> list[Figure]:
        whole = np.where(given, hits, hit)
        return [corrected_rate(whole, weights=responses.whole_weights, strata=strata, traffic=traffic)]

    rate = corrected_rate(
        hits[given], weights=responses.weights[given], strata=strata[given], traffic=traffic
    )
    return responses.bound([rate], filled)[0]


def bounded_agreement(gold: Ints, verdict: Ints, k: int, responses: Responses) -> list[Bounded]:
    """Kappa and accuracy, from label positions. A non-response's verdict may be `UNKNOWN`."""
    given, weights = responses.answered, responses.whole_weights

    def measure(gold: Ints, verdict: Ints, weights: Floats) -> list[Figure]:
        table = Confusion.from_codes(gold, verdict, k, weights=weights)
        return [cohen_kappa(table), accuracy(table)]

    def filled(agreeing: bool) -> list[Figure]:
        return measure(*fill_pairs(gold, verdict, responses, k, agreeing=agreeing), weights)

    return responses.bound(measure(gold[given], verdict[given], responses.weights[given]), filled)


def bounded_set_agreement(gold: Ticks, verdict: Ticks, judged: Mask, responses: Responses) -> list[Bounded]:
    """Pooled kappa and exact match. Only a non-response may be other than `judged`."""
    given = responses.answered

    def measure(gold: Ticks, verdict: Ticks, weights: Floats) -> list[Figure]:
        return [set_kappa(gold, verdict, weights=weights), exact_match(gold, verdict, weights=weights)]

    def filled(agreeing: bool) -> list[Figure]:
        by_label = [
            fill_pairs(ticked, np.where(judged, said, UNKNOWN), responses, 2, agreeing=agreeing)
            for ticked, said in zip(gold.T.astype(int), verdict.T, strict=True)
        ]
        one, other = np.array(by_label, dtype=bool).transpose(1, 2, 0)
        return measure(one, other, responses.whole_weights)

    return responses.bound(measure(gold[given], verdict[given], responses.weights[given]), filled)


def fill_pairs(
    gold: Ints, verdict: Ints, responses: Responses, k: int, *, agreeing: bool
) -> tuple[Ints, Ints]:
    """Both sides, with the non-responses filled in so that accuracy and kappa are highest, or else lowest.

    The pairs all agree or all differ, which settles accuracy. Kappa falls as agreement by chance rises, so
    each in turn takes the cell that moves that the wanted way.
    """
    gold = np.where(responses.answered, gold, verdict if agreeing else UNKNOWN)
    verdict, weights = verdict.copy(), responses.whole_weights
    by_gold, by_verdict = (
        np.bincount(side[side >= 0], weights[side >= 0], k).astype(float) for side in (gold, verdict)
    )
    barred = np.where(np.eye(k, dtype=bool), -np.inf, 0.0)
    missing = np.flatnonzero((gold == UNKNOWN) & ~responses.answered)
    for row in missing[np.argsort(verdict[missing] == UNKNOWN, kind="stable")]:
        if verdict[row] != UNKNOWN:
            gold[row] = np.argmax(by_verdict + barred[verdict[row]])
        else:
            gold[row], verdict[row] = (
                [np.argmin(by_gold + by_verdict)] * 2
                if agreeing
                else divmod(np.argmax(by_verdict[:, None] + by_gold + barred), k)
            )
            by_verdict[verdict[row]] += weights[row]
        by_gold[gold[row]] += weights[row]
    return gold, verdict
