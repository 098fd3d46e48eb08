"""Putting report.json together."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import Count, Max, Q, Sum
from django.utils import timezone

from annotation.models import Label
from calibration.studies.models import Study, StudyAnswer
from calibration.studies.report.load import Sample
from calibration.studies.report.measure import Json
from calibration.studies.report.methods import methods_paragraph
from calibration.studies.report.recommendation import rank, recommend
from calibration.studies.report.scheme import MAX_PAIRED_PEOPLE, scheme_report
from tenancy.errors import Refused
from tenancy.sql import as_json, fetch
from ui.formats import count


def build_report(study: Study) -> tuple[Json, int]:
    """The report, and the id of the newest label that it can have read."""
    settings = study.settings
    last_label = Label.objects.aggregate(last=Max("pk"))["last"] or 0
    sample = Sample.of(study)
    schemes = {}
    gold: list[Json] = [{"item": item, "gold": {}} for item in sample.items]
    for place, scheme in enumerate(study.schemes):
        ratings = sample.ratings(place, scheme)
        answered = {number for answers in ratings.people.values() for number in answers}
        schemes[scheme.name] = scheme_report(ratings, n_bins=settings.calibration.n_bins) | {
            "gold_strategy": settings.human.gold,
            "n_tied": len(answered) - len(ratings.gold),
        }
        for number, value in ratings.gold.items() if scheme.categories else ():
            gold[number]["gold"][scheme.name] = value
    _store_gold(study, gold)
    ranking = rank(schemes, _usage(study))
    report = {
        "study": study.pk,
        "name": study.name,
        "simulated": study.simulated,
        "project": study.project.name,
        "generated_at": timezone.now().isoformat(timespec="seconds"),
        "recommendation": recommend(schemes, ranking),
        "ranking": ranking,
        "models": settings.judge_names,
        "n_models": len(settings.models),
        "k_samples": settings.k_samples,
        "n_labeled_items": study.n_items,
        "n_calibration_sample": len(sample.items),
        "human": settings.human.model_dump() | _labelling(sample),
        "strata": [
            {"items": size, "sampled": sample.strata.count(stratum)}
            for stratum, size in enumerate(study.strata)
        ],
        "schemas": schemes,
        "settings": study.frozen_settings,
    }
    report["warnings"] = [*_of_judges(study, ranking), *_of_labels(sample, report)]
    report["methods"] = methods_paragraph(settings, report)
    return report, last_label


def _store_gold(study: Study, gold: list[Json]) -> None:
    """So that each cell of a confusion matrix can list its items."""
    fetch(
        """
        UPDATE calibration_sampleditem s SET gold = g.gold
        FROM jsonb_to_recordset(%s::jsonb) AS g(item bigint, gold jsonb)
        WHERE s.study_id = %s AND s.item_id = g.item AND s.gold <> g.gold
        """,
        [as_json(gold), study.pk],
    )


def _usage(study: Study) -> dict[str, Json]:
    """What each judge cost and how it behaved, over all of the study's items."""
    rows = (
        StudyAnswer.objects.filter(study=study)
        .values("judge")
        .annotate(
            n_answers=Count("pk"),
            n_abstained=Count("pk", filter=Q(value__isnull=True)),
            n_abstained_samples=Sum("abstentions"),
            n_varied=Count("pk", filter=Q(varied=True)),
            n_shortened=Count("pk", filter=Q(shortened=True)),
            n_without_temperature=Count("pk", filter=Q(temperature_refused=True)),
            cost=Sum("cost_usd"),
            time=Sum("seconds"),
        )
    )
    by_judge: dict[int, Json] = {row["judge"]: dict(row) for row in rows}
    settings, usage = study.settings, {}
    for judge, name in enumerate(settings.judge_names):
        if (row := by_judge.get(judge)) is None:
            raise Refused("All of the study's items have been deleted, so there is nothing to report.")
        calls, cost = row["n_answers"] * settings.k_samples, row["cost"]
        usage[name] = {key: value for key, value in row.items() if key.startswith("n_")} | {
            "calls": calls,
            "abstention_rate": round(row["n_abstained_samples"] / calls, 6),
            "cost_usd": None if cost is None else round(cost, 6),
            "cost_per_1000_items": None if cost is None else round(1000 * cost / study.n_items, 6),
            "seconds_per_call": round(row["time"] / calls, 4),
        }
    return usage


def _labelling(sample: Sample) -> Json:
    return {
        "n_people": len(sample.names),
        "n_items": sum(bool(each.blind) for each in sample.labels),
        "n_labels": sum(len(each.blind) for each in sample.labels),
        "n_assisted": sum(len(each.assisted - each.blind.keys()) for each in sample.labels),
    }


def _of_judges(study: Study, ranking: list[Json]) -> Iterator[str]:
    settings = study.settings
    if study.simulated:
        yield "This study is simulated: no model was called, and no person labelled."
    temperatures = {
        name: m.temperature for name, m in zip(settings.judge_names, settings.models, strict=True)
    }
    for row in ranking:
        name, temperature = row["model"], temperatures[row["model"]]
        if row["n_without_temperature"]:
            yield f"The provider ignored the temperature of {name}, so it did not sample at {temperature:g}."
        if settings.k_samples > 1 and not row["n_varied"] and row["n_abstained"] < row["n_answers"]:
            cause = (
                "It ran at temperature 0." if not temperature else "The provider may ignore the temperature."
            )
            yield f"The samples of {name} never varied, so its confidence says nothing. {cause}"
        if row["n_shortened"]:
            yield f"Answers of {name} on items shortened to fit its context: {count(row['n_shortened'])}."
    if settings.k_samples == 1:
        yield "With one sample per item, confidence is always 100%. Raise k_samples to measure calibration."


def _of_labels(sample: Sample, report: Json) -> Iterator[str]:
    human, size = report["human"], len(sample.items)
    if 0 < human["n_items"] < size:
        earlier = sum(bool(each.blind) and not each.served_by_study for each in sample.labels)
        yield f"Only {count(human['n_items'])} of the {count(size)} sampled items have a blind label." + (
            f" {count(earlier)} were labelled outside the study's shuffled order, perhaps worst first, "
            "so the figures may not hold for the rest."
            if earlier
            else ""
        )
        covered = Counter(s for s, each in zip(sample.strata, sample.labels, strict=True) if each.blind)
        if missed := sum(n for stratum, n in enumerate(sample.study.strata) if not covered[stratum]):
            yield f"The figures leave out {count(missed)} items, whose strata have no labelled item."
    if short := sum(0 < len(each.blind) < human["num_raters"] for each in sample.labels):
        yield f"Labelled items with fewer than the {human['num_raters']} raters asked for: {count(short)}."
    if human["n_assisted"]:
        yield f"Labels left out because they were not made blind: {count(human['n_assisted'])}."
    if other := sum(len(each.on_other_text - each.blind.keys()) for each in sample.labels):
        yield f"Labels left out because a resend gave people other text than the models: {count(other)}."
    if lost := sample.changed_unlabelled():
        yield f"Sampled items that a resend changed before they had a blind label: {count(lost)}."
    for name, scheme in report["schemas"].items():
        if scheme["n_tied"]:
            yield f"Items without gold for {name}, because people tied: {count(scheme['n_tied'])}."
    if human["n_people"] > MAX_PAIRED_PEOPLE:
        yield f"Pairs and the alt-test cover the {MAX_PAIRED_PEOPLE} people with the most labels."
