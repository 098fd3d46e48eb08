"""A label and a confidence, learnt from several judges' verdicts and an item's fields."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from stats.audit import Mask
from stats.features import Encoder, Fields
from stats.figure import Floats, Ints

# In a table of votes, which has a row per item and a column per judge, a label is its position.
ABSTAINED = -1
NOT_ASKED = -2

# The priors, in log-odds. Before any label, a unanimous jury is right about 88% of the time between two
# labels, judges count equally, and fields say nothing. A hundred labels then go a long way.
JURY_WEIGHT = 2.0
JURY_SPREAD = 1.0
JUDGE_SPREAD = 0.25
LABEL_SPREAD = 0.7
VALUE_SPREAD = 0.35
NUMBER_SPREAD = 0.12
# With more ways than this for the remaining judges to vote, the next one is simply asked.
MAX_COMPLETIONS = 256


@dataclass(frozen=True)
class Jury:
    """A conditional logit: a label scores the weights of the judges who gave it, plus the fields' effects."""

    encoder: Encoder
    judge_weights: Floats
    effects: Floats  # (1 + columns, labels)

    @classmethod
    def fit(cls, votes: Ints, fields: Sequence[Fields], gold: Ints, *, labels: int) -> Self:
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        encoder = Encoder.fit(fields)
        columns = _with_constant(encoder.transform(fields))
        given = (votes[:, :, None] == np.arange(labels)).astype(float)
        truth = np.eye(labels)[gold]
        judges = votes.shape[1]
        spread = np.repeat(
            [LABEL_SPREAD, NUMBER_SPREAD, VALUE_SPREAD], [1, len(encoder.numbers), len(encoder.values)]
        )[:, None]

        # Parameters are in units of their priors' spread, so the penalty is their squared length.
        def unpack(units: Floats) -> tuple[Floats, Floats]:
            weights = (JURY_WEIGHT + JURY_SPREAD * units[0]) / judges + JUDGE_SPREAD * units[1 : 1 + judges]
            return weights, spread * units[1 + judges :].reshape(-1, labels)

        def loss(units: Floats) -> tuple[float, Floats]:
            weights, effects = unpack(units)
            log_chance = log_softmax(weights @ given + columns @ effects, axis=1)
            excess = np.exp(log_chance) - truth
            by_judge = np.einsum("ijk,ik->j", given, excess)
            slope = np.r_[
                JURY_SPREAD * by_judge.mean(),
                JUDGE_SPREAD * by_judge,
                (spread * (columns.T @ excess)).ravel(),
            ]
            return units @ units / 2 - (log_chance * truth).sum(), slope + units

        start = np.zeros(1 + judges + columns.shape[1] * labels)
        return cls(encoder, *unpack(minimize(loss, start, jac=True, method="L-BFGS-B").x))

    def predict(self, votes: Ints, fields: Sequence[Fields]) -> tuple[Ints, Floats]:
        """Each item's likeliest label and its chance, which is 0 if no judge gave that label."""
        return self._predict(votes, self._leanings(fields))

    def decide(self, votes: Ints, fields: Sequence[Fields], threshold: float) -> tuple[Ints, Floats, Mask]:
        """As `predict`, and whether the outcome stands whatever the judges not yet asked would say.

        The outcome is the label if its confidence reaches the threshold, and otherwise "ask a person".
        """
        leanings = self._leanings(fields)
        label, confidence = self._predict(votes, leanings)
        outcome = np.where(confidence >= threshold, label, ABSTAINED)
        final = np.ones(len(votes), dtype=bool)
        choices = range(ABSTAINED, self.effects.shape[1])
        patterns, pattern_of = np.unique(votes == NOT_ASKED, axis=0, return_inverse=True)
        for index, unasked in enumerate(patterns):
            rows = np.flatnonzero(pattern_of.ravel() == index)
            if len(choices) ** int(unasked.sum()) > MAX_COMPLETIONS:
                final[rows] = False
                continue
            for completion in product(choices, repeat=int(unasked.sum())):
                completed = votes[rows]
                completed[:, unasked] = completion
                other, chance = self._predict(completed, leanings[rows])
                final[rows] &= np.where(chance >= threshold, other, ABSTAINED) == outcome[rows]
        return label, confidence, final

    def _leanings(self, fields: Sequence[Fields]) -> Floats:
        return _with_constant(self.encoder.transform(fields)) @ self.effects

    def _predict(self, votes: Ints, leanings: Floats) -> tuple[Ints, Floats]:
        scores = leanings + self.judge_weights @ (votes[:, :, None] == np.arange(leanings.shape[1]))
        label = scores.argmax(1)
        chance = 1 / np.exp(scores - scores.max(1, keepdims=True)).sum(1)
        # Rounded, so that equal items fall on the same side of a threshold in batches of any size.
        return label, np.where((votes == label[:, None]).any(1), chance.round(9), 0.0)

    def as_dict(self) -> dict[str, Any]:
        return {
            "encoder": asdict(self.encoder),
            "judge_weights": self.judge_weights.tolist(),
            "effects": self.effects.tolist(),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            Encoder(**stored["encoder"]), np.array(stored["judge_weights"]), np.array(stored["effects"])
        )


def _with_constant(columns: Floats) -> Floats:
    return np.column_stack([np.ones(len(columns)), columns])
