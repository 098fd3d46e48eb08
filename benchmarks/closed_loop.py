"""Are the production figures true, and does the hand-off keep its promise? Seeded, on public data.

    python -m benchmarks.closed_loop [coverage gain handoff drift queue] [--runs N]

It runs the product's own sampling, estimation, certification, drift and ranking code, and exits with 1 if a
target is missed. No figure depends on the machine.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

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
from stats.audit import equal_sample, is_audit_turn, weighted_sample
from stats.certification import Judged, Trial, run_trial
from stats.classification import cohen_kappa
from stats.confusion import Confusion
from stats.drift import first_alarm
from stats.figure import Figure, Ints
from stats.production import corrected_rate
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


def estimate_once(items: Judged, scene: str, labels: int, rng: np.random.Generator) -> dict[str, float]:
    days = 20 if scene == "over time" else 1
    if scene == "over time":
        # Volume triples while failures rise from 30% to 70%, so that weighting the days wrongly would show.
        sizes, rates = np.linspace(250, 750, days).astype(int), np.linspace(0.3, 0.7, days)
        rows = np.concatenate(
            [draw_traffic(items, n, rng, rate) for n, rate in zip(sizes, rates, strict=True)]
        )
    else:
        sizes, rows = (
            np.array([TRAFFIC]),
            draw_traffic(items, TRAFFIC, rng, 0.05 if scene == "5% fail" else None),
        )
    gold, judge, day = items.gold[rows], items.votes[rows, 0], np.repeat(np.arange(days), sizes)
    done = review(day, worst_first(items.votes[rows], rng), labels // days, rng, skipping=0.05 * (days > 1))
    sample = weighted_sample(done.periods, done.members)
    audit = done.member_items[sample.rows]
    traffic = np.bincount(judge[sample.covered[day]] + 1, minlength=3)
    rate = corrected_rate(
        gold[audit] == PASS, weights=sample.weights, strata=judge[audit] + 1, traffic=traffic
    )
    kappa = cohen_kappa(Confusion.from_codes(gold[audit], judge[audit], 2, weights=sample.weights))
    truth = gold.mean()
    return {
        "rate": holds(rate, truth),
        "kappa": holds(kappa, kappa_value(gold, judge)),
        "n": rate.n,
        "truth": truth,
        "corrected": rate.value or 0.0,
        "reviewed": gold[done.labelled].mean(),
        "corrected error": ((rate.value or 0.0) - truth) ** 2,
        "plain error": (np.average(gold[audit], weights=sample.weights) - truth) ** 2,
    }


def mean_estimate(name: str, scene: str, labels: int, runs: int) -> dict[str, float]:
    results = [estimate_once(data_set(name), scene, labels, rng) for rng in generators(runs)]
    return {key: float(np.mean([result[key] for result in results])) for key in results[0]}


def coverage(runs: int) -> Iterator[Line]:
    """How often the 95% intervals hold the truth, after 1,000 assignments on 10,000 traces."""
    for name in SETS:
        for scene in ("backlog", "over time", "5% fail"):
            mean = mean_estimate(name, scene, 1000, runs)
            yield Line(
                f"{name:16}{scene:10} pass rate {mean['rate']:.1%}, kappa {mean['kappa']:.1%} covered; "
                f"n {mean['n']:.0f}; true {mean['truth']:.3f}, corrected {mean['corrected']:.3f}, "
                f"reviewed items {mean['reviewed']:.3f}",
                min(mean["rate"], mean["kappa"]) >= 0.93,
            )


def gain(runs: int) -> Iterator[Line]:
    """The squared error of the audit alone over that of the corrected rate."""
    for name in SETS:
        mean = mean_estimate(name, "backlog", 1000, runs)
        worth = mean["plain error"] / mean["corrected error"]
        yield Line(
            f"{name:16}worth {worth:.2f} times the labels", worth >= 1.5 if name == "agent_outcomes" else None
        )


def random_trial(items: Judged, rng: np.random.Generator) -> Trial:
    audit, traffic = (items.only(draw_traffic(items, size, rng)) for size in (500, 2000))
    return run_trial(audit=audit, others=items[:0], traffic=traffic, labels=2)


def worst_first_trial(items: Judged, rng: np.random.Generator) -> Trial:
    traffic = items.only(draw_traffic(items, TRAFFIC, rng))
    done = review(np.zeros(TRAFFIC, dtype=int), worst_first(traffic.votes, rng), 2000, rng)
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
