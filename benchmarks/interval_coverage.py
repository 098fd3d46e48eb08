"""How often each 95% interval holds the population's value, on samples from simulated populations.

python -m benchmarks.interval_coverage [--runs 1000]
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np

from stats import multiselect
from stats.agreement import fleiss_kappa, krippendorff_alpha, tally
from stats.classification import accuracy, average_scores, cohen_kappa, label_scores, mean_absolute_error
from stats.confidence import auroc, brier_score, expected_calibration_error
from stats.confusion import Confusion
from stats.figure import Figure, Floats, Ints

POPULATION = 50_000
# Label shares, and the chance that a rater gives an item's true label and does not guess.
POPULATIONS = {
    "2 labels": ([0.6, 0.4], 0.8),
    "2 labels, one rare": ([0.95, 0.05], 0.9),
    "3 labels, one unused": ([0.6, 0.0, 0.4], 0.8),
    "5 labels": ([0.1, 0.2, 0.3, 0.3, 0.1], 0.6),
    "10 labels": ([0.1] * 10, 0.9),
}
Measure = Callable[[Ints, Floats | None], dict[str, Figure]]


def population(shares: list[float], skill: float, rng: np.random.Generator) -> tuple[Measure, Ints]:
    """A function that measures any rows of a new population, and each row's stratum."""
    k = len(shares)
    truth, *guesses = rng.choice(k, (4, POPULATION), p=shares)
    knows = rng.random((3, POPULATION)) < skill
    raters = np.where(knows, truth, guesses)
    right = raters[0] == raters[1]
    confidence = (3 + rng.binomial(2, np.where(right, 0.8, 0.6))) / 5
    ticks = np.eye(k, dtype=bool)[raters[:2]] | (rng.random((2, POPULATION, k)) < 0.1)

    def measure(rows: Ints, weights: Floats | None) -> dict[str, Figure]:
        table = Confusion.from_codes(raters[0, rows], raters[1, rows], k, weights=weights)
        counts = tally(raters[:, rows], k)
        return {
            "accuracy": accuracy(table),
            "kappa": cohen_kappa(table),
            "weighted kappa": cohen_kappa(table, weighting="quadratic"),
            "MAE": mean_absolute_error(table),
            "label F1": label_scores(table, 0).f1,
            "macro F1": average_scores(table).f1,
            "Fleiss": fleiss_kappa(counts, weights=weights),
            "ordinal alpha": krippendorff_alpha(counts, level="ordinal", weights=weights),
            "ECE": expected_calibration_error(confidence[rows], right[rows], weights=weights),
            "Brier": brier_score(confidence[rows], right[rows], weights=weights),
            "AUROC": auroc(confidence[rows], right[rows], weights=weights),
            "Jaccard": multiselect.mean_jaccard(*ticks[:, rows], weights=weights),
            "micro F1": multiselect.micro_scores(*ticks[:, rows], weights=weights).f1,
            "pooled kappa": multiselect.set_kappa(*ticks[:, rows], weights=weights),
        }

    return measure, raters[1] == 0


def coverage(name: str, *, n: int, stratified: bool, runs: int) -> dict[str, float]:
    """Stratified samples take half their items from those to which the judge gave the first label."""
    rng = np.random.default_rng(1)
    measure, in_first = population(*POPULATIONS[name], rng)
    truth = measure(np.arange(POPULATION), None)
    strata = [np.flatnonzero(in_first), np.flatnonzero(~in_first)] if stratified else [np.arange(POPULATION)]
    each = n // len(strata)
    weights = np.repeat([float(len(stratum)) for stratum in strata], each)
    held: dict[str, list[bool]] = {metric: [] for metric in truth}
    for _ in range(runs):
        rows = np.concatenate([rng.choice(stratum, each) for stratum in strata])
        for metric, figure in measure(rows, weights).items():
            value = truth[metric].value
            if figure.low is not None and figure.high is not None and value is not None:
                held[metric].append(figure.low <= value <= figure.high)
    return {metric: float(np.mean(results)) for metric, results in held.items()}


def table(runs: int) -> Iterator[str]:
    designs = [
        (name, n, stratified)
        for name in POPULATIONS
        for n, stratified in ((30, False), (200, False), (200, True))
    ]
    for index, (name, n, stratified) in enumerate(designs):
        found = coverage(name, n=n, stratified=stratified, runs=runs)
        if not index:
            yield " | ".join(["population", "n", *found])
        size = f"{n}{' stratified' * stratified}"
        yield " | ".join([name, size, *(f"{share:.0%}" for share in found.values())])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    for line in table(parser.parse_args().runs):
        print(line, flush=True)
