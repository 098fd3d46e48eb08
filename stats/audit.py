"""Which audit labels form a random sample of the traffic, and what each one stands for.

Every item has a uniform draw. The items of a period whose draws lie below a cut-off are a random sample of
that period, provided that none of them is still waiting for its label.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stats.figure import Floats, Ints

Mask = NDArray[np.bool_]

AUDIT_EVERY = 5
FEW, FEW_SHARE = 5, 0.15
# A period keeps a cut-off of its own only if that doubles its labels and gains at least this many.
WORTH_OWN_WINDOW = 20
# People skip and tie on the hard items, so a sample that lacks more of its answers than this decides nothing.
MAX_NON_RESPONSE = 0.1


def is_audit_turn(number: int) -> bool:
    """Whether a project's assignment of this number goes to the audit."""
    return number % AUDIT_EVERY == 0


def passed_over(draw: Floats, *, answered: Mask, unblinded: Mask, reached: float) -> Mask:
    """Which members count as non-response because someone saw their verdict before labelling them.

    Only those that the audit lane has gone past, and only while they are few. Beyond a crowd of them, the
    only labels would be the priority lane's, so the sample has to end there.
    """
    order = np.argsort(draw)
    few = np.empty(len(draw), dtype=bool)
    few[order] = np.cumsum(unblinded[order]) <= FEW + FEW_SHARE * np.cumsum(answered[order])
    return unblinded & few & (draw < reached)


@dataclass(frozen=True)
class Periods:
    """Stretches of traffic in order of arrival, each with one audit share."""

    sizes: Ints
    shares: Floats


@dataclass(frozen=True)
class Members:
    """The audit's members. One that is neither answered nor waiting is a non-response."""

    period: Ints
    draw: Floats
    answered: Mask
    waiting: Mask


@dataclass(frozen=True)
class Sample:
    # Positions among the members, and how many items of the traffic each stands for.
    rows: Ints
    weights: Floats
    # Per period: whether the sample speaks for it. Arrivals that the audit has yet to reach are left out.
    covered: Mask
    non_response: Ints


def weighted_sample(periods: Periods, members: Members) -> Sample:
    """Per arrival window, the members up to the first that is waiting, weighted by the window's size."""
    cutoff = _cutoffs(periods, members)
    levels, window = np.unique(cutoff, return_inverse=True)
    reached = members.draw < cutoff[members.period]
    rows = np.flatnonzero(reached & members.answered)
    row_window = window[members.period[rows]]
    labels = np.bincount(row_window, minlength=len(levels))
    sizes = np.bincount(window, periods.sizes, len(levels))
    return Sample(
        rows=rows,
        weights=sizes[row_window] / labels[row_window],
        covered=labels[window] > 0,
        non_response=np.flatnonzero(reached & ~members.answered),
    )


def _cutoffs(periods: Periods, members: Members) -> Floats:
    """Periods with the same cut-off make one window.

    The audit lane serves the lowest draw of any period, so it has never gone further in a later period than
    in an earlier one. A period that seems further along has had its next members labelled by the priority
    lane. Those are mostly failures, and over many short periods they would add up to a bias.
    """
    own = np.ones(len(periods.sizes))
    np.minimum.at(own, members.period[members.waiting], members.draw[members.waiting])
    shared = np.minimum.accumulate(own)

    def labels_below(cutoff: Floats) -> Ints:
        below = members.answered & (members.draw < cutoff[members.period])
        return np.bincount(members.period[below], minlength=len(own))

    alone, together = labels_below(own), labels_below(shared)
    apart = alone - together >= np.maximum(together, WORTH_OWN_WINDOW)
    return np.minimum(np.where(apart, own, shared), periods.shares)


def equal_sample(periods: Periods, members: Members) -> Ints:
    """The answered members below one cut-off, lowest draw first.

    Every item had the same chance, which certifying needs. The newest periods are left out
    while the audit is so far behind on them that they would cost over half of the labels. That choice looks
    at no answer. Periods with no audit are never spoken for.
    """
    limit = np.where(periods.shares > 0, periods.shares, 1.0)
    np.minimum.at(limit, members.period[members.waiting], members.draw[members.waiting])
    cutoff = np.minimum.accumulate(limit)

    def below(last: int) -> Ints:
        return np.flatnonzero(members.answered & (members.period <= last) & (members.draw < cutoff[last]))

    # Only the last period before each fall of the cut-off can be the best place to stop.
    ends = [int(end) for end in np.flatnonzero(np.diff(cutoff, append=-1.0))]
    counts = [len(below(end)) for end in ends]
    if not ends:
        return np.zeros(0, dtype=np.int64)
    last = max(end for end, count in zip(ends, counts, strict=True) if 2 * count >= max(counts))
    rows = below(last)
    return rows[np.argsort(members.draw[rows], kind="stable")]


def unanswered_among(members: Members, rows: Ints) -> int:
    """How many non-responses an `equal_sample` has gone past."""
    inside = (members.period <= members.period[rows].max()) & (members.draw < members.draw[rows].max())
    return int((inside & ~members.answered).sum())
