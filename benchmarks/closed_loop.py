"""Are the production figures true, and does the hand-off keep its promise? Seeded, on public data.

    python -m benchmarks.closed_loop [coverage gain handoff drift queue] [--runs N]

It runs the product's own sampling, estimation, certification, drift and ranking code, and exits with 1 if a
target is missed. No figure depends on the machine.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.simulated_review import (
    AUDIT_SHARE,
    PASS,
    SETS,
    data_set,
    draw_traffic,
    review,
    worst_first,
)
from stats.audit import Mask, equal_sample, is_audit_turn, weighted_sample
from stats.certification import Judged, Trial, run_trial
from stats.confusion import Confusion
from stats.drift import first_alarm
from stats.figure import Figure, Floats, Ints
from stats.jury import ABSTAINED
from stats.non_response import UNKNOWN, Responses, bounded_agreement, bounded_rate
from stats.ranking import Case, Ranker, dissent, refit_is_due

TRAFFIC = 10_000
RISK = 0.1
# At 500 runs a coverage of 95% is measured to about 2 points either way, and the target is 2 below it.
RUNS, RUNS_FOR_INTERVALS = 500, 2000


@dataclass(frozen=True)
class Line:
    text: str
    met: bool | None = None  # None where there is no target


def generators(runs: int) -> Iterator[np.random.Generator]:
    return (np.random.default_rng(run) for run in range(runs))


def holds(figure: Figure, truth: float) -> bool:
    return figure.low is not None and figure.high is not None and figure.low <= truth <= figure.high


def kappa_value(gold: Ints, judge: Ints) -> float:
    table = Confusion.from_codes(gold, judge, 2).counts
    chance = table.sum(0) @ table.sum(1) / table.sum() ** 2
    return (np.trace(table) / table.sum() - chance) / (1 - chance)


@dataclass(frozen=True)
class Scene:
    """Batches of traffic with their failure rates, and the assignments served after each."""

    sizes: Sequence[int]
    failures: Sequence[float | None]
    served_after: Sequence[int]
    batches_a_day: int = 1
    # The chance of a skip, given whether the item failed and whether the judge is wrong on it.
    skipping: Callable[[Mask, Mask], Floats | float] = lambda failed, wrong: 0.0


def rising(batches: int) -> tuple[list[int], list[float]]:
    """Volume triples while failures rise from 30% to 70%, so that weighting batches wrongly would show."""
    sizes = np.linspace(0.5, 1.5, batches) * TRAFFIC / batches
    return sizes.astype(int).tolist(), np.linspace(0.3, 0.7, batches).tolist()


SCENES = {
    "backlog": Scene([TRAFFIC], [None], [1000]),
    "over time": Scene(*rising(20), [50] * 20),
    "5% fail": Scene([TRAFFIC], [0.05], [1000]),
    "stream": Scene(*rising(200), [5] * 200, batches_a_day=200),
    "falling behind": Scene(*rising(100), np.linspace(15, 1, 100).astype(int).tolist(), batches_a_day=100),
    "late batch": Scene([1000, 9000], [0.3, 0.7], [600, 100], batches_a_day=2),
    "skip 5%": Scene([TRAFFIC], [None], [1000], skipping=lambda failed, wrong: 0.05),
    "skip fails": Scene([TRAFFIC], [None], [1000], skipping=lambda failed, wrong: 0.75 * failed),
    "skip errors": Scene([TRAFFIC], [None], [1000], skipping=lambda failed, wrong: 0.5 * wrong),
}


def estimate_once(items: Judged, scene: Scene, rng: np.random.Generator) -> dict[str, float]:
    batches = zip(scene.sizes, scene.failures, strict=True)
    rows = np.concatenate([draw_traffic(items, size, rng, failures) for size, failures in batches])
    gold, judge = items.gold[rows], items.votes[rows, 0]
    done = review(
        np.repeat(np.arange(len(scene.sizes)), scene.sizes),
        worst_first(items.votes[rows], rng),
        scene.served_after,
        rng,
        batches_a_day=scene.batches_a_day,
        skipping=scene.skipping(gold != PASS, gold != judge),
    )
    sample = weighted_sample(done.periods, done.members)
    audit, responses = done.member_items[sample.whole], Responses.of(sample, ~done.members.answered)
    traffic = np.bincount(judge[sample.covered[done.period]] + 1, minlength=3)
    rate = bounded_rate(gold[audit] == PASS, responses, strata=judge[audit] + 1, traffic=traffic).figure
    voted = judge[audit] != ABSTAINED
    kappa, agreement = bounded_agreement(gold[audit][voted], judge[audit][voted], 2, responses[voted])
    truth, value = gold.mean(), np.nan if rate.value is None else rate.value
    return {
        "rate": holds(rate, truth),
        "kappa": holds(kappa.figure, kappa_value(gold, judge)),
        "accuracy": holds(agreement.figure, (gold == judge)[judge != ABSTAINED].mean()),
        "n": rate.n,
        "width": (rate.high or 0) - (rate.low or 0),
        "truth": truth,
        "corrected": value,
        "reviewed": gold[done.labelled].mean(),
        "corrected error": (value - truth) ** 2,
        "plain error": (np.average(gold[audit], weights=responses.weights) - truth) ** 2,
    }


def mean_estimate(name: str, scene: str, runs: int) -> dict[str, float]:
    """The corrected rate's mean is not a number if any run withheld it."""
    results = [estimate_once(data_set(name), SCENES[scene], rng) for rng in generators(runs)]
    return {key: float(np.mean([result[key] for result in results])) for key in results[0]}


def coverage(runs: int) -> Iterator[Line]:
    """How often the 95% intervals hold the truth, after up to 1,000 assignments on 10,000 traces."""
    for name in SETS:
        for scene in SCENES:
            mean = mean_estimate(name, scene, runs)
            yield Line(
                f"{name:16}{scene:15} pass rate {mean['rate']:.1%}, kappa {mean['kappa']:.1%}, "
                f"accuracy {mean['accuracy']:.1%} covered; n {mean['n']:.0f}; width {mean['width']:.2f}; "
                f"true {mean['truth']:.3f}, corrected {mean['corrected']:.3f}, "
                f"reviewed items {mean['reviewed']:.3f}",
                min(mean["rate"], mean["kappa"], mean["accuracy"]) >= 0.93,
            )


def gain(runs: int) -> Iterator[Line]:
    """The squared error of the audit alone over that of the corrected rate."""
    for name in SETS:
        mean = mean_estimate(name, "backlog", runs)
        worth = mean["plain error"] / mean["corrected error"]
        yield Line(
            f"{name:16}worth {worth:.2f} times the labels", worth >= 1.5 if name == "agent_outcomes" else None
        )


def random_trial(items: Judged, rng: np.random.Generator) -> Trial:
    audit, traffic = (items.only(draw_traffic(items, size, rng)) for size in (500, 2000))
    return run_trial(audit=audit, others=items[:0], traffic=traffic, labels=2)


def worst_first_trial(items: Judged, rng: np.random.Generator, skipping: float = 0.0) -> Trial:
    """People skip this share of the items on which most judges are wrong."""
    traffic = items.only(draw_traffic(items, TRAFFIC, rng))
    hard = (traffic.votes != traffic.gold[:, None]).mean(1) > 0.5
    priority = worst_first(traffic.votes, rng)
    done = review(np.zeros(TRAFFIC, dtype=int), priority, [2000], rng, skipping=skipping * hard)
    traffic = replace(traffic, gold=np.where(done.labelled, traffic.gold, UNKNOWN))
    audit = done.member_items[equal_sample(done.periods, done.members)]
    others = np.setdiff1d(np.flatnonzero(done.labelled), done.member_items)
    rest = np.setdiff1d(np.arange(2000), audit)
    return run_trial(
        audit=traffic.only(audit), others=traffic.only(others), traffic=traffic.only(rest), labels=2
    )


def handed_off(items: Judged, trial: Trial, error: float) -> np.ndarray:
    """Whether each item of the whole data set that the certificate accepts is labelled wrongly."""
    passed = trial.evidence.certify(error=error, risk=RISK)
    label, confidence = trial.jury.predict(items.votes, items.fields)
    return (label != items.gold)[
        confidence >= (np.inf if passed is None else trial.evidence.thresholds[passed])
    ]


def handoff(runs: int) -> Iterator[Line]:
    """The share of agent_outcomes handed off at 90% confidence, at one checkpoint."""
    items = data_set("agent_outcomes")
    useless = replace(items, votes=items.votes[np.random.default_rng(0).permutation(len(items))])
    rare = items.only(draw_traffic(items, len(items), np.random.default_rng(0), 0.05))
    lenient = replace(rare, votes=np.full_like(rare.votes, PASS))
    scenes: list[tuple[str, Judged, Callable[..., Trial], dict[float, Callable[[float], bool]]]] = [
        ("500 random labels", items, random_trial, {0.15: lambda s: s >= 0.6, 0.1: lambda s: s >= 0.25}),
        ("useless judges", useless, random_trial, {0.15: lambda s: s == 0, 0.1: lambda s: s == 0}),
        ("all pass, 5% fail", lenient, random_trial, {0.1: lambda s: s == 0}),
        ("2,000 worst first", items, worst_first_trial, {0.15: lambda s: s >= 0.6, 0.1: lambda s: s >= 0.25}),
        ("hard ones skipped", items, partial(worst_first_trial, skipping=0.4), {0.1: lambda s: s >= 0.25}),
    ]
    for title, data, make_trial, targets in scenes:
        trials = [make_trial(data, rng) for rng in generators(runs)]
        for error, enough in targets.items():
            outcomes = [handed_off(data, trial, error) for trial in trials]
            share = float(np.mean([len(wrong) / len(data) for wrong in outcomes]))
            broken = float(np.mean([wrong.sum() > error * len(wrong) for wrong in outcomes]))
            yield Line(
                f"{title:18} error <= {error:.0%}: {share:.1%} handed off, "
                f"promise broken in {broken:.1%} of runs",
                enough(share) and broken <= RISK,
            )


def drift(runs: int, error: float = 0.15, healthy: int = 100, checks: int = 1000) -> Iterator[Line]:
    """After 100 sound checks, the judges' verdicts on a share of the traffic stop relating to it."""
    items = data_set("agent_outcomes")
    certified = [
        (trial, rng)
        for rng in generators(runs)
        if len(handed_off(items, trial := random_trial(items, rng), error))
    ]
    for broken in (0.0, 0.25, 0.5, 1.0):
        delays, rates = [], []
        for trial, rng in certified:
            votes = items.votes[rng.permutation(len(items))]
            degraded = replace(
                items, votes=np.where(rng.random((len(items), 1)) < broken, votes, items.votes)
            )
            before, after = (handed_off(data, trial, error) for data in (items, degraded))
            alarm = first_alarm(np.r_[rng.choice(before, healthy), rng.choice(after, checks)], error=error)
            delays.append(np.inf if alarm is None else alarm - healthy)
            rates.append(after.mean())
        stopped = np.isfinite(delays).mean()
        text = f"{broken:4.0%} degraded (error {np.mean(rates):.0%}): {stopped:.1%} of runs stopped"
        if broken:
            median, late = np.quantile(delays, [0.5, 0.9], method="higher")
            yield Line(
                f"{text}, after {median:.0f} checks (90% by {late:.0f})",
                stopped >= 0.95 if broken >= 0.5 else None,
            )
        else:
            yield Line(text, stopped <= 0.05)


def errors_found(cases: list[Case], wrong: np.ndarray, rng: np.random.Generator) -> int:
    draw, served = rng.random(len(cases)), np.zeros(len(cases), dtype=bool)
    arrival = rng.permutation(len(cases))
    scores, fitted_on = Ranker.untrained().score(cases), 0
    for number in range(1, len(cases) // 5 + 1):
        order = np.argsort(draw) if is_audit_turn(number) else np.lexsort((arrival, -scores))
        served[order[~served[order]][0]] = True
        training = np.flatnonzero(served & (draw >= AUDIT_SHARE))
        if refit_is_due(len(training), fitted_on):
            scores = Ranker.fit([cases[row] for row in training], wrong[training]).score(cases)
            fitted_on = len(training)
    return int(wrong[served].sum())


def queue(runs: int) -> Iterator[Line]:
    """Judge errors found in the first 20% of labels, the audit's fifth included."""
    items = data_set("agent_outcomes")
    wrong = items.votes[:, 0] != items.gold
    cases = []
    for fields, votes in zip(items.fields, items.votes.tolist(), strict=True):
        verdict, *others = [None if vote < 0 else str(vote) for vote in votes]
        verdicts = {f"judge {place}": vote for place, vote in enumerate([verdict, *others])}
        cases.append(Case({**fields, **verdicts}, hint=dissent(verdict, others)))
    learned = np.mean([errors_found(cases, wrong, rng) for rng in generators(runs)])
    in_order = np.mean([rng.permutation(wrong)[: len(cases) // 5].sum() for rng in generators(runs)])
    yield Line(
        f"learned {learned:.1f}, first in first out {in_order:.1f}: {learned / in_order:.2f} times as many",
        learned >= 2 * in_order,
    )


PARTS: dict[str, Callable[[int], Iterator[Line]]] = {
    part.__name__: part for part in (coverage, gain, handoff, drift, queue)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(PARTS)}; all unless given.")
    parser.add_argument(
        "--runs", type=int, help="2,000 for coverage and gain, and 500 for the rest, unless given."
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part called {unknown.pop()}")
    missed = False
    for name in options.parts or PARTS:
        runs = options.runs or (RUNS_FOR_INTERVALS if name in ("coverage", "gain") else RUNS)
        print(f"\n{name}, {runs} runs. {PARTS[name].__doc__}")
        with threadpool_limits(1):
            for line in PARTS[name](runs):
                print(
                    f"  {'' if line.met is None else 'met' if line.met else 'MISSED':7}{line.text}",
                    flush=True,
                )
                missed |= line.met is not None and not line.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
