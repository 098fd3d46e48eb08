"""How far a study has come."""

from datetime import datetime
from typing import Any

from django.db.models import Count, Func, IntegerField, Q, Sum
from pydantic import BaseModel

from calibration.studies.models import Phase, SampledItem, Study
from jobs.progress import JobProgress, progress_of


class StudyLabelling(BaseModel):
    sampled: int
    # Items that need no more raters.
    done: int
    labels: int


class StudySummary(BaseModel):
    id: int
    name: str
    phase: Phase
    models: list[str]
    settings: dict[str, Any]
    warnings: list[str]
    n_items: int
    job: JobProgress | None
    verdict: str
    created_at: datetime
    url: str


class StudyDetail(StudySummary):
    labelling: StudyLabelling


def labelling_of(study: Study) -> StudyLabelling:
    raters = Func("raters", function="cardinality", output_field=IntegerField())
    counts = SampledItem.objects.filter(study=study).aggregate(
        sampled=Count("pk"), done=Count("pk", filter=Q(waiting=False)), labels=Sum(raters, default=0)
    )
    return StudyLabelling(**counts)


def summary_of(study: Study) -> StudySummary:
    if study.job:
        study.job.project = study.project
    return StudySummary(
        id=study.pk,
        name=study.name,
        phase=Phase(study.phase),
        models=study.settings.judge_names,
        settings=study.frozen_settings,
        warnings=study.settings.warnings,
        n_items=study.n_items,
        job=progress_of(study.job) if study.job else None,
        verdict=study.verdict,
        created_at=study.created_at,
        url=study.project.url("study", study.pk),
    )


def detail_of(study: Study) -> StudyDetail:
    return StudyDetail(**dict(summary_of(study)), labelling=labelling_of(study))
