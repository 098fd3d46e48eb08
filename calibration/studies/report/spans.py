"""Figures for span schemes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from calibration.studies.report.measure import (
    Answers,
    Claims,
    Column,
    Json,
    Mask,
    Measure,
    Ratings,
    figures,
    named_scores,
    pair_means,
)
from stats.figure import Figure, Floats
from stats.marks import pooled_agreement
from stats.span_agreement import (
    character_kappa,
    character_scores,
    differing_characters,
    gamma,
    mean_iou,
    span_f1_by_item,
    span_scores,
)
from stats.spans import IOU_THRESHOLD, SpanTable, match_spans


@dataclass(frozen=True)
class Marks:
    table: SpanTable
    answers: list[Sequence[Json]]


Marked = Column[Marks]


class Spans(Measure[Marks]):
    headline = ("kappa", "Character kappa")
    plain = ("f1", "Span F1")

    def __init__(self, ratings: Ratings) -> None:
        super().__init__(ratings)
        self.lengths = np.array(ratings.lengths, dtype=np.int64)

    def column(self, answers: Answers) -> Marked:
        answered, lists = self.listed(answers)
        return Column(answered, Marks(SpanTable.of(lists, self.scheme.names), lists))

    @staticmethod
    def shared(first: Marked, second: Marked) -> tuple[Mask, SpanTable, SpanTable]:
        both = first.answered & second.answered
        return both, first.data.table.on(both), second.data.table.on(both)

    def score(self, gold: Marked, judge: Marked, confidence: Floats) -> tuple[Json, Claims]:
        both, wanted, given = self.shared(gold, judge)
        weights, matches = self.weights[both], match_spans(wanted, given)
        scores = figures(
            **named_scores(span_scores(wanted, given, matches, weights=weights)),
            mean_iou=mean_iou(wanted, matches, weights=weights),
            kappa=character_kappa(wanted, given, self.lengths[both], weights=weights),
            **named_scores(character_scores(wanted, given, weights=weights), "character_{}"),
        )
        found = len(matches.iou)
        scores |= {"tp": found, "fp": len(given.item) - found, "fn": len(wanted.item) - found}
        scores |= {"n_instances": given.n, "iou_threshold": IOU_THRESHOLD}
        # Each span is a claim of its own.
        stated = np.array(
            [span["confidence"] for answer in judge.data.answers for span in answer], dtype=float
        )
        correct = np.bincount(matches.second, minlength=len(given.item)) > 0
        return scores, Claims(stated[both[judge.data.table.item]], correct, weights[given.item])

    def pair(self, first: Marked, second: Marked) -> dict[str, Figure]:
        both, one, other = self.shared(first, second)
        weights, lengths = self.weights[both], self.lengths[both]
        return {
            "kappa": character_kappa(one, other, lengths, weights=weights),
            "span_f1": span_scores(one, other, match_spans(one, other), weights=weights).f1,
            "gamma": gamma(one, other, lengths, weights=weights),
        }

    def panel(self, columns: Sequence[Marked]) -> dict[str, Figure]:
        differing = np.zeros(self.n)
        for first, second in combinations(columns, 2):
            both, one, other = self.shared(first, second)
            differing[both] += differing_characters(one, other)
        nothing = np.zeros((self.n, len(self.scheme.names)))
        fleiss, alpha = pooled_agreement(
            sum((column.data.table.characters for column in columns), nothing),
            differing=differing,
            raters=sum((column.answered for column in columns), np.zeros(self.n)),
            units=self.lengths.astype(float),
            weights=self.weights,
        )
        return {"fleiss": fleiss, "alpha": alpha}

    def closeness(self, first: Marked, second: Marked) -> Floats:
        both, one, other = self.shared(first, second)
        close = np.full(self.n, np.nan)
        close[both] = span_f1_by_item(one, other, match_spans(one, other))
        return close

    def summaries(self, pairs: list[Json], iaa: Json) -> Json:
        return {
            "span_f1": pair_means(pairs, "span_f1", "mean"),
            "gamma": pair_means(pairs, "gamma", "gamma") | {"n_pairs": len(pairs), "approximate": True},
            # Potato's name. The units here are characters.
            "token_kappa": {
                "cohen": iaa["cohen"],
                "fleiss": iaa["fleiss"],
                "krippendorff": iaa["krippendorff"],
                "n_segments": int(self.lengths.sum()),
            },
        }
