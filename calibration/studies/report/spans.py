"""Figures for span schemes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from calibration.studies.report.measure import (
    Answers,
    Claims,
    Column,
    Json,
    Measure,
    Ratings,
    figures,
    named_scores,
    pair_means,
)
from stats.figure import Figure, Floats
from stats.marks import pooled_agreement
from stats.span_agreement import (
    CHANCE_PAIRINGS,
    character_kappa,
    character_scores,
    differing_characters,
    gamma,
    mean_iou,
    span_f1_by_item,
    span_scores,
)
from stats.spans import IOU_THRESHOLD, Matches, SpanTable, match_spans


@dataclass(frozen=True, eq=False)
class Marks:
    table: SpanTable
    answers: list[Sequence[Json]]


Marked = Column[Marks]


class Overlap:
    """Two raters' spans on the items that both answered. Several figures rest on each part of it."""

    def __init__(self, first: Marked, second: Marked) -> None:
        self.both = first.answered & second.answered
        self.tables = first.data.table.on(self.both), second.data.table.on(self.both)

    @cached_property
    def matches(self) -> Matches:
        return match_spans(*self.tables)

    @cached_property
    def differing(self) -> Floats:
        return differing_characters(*self.tables)


class Spans(Measure[Marks]):
    headline = ("kappa", "Character kappa")
    plain = ("f1", "Span F1")
    notes = {"experimental": False, "iou_threshold": IOU_THRESHOLD}

    def __init__(self, ratings: Ratings) -> None:
        super().__init__(ratings)
        self.lengths = np.array(ratings.lengths, dtype=np.int64)
        self.overlaps: dict[tuple[Marks, Marks], Overlap] = {}

    def column(self, answers: Answers) -> Marked:
        answered, lists = self.listed(answers)
        return Column(answered, Marks(SpanTable.of(lists, self.scheme.names), lists))

    def overlap(self, first: Marked, second: Marked) -> Overlap:
        if (key := (first.data, second.data)) not in self.overlaps:
            self.overlaps[key] = Overlap(first, second)
        return self.overlaps[key]

    def score(self, gold: Marked, judge: Marked, confidence: Floats) -> tuple[Json, Claims]:
        overlap = self.overlap(gold, judge)
        both, (wanted, given), matches = overlap.both, overlap.tables, overlap.matches
        weights = self.weights[both]
        scores = figures(
            **named_scores(span_scores(wanted, given, matches, weights=weights)),
            mean_iou=mean_iou(wanted, matches, weights=weights),
            kappa=character_kappa(wanted, given, overlap.differing, self.lengths[both], weights=weights),
            **named_scores(
                character_scores(wanted, given, overlap.differing, weights=weights), "character_{}"
            ),
        )
        found = len(matches.iou)
        scores |= {"tp": found, "fp": len(given.item) - found, "fn": len(wanted.item) - found}
        scores |= {"n_instances": given.n}
        # Each span is a claim of its own.
        stated = np.array(
            [span["confidence"] for answer in judge.data.answers for span in answer], dtype=float
        )
        correct = np.bincount(matches.second, minlength=len(given.item)) > 0
        return scores, Claims(stated[both[judge.data.table.item]], correct, weights[given.item])

    def pair(self, first: Marked, second: Marked) -> dict[str, Figure]:
        overlap = self.overlap(first, second)
        weights, lengths = self.weights[overlap.both], self.lengths[overlap.both]
        return {
            "kappa": character_kappa(*overlap.tables, overlap.differing, lengths, weights=weights),
            "span_f1": span_scores(*overlap.tables, overlap.matches, weights=weights).f1,
            "gamma": gamma(*overlap.tables, lengths, weights=weights),
        }

    def panel(self, columns: Sequence[Marked]) -> dict[str, Figure]:
        differing = np.zeros(self.n)
        for first, second in combinations(columns, 2):
            overlap = self.overlap(first, second)
            differing[overlap.both] += overlap.differing
        nothing = np.zeros((self.n, len(self.scheme.names)))
        fleiss, alpha = pooled_agreement(
            sum((column.data.table.characters for column in columns), nothing),
            differing=differing,
            raters=self.raters(columns),
            units=self.lengths.astype(float),
            weights=self.weights,
        )
        return {"fleiss": fleiss, "alpha": alpha}

    def closeness(self, first: Marked, second: Marked) -> Floats:
        overlap, close = self.overlap(first, second), np.full(self.n, np.nan)
        close[overlap.both] = span_f1_by_item(*overlap.tables, overlap.matches)
        return close

    def summaries(self, pairs: list[Json], iaa: Json) -> Json:
        return {
            "span_f1": pair_means(pairs, "span_f1", "mean"),
            "gamma": pair_means(pairs, "gamma", "gamma")
            | {"n_pairs": len(pairs), "n_samples": CHANCE_PAIRINGS, "approximate": True},
            # Potato's name. The units here are characters.
            "token_kappa": {
                "cohen": iaa["cohen"],
                "fleiss": iaa["fleiss"],
                "krippendorff": iaa["krippendorff"],
                "n_segments": int(self.lengths.sum()),
            },
        }
