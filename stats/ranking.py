"""A model that ranks items by how likely they are to be what reviewers look for."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from stats.features import Encoder, Fields
from stats.figure import Figure, Floats, Ints, ratio
from stats.non_response import Responses
from stats.resampling import resample

MIN_LABELS = 20
MAX_WORDS = 5000
REASONS = 5
# What a reason must add to the log-odds to be worth a mention.
MIN_REASON = 0.05
TOP_SHARE = 0.2
# Before any label, going from no dissent to all other judges dissenting adds this to the log-odds.
DISSENT_WEIGHT = 3.0
# A column is stretched by this, so that the penalty hardly holds its weight back.
TRUSTED = 4.0


@dataclass(frozen=True, slots=True)
class Case:
    """An item as the ranker sees it."""

    fields: Fields
    text: str = ""
    # The share of judges that point to the target, where there are any.
    hint: float = 0.0


class Reason(NamedTuple):
    kind: Literal["hint", "high", "low", "field", "word"]
    name: str


def dissent(verdict: Any, others: Sequence[Any]) -> float:
    """The share of the other judges who answered and disagree with the verdict."""
    answers = [other for other in others if other is not None]
    return sum(other != verdict for other in answers) / len(answers) if answers else 0.0


def refit_is_due(labels: int, fitted_on: int) -> bool:
    return labels >= max(MIN_LABELS, fitted_on + max(10, fitted_on // 10))


@dataclass(frozen=True)
class Ranker:
    """Logistic regression on the judges' hint, the fields, and TF-IDF of the text, in that order."""

    encoder: Encoder
    words: Sequence[str]
    rarity: Sequence[float]
    weights: Sequence[float]
    intercept: float

    @classmethod
    def untrained(cls) -> Self:
        """Follows the judges' hint alone."""
        return cls(Encoder([], []), [], [], [DISSENT_WEIGHT / TRUSTED], -2.0)

    @classmethod
    def fit(cls, cases: Sequence[Case], hits: ArrayLike) -> Self:
        """Stays untrained until there are enough labels, of both kinds."""
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression

        hit = np.asarray(hits, dtype=bool)
        if len(hit) < MIN_LABELS or hit.all() or not hit.any():
            return cls.untrained()
        vectoriser = TfidfVectorizer(min_df=3, max_df=0.9, max_features=MAX_WORDS, stop_words="english")
        try:
            vectoriser.fit([case.text for case in cases])
            words, rarity = vectoriser.get_feature_names_out().tolist(), vectoriser.idf_.tolist()
        except ValueError:  # no word is common enough to learn from
            words, rarity = [], []
        blank = cls(Encoder.fit([case.fields for case in cases]), words, rarity, [], 0.0)
        model = LogisticRegression(C=0.5, max_iter=300).fit(blank._columns(cases), hit)
        weights = model.coef_[0]
        if not any(case.hint for case in cases):
            weights[0] = DISSENT_WEIGHT / TRUSTED
        return cls(blank.encoder, words, rarity, weights.tolist(), float(model.intercept_[0]))

    def score(self, cases: Sequence[Case]) -> Floats:
        return self._chance(self._columns(cases))

    def explain(self, cases: Sequence[Case]) -> list[tuple[float, list[Reason]]]:
        """Each case's score, and what raises it most."""
        columns, weights = self._columns(cases), np.asarray(self.weights)
        explained = []
        for chance, start, end in zip(
            self._chance(columns), columns.indptr, columns.indptr[1:], strict=False
        ):
            places, values = columns.indices[start:end], columns.data[start:end]
            gains = weights[places] * values
            best = [i for i in np.argsort(-gains)[:REASONS] if gains[i] >= MIN_REASON]
            explained.append((float(chance), [self._reason(places[i], values[i]) for i in best]))
        return explained

    def _reason(self, column: int, value: float) -> Reason:
        first_word = len(self.weights) - len(self.words)
        if column >= first_word:
            return Reason("word", self.words[column - first_word])
        if not column:
            return Reason("hint", "")
        field = self.encoder.field_of(column - 1)
        if column > len(self.encoder.numbers):
            return Reason("field", field)
        return Reason("high" if value > 0 else "low", field)

    def _chance(self, columns: Any) -> Floats:
        return 1 / (1 + np.exp(-(columns @ np.asarray(self.weights) + self.intercept)))

    def _columns(self, cases: Sequence[Case]) -> Any:
        from scipy import sparse
        from sklearn.feature_extraction.text import TfidfVectorizer

        hints = TRUSTED * np.array([case.hint for case in cases])
        fields = self.encoder.transform([case.fields for case in cases])
        parts = [sparse.csr_matrix(np.column_stack([hints, fields]))]
        if self.words and not cases:
            parts.append(sparse.csr_matrix((0, len(self.words))))
        elif self.words:
            vectoriser = TfidfVectorizer(vocabulary=self.words, sublinear_tf=True)
            vectoriser.idf_ = np.asarray(self.rarity)
            parts.append(vectoriser.transform([case.text for case in cases]))
        return sparse.hstack(parts, format="csr")

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "encoder": Encoder(**stored["encoder"])})


def bounded_lift(scores: Floats, hits: Ints, responses: Responses) -> Figure:
    """The lift, with an interval that holds whether or not the non-responses are hits."""
    given, weights = responses.answered, responses.whole_weights

    def filled(best: bool) -> list[Figure]:
        raises_it = _in_top(scores, weights) > TOP_SHARE
        return [lift(scores, np.where(given, hits, raises_it == best), weights=weights)]

    answered = lift(scores[given], hits[given], weights=responses.weights[given])
    return responses.bound([answered], filled)[0].figure


def _in_top(scores: Floats, weights: Floats) -> Floats:
    edge = np.quantile(scores, 1 - TOP_SHARE, weights=weights, method="inverted_cdf")
    above, tied = scores > edge, scores == edge
    # Items tied at the edge share what is left of the fifth.
    return above + tied * (TOP_SHARE * weights.sum() - weights @ above) / (weights @ tied)


def lift(scores: Floats, hits: Ints, *, weights: Floats) -> Figure:
    """How many times as common hits are in the top fifth by score as in the whole sample."""
    if not len(scores):
        return Figure.undefined("No audit label can test the ranking yet.")
    top = _in_top(scores, weights)
    sums = resample(np.column_stack([top * hits, top, hits, np.ones(len(hits))]), weights=weights)
    return sums.figure(
        lambda total: np.minimum(ratio(total[:, 0] * total[:, 3], total[:, 1] * total[:, 2]), 1 / TOP_SHARE),
        if_undefined="The audit has not met such an item yet.",
    )
