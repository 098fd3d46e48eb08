"""Which audit labels form a random sample of the traffic, and what each one stands for.

Every item has a uniform draw. The items of a period whose draws lie below a cut-off are a random sample of
that period, provided that none of them is still waiting for its label.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stats.figure import Floats, Ints

Mask = NDArray[np.bool_]

AUDIT_EVERY = 5
DAY_SECONDS = 86_400
FEW, FEW_SHARE = 5, 0.15
# A day keeps cut-offs of its own only if that doubles its labels and gains at least this many.
WORTH_OWN_WINDOW = 20
# People skip and tie on the hard items, so a sample that lacks more of its answers than this says little.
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
    few[order] = np.cumsum(unblinded[order]) <= few_beside(np.cumsum(answered[order]))
    return unblinded & few & (draw < reached)


def few_beside(answers: ArrayLike) -> Floats:
    """How many gaps a sample may step over among so many answers."""
    return FEW + FEW_SHARE * np.asarray(answers)


def closing_times(*, arrived: Floats, draw: Floats, labelled: Floats) -> Floats:
    """The times at which a day's period ends, given the waiting members and when members were labelled.

    Every label closes the period, so that what arrives later cannot undo it. Most of those closings change
    nothing: only the last before a member whose draw is the day's lowest so far is kept. Times are seconds
    since 1970.
    """
    order = np.lexsort((draw, arrived))
    arrived = arrived[order]
    # Draws are below 1, so this starts the running minimum afresh each day.
    by_day = draw[order] - arrived // DAY_SECONDS
    lowest = arrived[by_day == np.minimum.accumulate(by_day)]
    labelled = np.sort(labelled)
    before = np.searchsorted(labelled, lowest)
    return np.unique(labelled[before[before > 0] - 1])


@dataclass(frozen=True)
class Periods:
    """Stretches of traffic in order of arrival, each within one day and with one audit share."""

    sizes: Ints
    shares: Floats
    days: Ints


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
    # The weights of `whole` if the non-responses had their answers too.
    whole_weights: Floats

    @property
    def whole(self) -> Ints:
        return np.r_[self.rows, self.non_response]


def weighted_sample(periods: Periods, members: Members) -> Sample:
    """Per arrival window, the members up to the first that is waiting, weighted by the window's size."""
    cutoff = _cutoffs(periods, members)
    reached = members.draw < cutoff[members.period]
    rows, missing = np.flatnonzero(reached & members.answered), np.flatnonzero(reached & ~members.answered)
    whole = np.r_[rows, missing]
    window = np.unique(cutoff, return_inverse=True)[1]
    sizes = np.bincount(window, periods.sizes)

    def weights(some: Ints) -> Floats:
        own = window[members.period[some]]
        return sizes[own] / np.bincount(own)[own]

    covered = np.isin(window, window[members.period[whole]])
    return Sample(rows, weights(rows), covered, missing, weights(whole))


def _cutoffs(periods: Periods, members: Members) -> Floats:
    """Periods with the same cut-off make one window.

    The audit lane serves the lowest draw of any period, so it has never gone further in a later period than
    in an earlier one. A period that seems further along has had its next members labelled by the priority
    lane. Those are mostly failures, and over many short periods they would add up to a bias.
    """
    own = np.ones(len(periods.sizes))
    np.minimum.at(own, members.period[members.waiting], members.draw[members.waiting])
    shared = np.minimum.accumulate(own)
    _, firsts, day = np.unique(periods.days, return_index=True, return_inverse=True)
    own = np.concatenate([np.minimum.accumulate(part) for part in np.split(own, firsts[1:])])

    def labels_below(cutoff: Floats) -> Ints:
        below = members.answered & (members.draw < cutoff[members.period])
        return np.bincount(day[members.period[below]], minlength=len(firsts))[day]

    alone, together = labels_below(own), labels_below(shared)
    apart = alone - together >= np.maximum(together, WORTH_OWN_WINDOW)
    return np.minimum(np.where(apart, own, shared), periods.shares)


def equal_sample(periods: Periods, members: Members) -> Ints:
    """The members below one cut-off, lowest draw first. Some may be non-responses.

    Every item had the same chance, which certifying needs. The newest periods are left out while the audit
    is so far behind on them that they would cost over half of the labels, or a larger part of the labels
    than they are of the traffic. That choice looks at no answer. Periods with no audit are never spoken for.
    """
    limit = np.where(periods.shares > 0, periods.shares, 1.0)
    np.minimum.at(limit, members.period[members.waiting], members.draw[members.waiting])
    cutoff, traffic = np.minimum.accumulate(limit), np.cumsum(periods.sizes)

    def below(last: int) -> Ints:
        return np.flatnonzero((members.period <= last) & (members.draw < cutoff[last]))

    # Only the last period before each fall of the cut-off can be the best place to stop.
    counts = {int(end): len(below(int(end))) for end in np.flatnonzero(np.diff(cutoff, append=-1.0))}
    if not counts:
        return np.zeros(0, dtype=np.int64)
    enough = max(counts.values()) / 2
    rows = below(max(counts, key=lambda end: (counts[end] >= enough, counts[end] * traffic[end])))
    return rows[np.argsort(members.draw[rows], kind="stable")]
