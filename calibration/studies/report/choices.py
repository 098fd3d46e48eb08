"""Figures for schemes with one answer out of several: radio, select and likert."""

from collections.abc import Sequence

import numpy as np

from calibration.studies.report.measure import Answers, Claims, Column, Json, Measure, figures, named_scores
from stats.agreement import fleiss_kappa, krippendorff_alpha, tally
from stats.classification import accuracy, average_scores, cohen_kappa, label_scores, mean_absolute_error
from stats.confusion import Confusion, encode
from stats.figure import Figure, Floats, Ints

Codes = Column[Ints]


class Choices(Measure[Ints]):
    headline = ("kappa", "Cohen's kappa")
    plain = ("accuracy", "Accuracy")

    @property
    def k(self) -> int:
        return len(self.scheme.categories)

    def column(self, answers: Answers) -> Codes:
        codes = np.full(self.n, -1, dtype=np.int64)
        codes[list(answers)] = encode(answers.values(), self.scheme.categories)
        return Column(codes >= 0, codes)

    def table(self, first: Codes, second: Codes) -> Confusion:
        return Confusion.from_codes(first.data, second.data, self.k, weights=self.weights)

    def kappas(self, table: Confusion) -> dict[str, Figure]:
        return {"kappa": cohen_kappa(table)}

    def errors(self, table: Confusion) -> dict[str, Figure]:
        return {"accuracy": accuracy(table)}

    def score(self, gold: Codes, judge: Codes, confidence: Floats) -> tuple[Json, Claims]:
        table, both = self.table(gold, judge), gold.answered & judge.answered
        labels = [str(label) for label in self.scheme.categories]
        scores = figures(
            **self.errors(table),
            **self.kappas(table),
            **named_scores(average_scores(table), "{}_macro"),
            **named_scores(average_scores(table, average="weighted"), "{}_weighted"),
        )
        scores["labels"] = labels
        scores["confusion_matrix"] = {
            label: dict(zip(labels, row, strict=True))
            for label, row in zip(labels, table.counts.tolist(), strict=True)
        }
        scores["per_label"] = {
            labels[place]: figures(**named_scores(label_scores(table, place)))
            | {"support": int(table.counts[place].sum())}
            for place in table.used
        }
        return scores, Claims(confidence[both], (gold.data == judge.data)[both], self.weights[both])

    def pair(self, first: Codes, second: Codes) -> dict[str, Figure]:
        return self.kappas(self.table(first, second))

    def panel(self, columns: Sequence[Codes]) -> dict[str, Figure]:
        counts = tally(np.reshape([column.data for column in columns], (len(columns), self.n)), self.k)
        return {"fleiss": fleiss_kappa(counts, weights=self.weights), **self.alphas(counts)}

    def alphas(self, counts: Floats) -> dict[str, Figure]:
        return {"alpha": krippendorff_alpha(counts, weights=self.weights)}

    def likeness(self) -> Floats:
        """How close each label is to each other."""
        return np.eye(self.k)

    def closeness(self, first: Codes, second: Codes) -> Floats:
        return np.where(first.answered & second.answered, self.likeness()[first.data, second.data], np.nan)


class Scale(Choices):
    headline = ("kappa_quadratic", "Quadratic-weighted kappa")
    alpha_metric = "interval"

    def kappas(self, table: Confusion) -> dict[str, Figure]:
        return super().kappas(table) | {
            "kappa_linear": cohen_kappa(table, weighting="linear"),
            "kappa_quadratic": cohen_kappa(table, weighting="quadratic"),
        }

    def errors(self, table: Confusion) -> dict[str, Figure]:
        return super().errors(table) | {"mae": mean_absolute_error(table, points=self.scheme.categories)}

    def alphas(self, counts: Floats) -> dict[str, Figure]:
        points = self.scheme.categories
        return {
            "alpha": krippendorff_alpha(counts, level="interval", points=points, weights=self.weights),
            "alpha_ordinal": krippendorff_alpha(counts, level="ordinal", weights=self.weights),
        }

    def likeness(self) -> Floats:
        points = np.array(self.scheme.categories, dtype=float)
        return 1 - (np.subtract.outer(points, points) / np.ptp(points)) ** 2
