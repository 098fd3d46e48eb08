"""A finished study of three simulated judges. Only their samples and the labels are made up here."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from calibration.studies import phases
from calibration.studies.models import Phase, SampledItem, Study
from calibration.studies.sampling import draw_sample, items_of
from calibration.studies.settings import StudySettings
from calibration.studies.steps import keep_answers
from ingestion.demo.people import REVIEWERS, opinion
from ingestion.demo.traffic import OUTCOMES, SCHEME, Case, Demo
from ingestion.labels import take_labels
from jobs.runner import advance
from judging.models import Connection, PromptVersion, Verdict
from judging.predictions import Judged
from tenancy.sections import ConfigChange

SAMPLES = 5
# A reserved name, which never resolves.
NOWHERE = "https://simulated.invalid/v1"


class Judge(NamedTuple):
    name: str
    # The share of plain cases that it is unsure of, and of replies that cannot be read.
    unsure: float
    unreadable: float
    cost_usd: float
    seconds: float


JUDGES = (
    Judge("simulated-large", 0.05, 0, 0.004, 2.4),
    Judge("simulated-medium", 0.3, 0.005, 0.0007, 1.1),
    Judge("simulated-small", 0.85, 0.04, 0.0001, 0.4),
)
SETTINGS = {
    "models": [{"model": judge.name, "base_url": NOWHERE, "temperature": 0.7} for judge in JUDGES],
    "k_samples": SAMPLES,
    "max_items": 150,
    "sampling": {"sample_size": 70},
    "human": {"num_raters": len(REVIEWERS), "gold": "majority"},
    "calibration": {"n_bins": 5},
}


def add_study(demo: Demo) -> None:
    settings, change = StudySettings.model_validate(SETTINGS), ConfigChange(demo.project, None)
    study = phases.create_study(settings, change, "Three simulated judges")
    study.change(simulated=True)
    phases.start_study(study, None)
    Connection.objects.filter(base_url=NOWHERE).delete()
    items = list(items_of(study).order_by("pk").values_list("pk", "content_id", "external_id"))
    for judge, [version] in zip(JUDGES, study.versions, strict=True):
        judged = [
            Judged(item, content, 0, list(_samples(demo, judge, demo.cases[name])), SAMPLES)
            for item, content, name in items
        ]
        keep_answers(study, PromptVersion.objects.get(pk=version), judged)
    draw_sample(study)
    demo.check(take_labels(demo.project, demo.rows(_missing_labels(demo, study))))
    while (study := phases.study_numbered(demo.project, study.pk)).phase != Phase.COMPLETED:
        if study.phase == Phase.HUMAN_CALIBRATION:
            phases.request_report(study, None)
        assert study.job is not None and not study.job.is_finished
        advance(study.job.pk, study.job.turn)


def _samples(demo: Demo, judge: Judge, case: Case) -> Iterator[Verdict]:
    random, truth = demo.random, case.truth
    unsure = random.random() < judge.unsure + 0.25 * truth.subtle
    error_rate = random.uniform(0.15, 0.9) if unsure else 0.01
    mistake = random.choice([each for each in OUTCOMES if each != truth.outcome])
    for _ in range(SAMPLES):
        label = mistake if random.random() < error_rate else truth.outcome
        yield Verdict(
            value=None if random.random() < judge.unreadable else label,
            reasoning=truth.why if label == truth.outcome else "",
            temperature=0.7,
            cost_usd=judge.cost_usd * random.uniform(0.7, 1.3),
            seconds=judge.seconds * random.uniform(0.7, 1.3),
        )


def _missing_labels(demo: Demo, study: Study) -> Iterator[dict[str, Any]]:
    sample = SampledItem.objects.filter(study=study).order_by("position")
    given = set(sample.values_list("item__external_id", "item__labels__annotator__name"))
    for name in sample.values_list("item__external_id", flat=True):
        for reviewer in REVIEWERS:
            if (name, reviewer) not in given:
                answer = opinion(demo, demo.cases[name], reviewer)
                yield {"item": name, "annotator": reviewer, "answers": {SCHEME: answer}}
