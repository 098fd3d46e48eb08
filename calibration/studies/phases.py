"""Every change of a study's state."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef

from annotation.manage.counts import project_counts
from annotation.models import Item
from calibration.studies.labels import labelled_since
from calibration.studies.lane import announce_open_studies
from calibration.studies.models import Phase, SampledItem, Study
from calibration.studies.sampling import choose_items, items_of
from calibration.studies.settings import CalibrationSettings, StudySettings
from jobs.models import Status
from jobs.runner import cancel_job, resume_job, start_job
from judging.connections import ModelSettings, connect_model
from judging.engine.budget import check_budget
from judging.engine.estimate import Estimate, estimate
from judging.models import Origin, PromptVersion
from judging.versions import get_version, make_current
from tenancy.activity import log_activity
from tenancy.blocks import did_you_mean
from tenancy.errors import Conflict, NotFound, Refused
from tenancy.memo import MANY_ROWS, remembered_if_large
from tenancy.models import Member, Project
from tenancy.scopes import project_scope
from tenancy.sections import ConfigChange, without_unsupported
from tenancy.sql import among
from tenancy.text import clean_text

GENERATE, COUNT_RATERS, BUILD_REPORT = "study-generate", "study-raters", "study-report"


def study_numbered(project: Project, pk: int) -> Study:
    study = Study.objects.select_related("job").filter(pk=pk).first()
    if study is None:
        raise NotFound("The project has no such study.")
    study.project = project
    return study


def latest_study(project: Project) -> Study | None:
    """The newest that has started: the one that Potato's routes mean."""
    pk = Study.objects.exclude(phase=Phase.SETUP).order_by("pk").values_list("pk", flat=True).last()
    return study_numbered(project, pk) if pk else None


def over_project_file(project: Project, given: Mapping[str, Any]) -> dict[str, Any]:
    """The project file's settings, with top-level keys replaced."""
    defaults = dict(project.config.get("judge_calibration", {}))
    if "fraction" in given:
        defaults.pop("max_items", None)
    return defaults | dict(given)


def freeze(settings: StudySettings, change: ConfigChange) -> dict[str, Any]:
    """The settings as a study keeps them: checked, complete, and without keys."""
    if not settings.models:
        raise Refused("models is required: name at least one model to judge with.")
    if not settings.schemes(change.project):
        raise Refused("The project has no scheme that a judge can answer. Add one first.")
    operators = CalibrationSettings.of(change.project).judge_calibration.output
    stored = settings.with_output(operators, change).with_models_stored(change)
    kept = StudySettings.model_fields.keys() - {"enabled", "output"}
    return without_unsupported(stored).model_dump(
        mode="json", include=kept, exclude={"models": {"__all__": {"api_key"}}}
    )


@transaction.atomic
def create_study(settings: StudySettings, change: ConfigChange, name: str = "") -> Study:
    """A study in SETUP, which has cost nothing yet. Warnings are added to `change`."""
    project = change.project
    study = Study(project=project, frozen_settings=freeze(settings, change), created_by=change.actor)
    study.name = clean_text(name).strip() or f"Study {Study.objects.count() + 1}"
    choose_items(study)
    study.save()
    log_activity(project, change.actor, "study.created", f"Set up {study.name}")
    return study


def _versions(study: Study) -> list[list[PromptVersion]]:
    settings = study.settings
    return [
        [
            get_version(
                study.project,
                scheme.name,
                prompt=settings.prompt,
                model=model,
                private=True,
                origin=Origin.STUDY,
            )
            for scheme in settings.schemes(study.project)
        ]
        for model in settings.models
    ]


def estimate_study(study: Study) -> dict[str, Estimate]:
    """What starting a study in SETUP now would cost, by judge. Cached samples are free."""

    def estimates() -> dict[str, Estimate]:
        items = items_of(study)
        if study.cutoff is not None and study.n_items < MANY_ROWS:
            # Finding the study's items reads the whole project, and each judge's estimate would, thrice.
            items = Item.objects.filter(pk__in=among(items.values_list("pk", flat=True)))
        return {
            name: estimate(study.project, versions, items, study.settings.k_samples)
            for name, versions in zip(study.settings.judge_names, _versions(study), strict=True)
        }

    return remembered_if_large(
        study.project, f"study-cost:{study.pk}", estimates, size=lambda _: project_counts(study.project).items
    )


def _lock(study: Study) -> None:
    # The project's row comes first, as it does for a change of settings.
    Project.objects.select_for_update(no_key=True).get(pk=study.project_id)
    row = Study.objects.select_for_update(no_key=True).filter(pk=study.pk)
    if (now := row.values_list("phase", "job_id", "observers").first()) is None:
        raise NotFound("The study has been deleted.")
    study.phase, study.job_id, study.observers = now


@transaction.atomic
def start_study(study: Study, actor: Member | None) -> None:
    """Start asking the models, or go on after a pause, a failure or a cancellation."""
    project = study.project
    project.check_open()
    _lock(study)
    if study.job and study.job.status in (Status.PAUSED, Status.FAILED):
        resume_job(study.job)
        return
    if study.phase == Phase.SETUP:
        versions, schemes = _versions(study), study.settings.schemes(project)
        asked = [version for of_model in versions for version in of_model]
        check_budget(project, estimate(project, asked, items_of(study), study.settings.k_samples))
        study.versions = [[version.pk for version in of_model] for of_model in versions]
        study.frozen_schemes = [scheme.model_dump(mode="json", exclude_unset=True) for scheme in schemes]
        study.phase = Phase.GENERATING
        study.save()
    elif study.phase != Phase.GENERATING or (study.job and study.job.status == Status.RUNNING):
        raise Conflict(f"{study.name} has been started already.")
    _run(study, GENERATE, actor, total=study.n_items * sum(map(len, study.versions)))
    announce_open_studies(project)
    log_activity(project, actor, "study.started", f"Started {study.name}")


def _run(study: Study, kind: str, actor: Member | None, total: int | None = None) -> None:
    job = start_job(study.project, kind, {"study": study.pk}, total=total, actor=actor)
    study.change(job=job)


def report_if_labelled(project: Project, pk: int) -> None:
    """Move on to the report once no sampled item waits for a rater."""
    waiting = SampledItem.objects.filter(study=OuterRef("pk"), waiting=True)
    with transaction.atomic():
        if Study.objects.filter(~Exists(waiting), pk=pk, phase=Phase.HUMAN_CALIBRATION).update(
            phase=Phase.REPORT
        ):
            _run(study_numbered(project, pk), BUILD_REPORT, None)


def report_labelled_studies() -> None:
    """Catches two last labels that each saw the other unfinished, and items deleted from a sample."""
    labelling = Study.objects.filter(phase=Phase.HUMAN_CALIBRATION).select_related("project").defer("report")
    for study in labelling:
        with project_scope(study.project):
            report_if_labelled(study.project, study.pk)


@transaction.atomic
def request_report(study: Study, actor: Member | None) -> None:
    """End the labelling with the labels there are, or build the report again."""
    _lock(study)
    if study.phase in (Phase.SETUP, Phase.GENERATING):
        raise Conflict("The models have not answered every item yet, so there is nothing to report.")
    if study.phase == Phase.REPORT and study.job and study.job.status == Status.RUNNING:
        return
    study.change(phase=Phase.REPORT)
    _run(study, BUILD_REPORT, actor)
    log_activity(study.project, actor, "study.reported", f"Asked for the report of {study.name}")


@transaction.atomic
def complete(study: Study, report: dict[str, Any], last_label: int) -> bool:
    """False if labels came while the report was built. Someone may be waiting for one that has them."""
    _lock(study)
    if labelled_since(study, last_label):
        return False
    if study.phase == Phase.REPORT:
        verdict = report["recommendation"]["verdict"]
        study.change(phase=Phase.COMPLETED, report=report, verdict=verdict, last_label=last_label)
        announce_open_studies(study.project)
    return True


@transaction.atomic
def reopen(study: Study, actor: Member | None) -> None:
    """Serve the rest of a sample whose labelling was ended early."""
    _lock(study)
    if study.phase != Phase.COMPLETED or not SampledItem.objects.filter(study=study, waiting=True).exists():
        raise Conflict("Only a completed study with items left to label can be reopened.")
    study.change(phase=Phase.HUMAN_CALIBRATION, report=None, verdict="")
    _run(study, COUNT_RATERS, actor)
    announce_open_studies(study.project)
    log_activity(study.project, actor, "study.reopened", f"Reopened {study.name} for labelling")


@transaction.atomic
def step_aside(study: Study, member: Member) -> None:
    """Give up labelling for a study, for good, in order to see its models' answers."""
    _lock(study)
    if member.pk not in study.observers:
        study.change(observers=[*study.observers, member.pk])
        log_activity(study.project, member, "study.stepped_aside", f"Will not label for {study.name}")


@transaction.atomic
def delete_study(study: Study, actor: Member | None) -> None:
    """People's labels stay, and so do the cached samples."""
    _lock(study)
    if study.job:
        cancel_job(study.job)
    Study.objects.filter(pk=study.pk).delete()
    announce_open_studies(study.project)
    log_activity(study.project, actor, "study.deleted", f"Deleted {study.name}")


@transaction.atomic
def adopt(study: Study, judge: str, actor: Member | None) -> list[PromptVersion]:
    """Make one of a completed study's models, with its prompt, the project's judge."""
    project, settings = study.project, study.settings
    if study.phase != Phase.COMPLETED:
        raise Conflict("A judge can be chosen once the study has its report.")
    if study.simulated:
        raise Conflict("This study is simulated, so its models cannot be called. Start one with your own.")
    if judge not in (names := settings.judge_names):
        raise Refused(f"The study's models are {', '.join(names)}.{did_you_mean(judge[:200], names)}")
    model = ModelSettings(**settings.models[names.index(judge)].model_dump())
    connect_model(project, model, actor=actor)
    note = f"Chosen in {study.name}."
    versions = [
        get_version(
            project,
            scheme.name,
            prompt=settings.prompt,
            model=model,
            origin=Origin.STUDY,
            author=actor,
            note=note,
        )
        for scheme in study.schemes
    ]
    for version in versions:
        make_current(version, actor)
    log_activity(project, actor, "study.adopted", f"Made {judge} the project's judge, from {study.name}")
    return versions
