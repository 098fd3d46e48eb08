"""Calibration studies: the report's metrics for each type of scheme, and a whole study's calls and pages."""

import argparse
import random
import time
from typing import Any

import numpy as np

from annotation.schemes import TYPES, Scheme
from benchmarks.harness import allow_loopback, fill, measure, report, running, wait_for_jobs, wait_until
from calibration.studies.models import Study
from calibration.studies.report.measure import Ratings
from calibration.studies.report.scheme import scheme_report
from tests.fakes.llm import KEY, FakeModel

LABELS = ["a", "b", "c", "d", "e"]
TEXT_LENGTH = 600
LATENCY, CONCURRENCY = 0.2, 64


def answer(scheme: Scheme, draw: random.Random) -> Any:
    if scheme.categories:
        return draw.choice(scheme.categories)
    if not scheme.marks_text:
        return [label for label in LABELS if draw.random() < 0.3]
    starts = [draw.randrange(TEXT_LENGTH - 60) for _ in range(draw.randrange(5))]
    return [
        {
            "start": at,
            "end": at + draw.randint(5, 60),
            "label": draw.choice(LABELS),
            "confidence": draw.randint(3, 5) / 5,
        }
        for at in starts
    ]


def ratings(kind: str, items: int, models: int, people: int) -> Ratings:
    """Every rater answers every item, and keeps to a common answer on 70% of them. Weights are unequal."""
    scheme, draw = TYPES[kind].model_validate({"name": kind, "labels": LABELS}), random.Random(0)
    truth = [answer(scheme, draw) for _ in range(items)]

    def rater() -> dict[int, Any]:
        return {
            item: value if draw.random() < 0.7 else answer(scheme, draw) for item, value in enumerate(truth)
        }

    raters = {f"annotator-{number}": rater() for number in range(people)}
    judges = {f"model-{number}": rater() for number in range(models)}
    confidence = {name: np.array([draw.randint(2, 5) / 5 for _ in truth]) for name in judges}
    weights = np.array([draw.choice([1.0, 3.0]) for _ in truth])
    return Ratings(scheme, weights, raters["annotator-0"], raters, judges, confidence, [TEXT_LENGTH] * items)


def metrics(items: int, models: int, people: int) -> None:
    for kind in ("radio", "likert", "multiselect", "span"):
        given = ratings(kind, items, models, people)
        cpu = time.process_time()
        took = measure(lambda given=given: scheme_report(given, n_bins=10), times=3, warm_up=1)
        name = f"Metrics with intervals, {kind}, {items:,} items, {models} models, {people} people"
        result = f"{took.p50:,.0f} ms ({1000 * (time.process_time() - cpu) / 4:,.0f} ms of CPU)"
        report(name, result, target="under 600 ms at 20,000", met=took.p50 < 600)


def whole_study(project_items: int, study_items: int, k: int) -> None:
    with FakeModel(latency=LATENCY) as model, running() as assay, assay.project() as project:
        fill(project, project_items, labelled=project_items // 5)
        allow_loopback(project, model.port)
        api, page = assay.api(project), assay.browser(project)
        judge = {"model": "judge", "base_url": model.url, "api_key": KEY, "concurrency": CONCURRENCY}
        settings = {
            "models": [judge],
            "k_samples": k,
            "max_items": study_items,
            "sampling": {"strategy": "all"},
        }
        study = f"studies/{api.post('studies/', settings).json()['id']}/"
        report(f"Cost page, {project_items:,} items", measure(lambda: page.get(study), times=5))

        api.post(f"{study}start/")
        wait_until(lambda: model.calls, "the first call")
        started = time.perf_counter()
        wait_until(lambda: Study.objects.exclude(strata=[]).exists(), "the models", 600)
        rate = len(model.calls) / (time.perf_counter() - started)
        share = rate * LATENCY / CONCURRENCY
        report(
            "Calls, 200 ms latency, 64 at once",
            f"{rate:.0f}/s, {share:.0%} of the limit",
            target="80%",
            met=share >= 0.8,
        )

        wait_for_jobs()
        rater = assay.api(project, "annotator", name="annotator-1")
        held = rater.post("queue/next/").json()

        def label() -> None:
            nonlocal held
            held = rater.post(
                f"assignments/{held['assignment']}/submit/", {"answers": {"outcome": "success"}}
            ).json()["next"]

        report("Save a study label and get the next item", measure(label, times=100))
        report("Labelling page", measure(lambda: page.get(study), times=10))
        report("Build the report", measure(lambda: api.post(f"{study}report/"), times=3, warm_up=1))
        report("Report page", measure(lambda: page.get(study), times=10))
        report("Download llm_labels.jsonl", measure(lambda: api.get(f"{study}files/llm_labels.jsonl"), 3, 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["metrics", "study"])
    parser.add_argument("--items", type=int, default=20_000, help="In the sample, and in the project.")
    parser.add_argument("--models", type=int, default=3)
    parser.add_argument("--people", type=int, default=3)
    parser.add_argument("--study-items", type=int, default=1280)
    parser.add_argument("--k", type=int, default=5)
    options = parser.parse_args()
    if options.only != "study":
        metrics(options.items, options.models, options.people)
    if options.only != "metrics":
        whole_study(options.items, options.study_items, options.k)
