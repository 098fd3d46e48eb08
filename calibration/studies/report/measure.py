"""What the report needs to know of a type of scheme, and the shape in which it writes figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from annotation.schemes import Scheme
from stats.classification import Scores
from stats.figure import Figure, Floats

Data = TypeVar("Data")
Json = dict[str, Any]
Mask = NDArray[np.bool_]
# One rater's answers, by the item's position in the sample. An abstention or a tie is absent.
Answers = Mapping[int, Any]


@dataclass(frozen=True)
class Ratings:
    """All that was said of a study's sample under one scheme."""

    scheme: Scheme
    # How many of the study's items each sampled item stands for.
    weights: Floats
    gold: Answers
    people: Mapping[str, Answers]
    judges: Mapping[str, Answers]
    confidence: Mapping[str, Floats]
    # For spans: the length of each item's text, with offsets counted through all of it.
    lengths: Sequence[int] = ()
    # False when the labelled items are mostly a part of the sample that a queue or a person picked.
    representative: bool = True


@dataclass(frozen=True)
class Column(Generic[Data]):
    """One rater's answers as arrays over the whole sample."""

    answered: Mask
    data: Data


@dataclass(frozen=True)
class Claims:
    """What a judge asserted, how sure it was, and whether gold bears it out."""

    confidence: Floats
    correct: Mask
    weights: Floats


class Measure(Generic[Data]):
    """The figures of one type of scheme. Two columns are compared on the items that both answered."""

    # The key of the chance-corrected figure that judges are ranked by, and its name in words.
    headline: ClassVar[tuple[str, str]]
    # The same for the plain figure that is shown beside it.
    plain: ClassVar[tuple[str, str]]
    alpha_metric: ClassVar[str] = "nominal"
    # Further keys of the scheme's part of the report.
    notes: ClassVar[Json] = {}

    def __init__(self, ratings: Ratings) -> None:
        self.scheme: Any = ratings.scheme
        self.weights = ratings.weights
        self.n = len(ratings.weights)

    def column(self, answers: Answers) -> Column[Data]:
        raise NotImplementedError

    def score(self, gold: Column[Data], judge: Column[Data], confidence: Floats) -> tuple[Json, Claims]:
        """A judge's figures against gold."""
        raise NotImplementedError

    def pair(self, first: Column[Data], second: Column[Data]) -> dict[str, Figure]:
        """The agreement of two raters. It has at least `kappa`."""
        raise NotImplementedError

    def panel(self, columns: Sequence[Column[Data]]) -> dict[str, Figure]:
        """The agreement of any number of raters. It has at least `fleiss` and `alpha`."""
        raise NotImplementedError

    def closeness(self, first: Column[Data], second: Column[Data]) -> Floats:
        """From 0 to 1 on each item; NaN where either gave no answer."""
        raise NotImplementedError

    def summaries(self, pairs: list[Json], iaa: Json) -> Json:
        """Further blocks of `iaa`, under Potato's names."""
        return {}

    def raters(self, columns: Sequence[Column[Data]]) -> Floats:
        """How many of the columns answer each item."""
        return (
            np.array([column.answered for column in columns], dtype=float)
            .reshape(len(columns), self.n)
            .sum(0)
        )

    def listed(self, answers: Answers) -> tuple[Mask, list[Any]]:
        """For answers that are lists: which items have one, and a list for every item."""
        answered = np.zeros(self.n, dtype=bool)
        answered[list(answers)] = True
        return answered, [answers.get(item, ()) for item in range(self.n)]


def figures(**named: Figure) -> Json:
    """Each figure's value under its name, and the whole figure under `intervals`."""
    whole = {name: figure.as_dict() for name, figure in named.items()}
    return {name: figure["value"] for name, figure in whole.items()} | {"intervals": whole}


def named_scores(scores: Scores, pattern: str = "{}") -> dict[str, Figure]:
    return {pattern.format(name): getattr(scores, name) for name in ("precision", "recall", "f1")}


def pair_means(pairs: list[Json], figure: str, overall: str) -> Json:
    """The plain mean of a figure over all pairs of raters, and over each kind of pair."""

    def mean_of(kind: str | None) -> float | None:
        values = [pair[figure] for pair in pairs if kind in (None, pair["kind"]) and pair[figure] is not None]
        return round(float(np.mean(values)), 6) if values else None

    kinds = ("human_llm", "llm_llm", "human_human")
    return {overall: mean_of(None)} | {f"mean_{kind}": mean_of(kind) for kind in kinds}
