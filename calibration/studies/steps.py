"""A study's background work."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.db import transaction

from annotation.items import lock_items
from annotation.schemes import Scheme, Span
from calibration.studies import phases
from calibration.studies.labels import count_raters
from calibration.studies.models import Phase, SampledItem, Study
from calibration.studies.sampling import draw_sample, items_of
from jobs.models import Job
from jobs.runner import Outcome, Step, carry_on, finish
from judging.engine.step import Judged, Work, judge_step
from judging.models import PromptVersion
from tenancy.sql import as_json, fetch

ITEMS_COUNTED_AT_ONCE = 2000


def _of_study(step: Callable[[Job, Study], Outcome]) -> Step:
    @wraps(step)
    def run(job: Job) -> Outcome:
        study = Study.objects.defer("report").filter(pk=job.params["study"], job=job).first()
        if study is None:
            return finish()
        study.project = job.project
        return step(job, study)

    return run


@_of_study
def generate(job: Job, study: Study) -> Outcome:
    if study.strata:
        return _count_some_raters(job, study)
    asked = [pk for of_model in study.versions for pk in of_model]
    versions = list(PromptVersion.objects.filter(pk__in=asked).order_by("pk"))
    keep = partial(keep_answers, study)
    work = Work(versions, items_of(study), k=study.settings.k_samples, keep=keep, must_complete=True)
    if outcome := judge_step(job, work):
        return outcome
    with transaction.atomic():
        draw_sample(study)
    return carry_on("Looking for earlier blind labels.")


def keep_answers(study: Study, version: PromptVersion, judged: list[Judged]) -> None:
    judge = next(place for place, of_model in enumerate(study.versions) if version.pk in of_model)
    scheme, schemes = study.versions[judge].index(version.pk), study.schemes
    fetch(
        """
        INSERT INTO calibration_studyanswer (
            project_id, study_id, judge, scheme, item_id, content_id, value, confidence, samples, reasoning,
            abstentions, varied, temperature_refused, shortened, cost_usd, seconds
        )
        SELECT s.project_id, s.id, %s, %s, a.*
        FROM calibration_study s, jsonb_to_recordset(%s::jsonb) AS a(
            item bigint, content bigint, value jsonb, confidence float8, samples jsonb, reasoning text,
            abstentions smallint, varied boolean, temperature_refused boolean, shortened boolean,
            cost_usd float8, seconds float8
        )
        WHERE s.id = %s AND EXISTS (SELECT FROM annotation_content WHERE id = a.content)
        ON CONFLICT DO NOTHING
        """,
        [judge, scheme, as_json([_answer(schemes[scheme], each) for each in judged]), study.pk],
    )


def _answer(scheme: Scheme, judged: Judged) -> dict[str, Any]:
    verdicts = judged.verdicts
    samples = [verdict.value for verdict in verdicts]
    usable = [sample for sample in samples if sample is not None]
    value, confidence = scheme.vote(samples)
    spokesman = next((verdict for verdict in verdicts if verdict.value == value), verdicts[0])
    if usable and isinstance(scheme, Span):
        value = [span | {"confidence": count / len(samples)} for span, count in scheme.findings(usable)]
    costs = [verdict.cost_usd for verdict in verdicts if verdict.cost_usd is not None]
    asked = [verdict for verdict in verdicts if verdict.value is not None]
    return {
        "item": judged.item_id,
        "content": judged.content_id,
        "value": value,
        "confidence": confidence,
        "samples": samples,
        "reasoning": spokesman.reasoning,
        "abstentions": len(samples) - len(usable),
        "varied": any(sample != samples[0] for sample in samples),
        "temperature_refused": any(verdict.temperature is None for verdict in asked),
        "shortened": any(verdict.omitted for verdict in verdicts),
        "cost_usd": sum(costs) if costs else None,
        "seconds": sum(verdict.seconds for verdict in verdicts),
    }


def _count_some_raters(job: Job, study: Study) -> Outcome:
    rest = SampledItem.objects.filter(study=study, item__gt=job.state.get("counted", 0)).order_by("item_id")
    items = list(rest.values_list("item_id", flat=True)[:ITEMS_COUNTED_AT_ONCE])
    with transaction.atomic():
        # The lock waits for a label that was being saved while the sample was drawn.
        count_raters(job.project, study, lock_items(job.project, items))
    if len(items) == ITEMS_COUNTED_AT_ONCE:
        job.state["counted"] = items[-1]
        return carry_on("Looking for earlier blind labels.")
    with transaction.atomic():
        Study.objects.filter(pk=study.pk, phase=Phase.GENERATING).update(phase=Phase.HUMAN_CALIBRATION)
        phases.report_if_labelled(job.project, study.pk)
    return finish()


recount = _of_study(_count_some_raters)


@_of_study
def report(job: Job, study: Study) -> Outcome:
    from calibration.studies.report.build import build_report

    return (
        finish() if phases.complete(study, *build_report(study)) else carry_on("Reading the newest labels.")
    )
