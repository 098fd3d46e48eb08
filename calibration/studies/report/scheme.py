"""All the figures of one scheme: each judge against gold, and the raters against each other."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from calibration.studies.report.choices import Choices, Scale
from calibration.studies.report.measure import (
    Answers,
    Claims,
    Column,
    Json,
    Measure,
    Ratings,
    figures,
    pair_means,
)
from calibration.studies.report.sets import Sets
from calibration.studies.report.spans import Spans
from stats.alternative_annotator import Contest, alt_test, contests
from stats.classification import landis_koch
from stats.confidence import auroc, brier_score, expected_calibration_error, reliability_bins
from stats.resampling import mean

MEASURES: dict[str, type[Measure[Any]]] = {
    "radio": Choices,
    "select": Choices,
    "likert": Scale,
    "multiselect": Sets,
    "span": Spans,
}
# Pairs grow with the square of the people. Everyone counts in gold, Fleiss' kappa and alpha.
MAX_PAIRED_PEOPLE = 40

Columns = Mapping[str, Column[Any]]


def scheme_report(ratings: Ratings, *, n_bins: int) -> Json:
    measure = MEASURES[ratings.scheme.annotation_type](ratings)
    gold = measure.column(ratings.gold)
    judges = {name: measure.column(answers) for name, answers in ratings.judges.items()}
    busiest = sorted(ratings.people, key=lambda name: (-len(ratings.people[name]), name))[:MAX_PAIRED_PEOPLE]
    people = {name: measure.column(ratings.people[name]) for name in sorted(busiest)}

    per_model = {}
    rounds = contests(list(people.values()), list(judges.values()), measure.closeness)
    for (name, judge), played in zip(judges.items(), rounds, strict=True):
        scores, claims = measure.score(gold, judge, ratings.confidence[name])
        per_model[name] = scores | {
            "n": int((gold.answered & judge.answered).sum()),
            "n_abstained": int((gold.answered & ~judge.answered).sum()),
            "calibration": _calibration(claims, n_bins),
            "alt_test": _alt_test(measure, played),
        }
    return {
        "schema": ratings.scheme.name,
        "annotation_type": ratings.scheme.annotation_type,
        "n_gold": int(gold.answered.sum()),
        **measure.notes,
        "representative": ratings.representative,
        "n_people": len(ratings.people),
        "weighted": bool(len(np.unique(ratings.weights[gold.answered])) > 1),
        "headline": {"key": measure.headline[0], "title": measure.headline[1]},
        "plain": {"key": measure.plain[0], "title": measure.plain[1]},
        "per_model": per_model,
        "leads": _leads(measure, gold, judges),
        "iaa": _agreement(measure, ratings, people, judges),
    }


def _calibration(claims: Claims, n_bins: int) -> Json:
    stated, correct, weights = claims.confidence, claims.correct, claims.weights
    separation = auroc(stated, correct, weights=weights)
    bins = [
        {
            "bin_lo": each.low,
            "bin_hi": each.high,
            "count": each.count,
            "mean_confidence": each.mean_confidence,
        }
        | figures(accuracy=each.accuracy)
        for each in reliability_bins(stated, correct, n_bins=n_bins, weights=weights)
    ]
    return figures(
        ece=expected_calibration_error(stated, correct, n_bins=n_bins, weights=weights),
        brier=brier_score(stated, correct, weights=weights),
        auroc=separation,
    ) | {
        "separates": separation.low is not None and separation.low > 0.5,
        "n": len(stated),
        "n_bins": n_bins,
        "reliability_bins": bins,
    }


def _alt_test(measure: Measure[Any], played: list[Contest]) -> Json:
    result = alt_test(played, measure.n, weights=measure.weights)
    return figures(advantage=result.advantage) | {
        "passed": result.passed,
        "winning_rate": result.winning_rate,
        "n_raters": result.raters,
        "epsilon": result.epsilon,
    }


def _leads(measure: Measure[Any], gold: Column[Any], judges: Columns) -> list[Json]:
    """For each two judges, how much closer to gold the first is on the items that both answered."""
    close = {name: measure.closeness(gold, judge) for name, judge in judges.items()}
    leads = []
    for first, second in combinations(judges, 2):
        gap = close[first] - close[second]
        both = ~np.isnan(gap)
        lead = mean(gap[both], weights=measure.weights[both], bounds=(-1, 1))
        leads.append({"first": first, "second": second, **lead.as_dict()})
    return leads


def _agreement(measure: Measure[Any], ratings: Ratings, people: Columns, judges: Columns) -> Json:
    raters = [("human", *person) for person in people.items()] + [("llm", *judge) for judge in judges.items()]
    pairs = [
        {"annotator_a": f"{kind}::{name}", "annotator_b": f"{other_kind}::{other_name}"}
        | {"kind": f"{kind}_{other_kind}", "n_items": shared}
        | figures(**measure.pair(column, other))
        for (kind, name, column), (other_kind, other_name, other) in combinations(raters, 2)
        if (shared := int((column.answered & other.answered).sum())) >= 2
    ]
    # These statistics do not ask who gave an answer, so many people's sparse answers fold into few columns.
    seats = list(people.values())
    if len(people) > 3:
        seats = [measure.column(seat) for seat in _seats(ratings.people)]
    iaa = {
        "cohen": pair_means(pairs, "kappa", "mean_kappa") | {"pairs": pairs},
        **_panel(measure, [*seats, *judges.values()], len(ratings.people) + len(judges)),
        "people": _panel(measure, seats, len(ratings.people)),
    }
    return iaa | measure.summaries(pairs, iaa)


def _seats(people: Mapping[str, Answers]) -> list[dict[int, Any]]:
    """Each item's first answer, its second, and so on."""
    seats: list[dict[int, Any]] = []
    taken: dict[int, int] = {}
    for answers in people.values():
        for item, value in answers.items():
            seat = taken[item] = taken.get(item, -1) + 1
            if seat == len(seats):
                seats.append({})
            seats[seat][item] = value
    return seats


def _panel(measure: Measure[Any], columns: Sequence[Column[Any]], n_raters: int) -> Json:
    found = measure.panel(columns)
    fleiss = found.pop("fleiss")
    return {
        "fleiss": figures(kappa=fleiss)
        | {
            "n_items_evaluated": fleiss.n,
            "n_raters": n_raters,
            "n_categories": len(measure.scheme.names),
            "interpretation": landis_koch(fleiss.value),
        },
        "krippendorff": figures(**found)
        | {"metric": measure.alpha_metric, "interpretation": landis_koch(found["alpha"].value)},
    }
