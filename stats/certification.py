"""A confidence threshold above which a judge's error is at most a tolerated share.

This is Learn then Test (Angelopoulos et al. 2021) with exact binomial tests in a fixed sequence. The score
and the candidate thresholds must be fixed without sight of the labels that test them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from stats.audit import Mask
from stats.classification import cohen_kappa
from stats.confusion import Confusion
from stats.features import Fields
from stats.figure import Floats, Ints
from stats.jury import ABSTAINED, Jury
from stats.non_response import UNKNOWN
from stats.production import round_up

TRAINING_LABELS = 100
RARE_LABELS_TO_TELL = 10
STEPS = 50
# The sequence starts where this many times the fewest labels that could pass are expected. Any stricter,
# and one unlucky error ends it at once.
HEADROOM = 4
# Where it ends early all the same, it starts afresh at these shares of the traffic, each with this part of
# the risk. That saves a good judge whose confidence says little.
FRESH_STARTS, FRESH_RISK = (0.25, 0.5, 1.0), 0.02
MIN_TO_FORECAST, MAX_FORECAST = 20, 20_000


def borrowed_for_training(other_labels: int, audit_labels: int) -> int:
    """How many audit labels train the score instead of testing it, given the other labels that there are."""
    return max(0, min(TRAINING_LABELS - other_labels, audit_labels // 4))


def risk_to_spend(checkpoints: Sequence[int], labels: int, last_look: int, risk: float) -> float:
    """The part of `risk` that a look at this many labels may use; 0 if it has reached no new checkpoint.

    Each checkpoint has an equal part. One that went by without a look passes its part on.
    """
    return risk * sum(last_look < checkpoint <= labels for checkpoint in checkpoints) / len(checkpoints)


@dataclass(frozen=True)
class Evidence:
    """Candidate thresholds, strictest first, and how each fared on the test labels."""

    thresholds: Floats
    shares: Floats  # of the traffic, at or above each threshold
    accepted: Ints
    wrong: Ints
    labels: int

    @classmethod
    def gather(cls, *, traffic: Floats, confidence: Floats, wrong: Mask) -> Self:
        """The candidates are quantiles of `traffic`: the confidences of items that are not under test."""
        quantiles = np.sort(traffic)[np.arange(STEPS) * len(traffic) // STEPS] if len(traffic) else traffic
        thresholds = np.unique(quantiles[quantiles > 0])[::-1]
        accepted = confidence >= thresholds[:, None]
        shares = (traffic >= thresholds[:, None]).sum(1) / max(len(traffic), 1)
        return cls(thresholds, shares, accepted.sum(1), (accepted & wrong).sum(1), len(confidence))

    def certify(self, *, error: float, risk: float) -> int | None:
        """The position of the loosest threshold whose error is at most `error`, except with chance `risk`."""
        from scipy.special import bdtr

        if not len(self.thresholds):
            return None
        fewest = fewest_labels(error=error, risk=risk)
        wanted = min(HEADROOM * fewest, max(fewest, self.labels / 2))
        first = min(wanted / max(self.labels, 1), 1.0)
        starts = np.searchsorted(self.shares, np.maximum(first, [0, *FRESH_STARTS])).clip(
            max=len(self.shares) - 1
        )
        parts = [1 - FRESH_RISK * len(FRESH_STARTS), *[FRESH_RISK] * len(FRESH_STARTS)]
        given = risk * np.bincount(starts, parts, len(self.shares))
        loosest, level = None, 0.0
        for place, chance in enumerate(bdtr(self.wrong, self.accepted, error)):
            level += given[place]
            # A test that passes hands its level on to the next. One that fails has spent it (Wiens 2003).
            loosest, level = (place, level) if level and chance <= level else (loosest, 0.0)
        return loosest

    def labels_missing(self, *, error: float, risk: float) -> int | None:
        """About how many more labels would certify something if errors keep their rate, if any would."""
        # Any judge is right on a handful of items now and then, which promises nothing.
        solid = self.accepted >= min(MIN_TO_FORECAST, self.labels / 2)
        labels = max(self.labels, 1)
        while (labels := math.ceil(labels * 1.1)) <= MAX_FORECAST:
            growth = labels / max(self.labels, 1)
            accepted, wrong = (np.rint(n[solid] * growth).astype(int) for n in (self.accepted, self.wrong))
            later = Evidence(self.thresholds[solid], self.shares[solid], accepted, wrong, labels)
            if later.certify(error=error, risk=risk) is not None:
                return round_up(labels - self.labels)
        return None


def fewest_labels(*, error: float, risk: float) -> int:
    """How many accepted labels it takes to certify a judge that makes no mistake on them."""
    return math.ceil(math.log(risk) / math.log1p(-error))


@dataclass(frozen=True)
class Judged:
    """Items with their judges' votes, their fields and, where people have labelled them, their gold."""

    votes: Ints
    fields: Sequence[Fields]
    gold: Ints

    def __len__(self) -> int:
        return len(self.votes)

    def __getitem__(self, rows: slice) -> "Judged":
        return Judged(self.votes[rows], self.fields[rows], self.gold[rows])

    def only(self, rows: Ints) -> "Judged":
        gold = self.gold[rows] if len(self.gold) else self.gold
        return Judged(self.votes[rows], [self.fields[row] for row in rows], gold)

    def answered(self) -> "Judged":
        return self.only(np.flatnonzero(self.gold != UNKNOWN))

    def __add__(self, other: "Judged") -> "Judged":
        votes, gold = np.concatenate([self.votes, other.votes]), np.concatenate([self.gold, other.gold])
        return Judged(votes, [*self.fields, *other.fields], gold)


@dataclass(frozen=True)
class Trial:
    jury: Jury
    evidence: Evidence
    trained_on: int
    # Per test item: what the jury said, how sure it was, and whether it erred.
    predicted: Ints
    confidence: Floats
    wrong: Mask


def run_trial(*, audit: Judged, others: Judged, traffic: Judged, labels: int) -> Trial:
    """Learn a confidence from `others`, topped up from the end of `audit`, and test it on the rest.

    `traffic` is a random sample of items outside `audit`, which need no labels. An audit item whose gold is
    `UNKNOWN` counts as an error, so the promise holds whatever the reason that it has none.
    """
    split = len(audit) - borrowed_for_training(len(others), len(audit))
    test, borrowed = audit[:split], audit[split:]
    training, outside = others + borrowed.answered(), traffic + borrowed
    jury = Jury.fit(training.votes, training.fields, training.gold, labels=labels)
    predicted, confidence = jury.predict(test.votes, test.fields)
    wrong = (predicted != test.gold) | (test.gold == UNKNOWN)
    _, usual = jury.predict(outside.votes, outside.fields)
    if is_no_better_than_chance(others + audit.answered(), labels):
        usual = usual[:0]
    evidence = Evidence.gather(traffic=usual, confidence=confidence, wrong=wrong)
    return Trial(jury, evidence, len(training), predicted, confidence, wrong)


def is_no_better_than_chance(items: Judged, labels: int) -> bool:
    """Whether the judges' plurality fails to show a kappa above 0, on labels that vary enough to tell.

    Where failures are rarer than the tolerated error, a judge that passes everything would keep the promise,
    and hide every failure. Refusing it only ever certifies less, so the promise is not touched.
    """
    if len(items) - np.bincount(items.gold, minlength=labels).max() < RARE_LABELS_TO_TELL:
        return False
    counts = (items.votes[:, :, None] == np.arange(labels)).sum(1)
    plurality = np.where(counts.any(1), counts.argmax(1), ABSTAINED)
    return (cohen_kappa(Confusion.from_codes(items.gold, plurality, labels)).low or 0) <= 0
