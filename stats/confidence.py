"""How well a judge's confidence matches, and predicts, its being right."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stats.figure import NO_ITEMS, Figure, Floats, Ints
from stats.proportions import weighted_share, wilson_bounds
from stats.resampling import item_weights, mean, resample


@dataclass(frozen=True, slots=True)
class ReliabilityBin:
    low: float
    high: float
    count: int
    mean_confidence: float | None
    accuracy: Figure


def reliability_bins(
    confidence: ArrayLike, correct: ArrayLike, *, n_bins: int = 10, weights: ArrayLike | None = None
) -> list[ReliabilityBin]:
    """Accuracy in equal-width bins of confidence, closed on the right. Empty bins are included."""
    stated, right, weight = _checked(confidence, correct, weights)
    place = _bin_of(stated, n_bins)
    counts = np.bincount(place, minlength=n_bins)
    total, squares, hits, hit_squares, claimed = (
        np.bincount(place, column, n_bins)
        for column in (weight, weight**2, weight * right, weight**2 * right, weight * stated)
    )
    return [
        ReliabilityBin(
            low=index / n_bins,
            high=(index + 1) / n_bins,
            count=int(counts[index]),
            mean_confidence=float(claimed[index] / total[index]) if counts[index] else None,
            accuracy=weighted_share(
                hit_weight=hits[index],
                hit_squares=hit_squares[index],
                weight=total[index],
                squares=squares[index],
                n=counts[index],
                if_empty="No answer has this confidence.",
            ),
        )
        for index in range(n_bins)
    ]


def expected_calibration_error(
    confidence: ArrayLike, correct: ArrayLike, *, n_bins: int = 10, weights: ArrayLike | None = None
) -> Figure:
    """The sum over bins of share x |accuracy - mean confidence| (Naeini, Cooper and Hauskrecht 2015).

    Noise can only add to a sum of absolute gaps, so percentiles would never reach a true value of 0. The
    lower end subtracts the 95th percentile of the noise itself, which the triangle inequality justifies.
    """
    stated, right, weight = _checked(confidence, correct, weights)
    if not len(stated):
        return Figure.undefined(NO_ITEMS)
    filled, place = np.unique(_bin_of(stated, n_bins), return_inverse=True)
    columns = np.zeros((len(stated), len(filled) + 1))
    columns[np.arange(len(stated)), place] = right - stated
    columns[:, -1] = 1
    extremes = np.zeros((2, len(filled) + 1))
    fullest = np.bincount(place).argmax()
    extremes[:, fullest] = np.array([0, 1]) - stated[place == fullest].mean()
    extremes[:, -1] = 1
    sums = resample(columns, weights=weight, extremes=extremes)
    gaps, drawn = (total[:, :-1] / total[:, -1:] for total in (sums.observed, sums.draws))
    value = np.abs(gaps).sum()
    noise = np.quantile(np.abs(drawn - gaps).sum(1), 0.95)
    return Figure.within(value, max(0, value - noise), np.quantile(np.abs(drawn).sum(1), 0.975), sums.n)


def brier_score(confidence: ArrayLike, correct: ArrayLike, *, weights: ArrayLike | None = None) -> Figure:
    """The mean of (confidence - correct)^2, for the predicted label only (Brier 1950)."""
    stated, right, weight = _checked(confidence, correct, weights)
    return mean((stated - right) ** 2, weights=weight)


def auroc(confidence: ArrayLike, correct: ArrayLike, *, weights: ArrayLike | None = None) -> Figure:
    """The chance that a right answer has more confidence than a wrong one, ties counting half.

    Any score will do for `confidence`. The interval is Wilson's, at the size implied by the variance of
    DeLong, DeLong and Clarke-Pearson (1988).
    """
    score, right = np.asarray(confidence, dtype=float), np.asarray(correct, dtype=bool)
    n = len(score)
    weight = item_weights(weights, n)
    if not n:
        return Figure.undefined(NO_ITEMS)
    if right.all() or not right.any():
        return Figure.undefined(f"Every answer was {'right' if right.all() else 'wrong'}.", n)
    levels, place = np.unique(score, return_inverse=True)
    if len(levels) == 1:
        return Figure.undefined("Confidence was the same on every answer.", n)
    sides = [(place[side], weight[side] / weight[side].sum()) for side in (right, ~right)]
    of_right, of_wrong = (np.bincount(level, share, len(levels)) for level, share in sides)
    wrong_below = np.cumsum(of_wrong) - of_wrong / 2
    right_above = 1 - np.cumsum(of_right) + of_right / 2
    area = float(np.clip(of_right @ wrong_below, 0, 1))
    variance = 0.0
    for (level, share), placement in zip(sides, (wrong_below, right_above), strict=True):
        # One imagined item at the far end keeps the variance above zero when a side is small or uniform.
        size = 1 / (share @ share)
        variance += share**2 @ (placement[level] - area) ** 2 + 0.25 / size**2
    smaller_side = min(1 / (share @ share) for _, share in sides)
    return Figure.within(area, *wilson_bounds(area, max(area * (1 - area) / variance, smaller_side)), n)


def _checked(
    confidence: ArrayLike, correct: ArrayLike, weights: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    stated, right = np.asarray(confidence, dtype=float), np.asarray(correct, dtype=float)
    if stated.shape != right.shape or not ((stated >= 0) & (stated <= 1)).all():
        raise ValueError("Each answer needs one confidence between 0 and 1.")
    return stated, right, item_weights(weights, len(stated))


def _bin_of(confidence: Floats, n_bins: int) -> Ints:
    # Rounded first, because 0.7 * 10 is a hair above 7.
    return np.clip(np.ceil(np.round(confidence * n_bins, 9)).astype(np.int64) - 1, 0, n_bins - 1)
