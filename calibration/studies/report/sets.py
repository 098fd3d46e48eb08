"""Figures for multiselect schemes."""

from collections.abc import Sequence

import numpy as np

from calibration.studies.report.measure import (
    Answers,
    Claims,
    Column,
    Json,
    Measure,
    figures,
    named_scores,
    pair_means,
)
from stats import multiselect
from stats.classification import cohen_kappa, label_scores
from stats.figure import Figure, Floats
from stats.multiselect import Ticks

Ticked = Column[Ticks]


class Sets(Measure[Ticks]):
    headline = ("kappa", "Pooled kappa")
    plain = ("mean_jaccard", "Mean Jaccard")

    def column(self, answers: Answers) -> Ticked:
        answered, lists = self.listed(answers)
        return Column(answered, multiselect.encode_sets(lists, self.scheme.names))

    def score(self, gold: Ticked, judge: Ticked, confidence: Floats) -> tuple[Json, Claims]:
        both = gold.answered & judge.answered
        wanted, given, weights = gold.data[both], judge.data[both], self.weights[both]
        scores = figures(
            exact_match_accuracy=multiselect.exact_match(wanted, given, weights=weights),
            mean_jaccard=multiselect.mean_jaccard(wanted, given, weights=weights),
            kappa=multiselect.set_kappa(wanted, given, weights=weights),
            **named_scores(multiselect.macro_scores(wanted, given, weights=weights), "{}_macro"),
            **named_scores(multiselect.micro_scores(wanted, given, weights=weights), "{}_micro"),
        )
        tables = multiselect.label_tables(wanted, given, weights=weights)
        scores["labels"] = list(self.scheme.names)
        scores["per_label"] = {
            label: figures(**named_scores(label_scores(table, 0)), kappa=cohen_kappa(table))
            | {"support": int(table.counts[0].sum())}
            for label, table in zip(self.scheme.names, tables, strict=True)
        }
        return scores, Claims(confidence[both], (wanted == given).all(1), weights)

    def pair(self, first: Ticked, second: Ticked) -> dict[str, Figure]:
        both = first.answered & second.answered
        one, other, weights = first.data[both], second.data[both], self.weights[both]
        return {
            "kappa": multiselect.set_kappa(one, other, weights=weights),
            "jaccard": multiselect.mean_jaccard(one, other, weights=weights),
        }

    def panel(self, columns: Sequence[Ticked]) -> dict[str, Figure]:
        ticks = np.zeros((self.n, len(self.scheme.names)))
        for column in columns:
            ticks += column.data
        fleiss, alpha = multiselect.set_agreement(ticks, self.raters(columns), weights=self.weights)
        return {"fleiss": fleiss, "alpha": alpha}

    def closeness(self, first: Ticked, second: Ticked) -> Floats:
        return np.where(
            first.answered & second.answered, multiselect.jaccard(first.data, second.data), np.nan
        )

    def summaries(self, pairs: list[Json], iaa: Json) -> Json:
        return {"jaccard": pair_means(pairs, "jaccard", "mean_jaccard")}
