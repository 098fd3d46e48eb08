"""Judging items as they come: new arrivals, and those that a reviewer is about to see."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from annotation.extensions import Change
from annotation.models import Item
from annotation.settings import TaskSettings
from jobs.models import UNFINISHED, Job, Status
from jobs.runner import Outcome, cancel_job, carry_on, finish, resume_job, start_job
from judging.connections import replace_keys
from judging.engine.progress import Progress
from judging.engine.step import Work, judge_step
from judging.models import Waiting
from judging.predictions import unjudged
from judging.runs.start import in_share
from judging.settings import JudgeSettings, judged_schemes
from judging.versions import current_version, is_outdated, make_current, working_version
from tenancy.models import Member, Project
from tenancy.scopes import project_scope
from tenancy.secret_store import Replacement
from tenancy.sql import fetch

KIND = "judge-arrivals"
ROUND = 2000
# Finished jobs of this kind are many and small, and what they spent is kept in Spend.
KEPT_FOR = timedelta(hours=1)


def _enqueue(project: Project, schemes: Sequence[str], items: Sequence[int]) -> None:
    fetch(
        """
        INSERT INTO judging_waiting (project_id, item_id, scheme)
        SELECT %s, item, scheme FROM unnest(%s::bigint[]) item, unnest(%s::text[]) scheme
        """,
        [project.pk, list(items), list(schemes)],
    )


def on_items_changed(project: Project, change: Change, items: Sequence[int]) -> None:
    arrivals = JudgeSettings.of(project).judge_alignment.arrivals
    if change is Change.CONTENT and arrivals.enabled:
        chosen = [item for item in items if in_share(item, arrivals.share)]
        _enqueue(project, [scheme.name for scheme in judged_schemes(project)], chosen)


def judge_soon(project: Project, scheme: str, items: Sequence[int]) -> None:
    if items and JudgeSettings.of(project).model:
        _enqueue(project, [scheme], items)
        start_job(project, KIND, key=scheme)


def start_waiting() -> None:
    """Give each scheme that has items waiting a job, unless it has one."""
    waiting = Waiting.objects.filter(project=OuterRef("pk"))
    for project in Project.objects.filter(Exists(waiting), archived_at=None).select_related("organisation"):
        with project_scope(project):
            Job.objects.filter(kind=KIND, finished_at__lt=timezone.now() - KEPT_FOR).delete()
            for scheme in Waiting.objects.values_list("scheme", flat=True).distinct():
                start_job(project, KIND, key=scheme)


def follow_settings(project: Project, previous: JudgeSettings, *, actor: Member | None) -> None:
    settings, jobs = JudgeSettings.of(project), Job.objects.filter(kind=KIND, status__in=UNFINISHED)
    was_on, is_on = (each.judge_alignment.arrivals.enabled for each in (previous, settings))
    if was_on and not is_on:
        Waiting.objects.all().delete()
        for job in jobs:
            cancel_job(job)
        return
    if is_on and settings.model and not (was_on and previous.model):
        for scheme in judged_schemes(project):
            current = current_version(project, scheme.name)
            if current is None or current.imported:
                make_current(working_version(project, scheme.name), actor)
    _try_again()


def follow_secret(replacement: Replacement) -> bool:
    if replaced := replace_keys(replacement):
        _try_again()
    return replaced


def _try_again() -> None:
    """A new key or a higher cap may be what they wait for, and nobody is watching them."""
    for job in Job.objects.filter(kind=KIND, status__in=UNFINISHED):
        if job.status == Status.PAUSED or job.retry_at:
            resume_job(job)


def step(job: Job) -> Outcome:
    project, scheme = job.project, job.key
    settings, waiting = JudgeSettings.of(project), Waiting.objects.filter(scheme=scheme)
    asked = any(
        each.name == scheme and each.judgeable for each in TaskSettings.of(project).annotation_schemes
    )
    version = current_version(project, scheme)
    # Imported verdicts are replaced only when someone runs a model or makes its version current.
    if not asked or settings.model is None or (version and version.imported):
        waiting.delete()
        return finish()
    if version is None or is_outdated(version, project):
        make_current(version := working_version(project, scheme), None)

    # During an outage newcomers join the round, so that an item that always fails cannot hold them up.
    progress = Progress.of(job)
    if job.state.get("version") != version.pk or not job.state.get("round") or progress.barren:
        Progress(attempts=progress.attempts, barren=progress.barren, strikes=progress.strikes).store(job)
        rows = waiting.order_by("pk").values_list("pk", flat=True)[:ROUND]
        job.state |= {"version": version.pk, "round": list(rows)}
    # By row, not by item: an item that changes again during the round has a later row, which stays.
    in_round = waiting.filter(pk__in=job.state["round"])
    k = settings.judge_alignment.k_samples
    arrived = Item.objects.filter(pk__in=list(in_round.values_list("item", flat=True)))
    items = unjudged(version, arrived, k, stop_early=True)
    if outcome := judge_step(job, Work([version], items, k, stop_early=True, patient=True)):
        return outcome
    in_round.delete()
    job.state["round"] = []
    return carry_on() if waiting.exists() else finish()
