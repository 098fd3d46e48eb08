"""A paragraph for a paper's methods section, true of this study and no other."""

from calibration.studies.report.measure import Json
from calibration.studies.settings import StudySettings
from ui.formats import count, percent

_MEASURES = {
    "radio": "accuracy, precision, recall, F1 and Cohen's kappa",
    "likert": "accuracy, mean absolute error and quadratic-weighted kappa",
    "multiselect": "exact match, Jaccard similarity, per-label F1 and kappa pooled over the labels",
    "span": (
        "precision, recall and F1 of spans matched one to one at an intersection over union of 0.5 or more, "
        "and kappa on characters"
    ),
}
_MEASURES["select"] = _MEASURES["radio"]


def methods_paragraph(settings: StudySettings, report: Json) -> str:
    caveat = ["All judges and raters in this study are simulated."] if report["simulated"] else []
    return " ".join(
        [*caveat, *_models(settings, report), *_people(settings, report), *_statistics(settings, report)]
    )


def _plural(n: int, noun: str) -> str:
    return f"{count(n)} {noun if n == 1 else noun + 's'}"


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _models(settings: StudySettings, report: Json) -> list[str]:
    usage = {row["model"]: row for row in report["ranking"]}
    models = [
        f"{model.model} at the provider's own temperature"
        if usage[name]["n_without_temperature"]
        else f"{model.model} at temperature {model.temperature:g}"
        for name, model in zip(settings.judge_names, settings.models, strict=True)
    ]
    chosen = (
        f", chosen at random (seed {settings.sampling.seed})"
        if settings.max_items or settings.fraction
        else ""
    )
    unusable = sum(row["n_abstained_samples"] for row in usage.values())
    calls = sum(row["calls"] for row in usage.values())
    lines = [
        f"We evaluated {_plural(len(models), 'LLM judge')} ({_listed(models)}) on "
        f"{_plural(report['n_labeled_items'], 'item')}{chosen}.",
        f"Each judge gave {_plural(settings.k_samples, 'answer')} on each item.",
    ]
    if settings.k_samples > 1:
        lines.append(
            "Its prediction was the vote of these samples, and its confidence the share that agreed."
        )
    if unusable:
        lines.append(
            f"Refused, cut-off and unreadable replies ({percent(unusable / calls, 1)}) counted as "
            "abstentions; an item with no usable reply was left out for that judge."
        )
    return lines


def _people(settings: StudySettings, report: Json) -> list[str]:
    sampling, human, size = settings.sampling, report["human"], report["n_calibration_sample"]
    if size == report["n_labeled_items"]:
        sample = "All items were"
    elif sampling.strategy == "stratified":
        by = sampling.stratify_by or f"the answer of {settings.judge_names[0]}"
        sample = f"A random sample of {count(size)}, stratified by {by} (seed {sampling.seed}), was"
    else:
        sample = f"A simple random sample of {count(size)} (seed {sampling.seed}) was"
    gold = {
        "single": "The reference was each item's earliest blind label.",
        "majority": "The reference was the raters' majority, or an adjudication made without sight of any "
        "judge's answer; tied items were left out.",
    }
    return [
        f"{sample} put to raters who had seen no judge's answer and no other rater's: "
        f"{_plural(human['n_people'], 'rater')} gave {_plural(human['n_labels'], 'label')} on "
        f"{_plural(human['n_items'], 'item')}.",
        gold[settings.human.gold],
    ]


def _statistics(settings: StudySettings, report: Json) -> list[str]:
    schemes = report["schemas"].values()
    lines = [f"For {each['schema']} we report {_MEASURES[each['annotation_type']]}." for each in schemes]
    lines.append("Agreement among all raters is given by Fleiss' kappa and Krippendorff's alpha.")
    if settings.k_samples > 1:
        lines.append(
            f"Calibration is given by the expected calibration error over {settings.calibration.n_bins} "
            "equal-width bins, the Brier score, and the area under the ROC curve of confidence."
        )
    tests = [model["alt_test"] for each in schemes for model in each["per_model"].values()]
    if any(test["passed"] is not None for test in tests):
        lines.append(
            "We applied the alternative annotator test (Calderon, Reichart and Dror 2025) with "
            f"epsilon = {tests[0]['epsilon']:g} and a false discovery rate of 0.05."
        )
    if any(each["weighted"] for each in schemes):
        lines.append("Items were weighted by the inverse of their stratum's labelled share.")
    lines.append(
        "Intervals are 95%: Wilson's for proportions, and from a seeded Bayesian bootstrap over items for "
        "agreement coefficients and means."
    )
    return lines
