"""The job that keeps a hand-off up to date, and the events that wake it."""

from collections.abc import Sequence

from annotation.extensions import Change
from annotation.models import Item
from annotation.rescoring import rescoring_job
from calibration.handoff.asking import why_not_ask
from calibration.handoff.certifying import look_if_due
from calibration.handoff.models import Certificate, Handoff, StopCause
from calibration.handoff.plan import Plan
from calibration.handoff.settings import HandoffSettings
from calibration.handoff.settling import reconcile
from calibration.handoff.switching import KIND, stop
from calibration.handoff.watching import stop_on_drift
from jobs.models import Job
from jobs.runner import Outcome, carry_on, finish, wait
from judging.models import PromptVersion
from tenancy.errors import Conflict
from tenancy.models import Project
from triage.revisits.lists import ONLY_WAKE, cross_off, next_batch, revisit, wake

BATCH = 2000
# While a long backlog is being settled, the audit's checks are still read every so many batches.
BATCHES_BETWEEN_CHECKS = 25


def items_changed(project: Project, change: Change, items: Sequence[int]) -> None:
    if HandoffSettings.of(project).handoff:
        # A new signal matters only where it may flag a settled item.
        settled = Item.objects.filter(pk__in=items, settled=True) if change is Change.SIGNALS else None
        revisit(project, KIND, items if settled is None else settled)


def predictions_stored(project: Project, version: PromptVersion, items: Sequence[int]) -> None:
    if HandoffSettings.of(project).handoff:
        revisit(project, KIND, items)


def current_changed(project: Project, version: PromptVersion) -> None:
    if HandoffSettings.of(project).handoff:
        plan_may_have_changed(project)


def plan_may_have_changed(project: Project) -> None:
    _plan_or_obstacle(project)
    # Items that an earlier certificate left settled may be flagged now, and a cap may let others be judged.
    revisit(project, KIND, Item.objects.filter(settled=True, machine_label__certificate__active=False))
    if Handoff.objects.exclude(obstacle="").exists() and Certificate.objects.filter(active=True).exists():
        revisit(project, KIND, Item.objects.filter(labelled=0, settled=False))
    revisit(project, KIND, ONLY_WAKE)
    wake(project, KIND)


def _plan_or_obstacle(project: Project) -> tuple[Plan | None, str]:
    """Also stops a hand-off whose certificate no longer applies."""
    try:
        plan = Plan.of(project)
    except Conflict as obstacle:
        stop(project, StopCause.CHANGED, obstacle.message)
        return None, obstacle.message
    certificate = Certificate.objects.filter(active=True).only("terms").first()
    if certificate and (change := plan.change_since(certificate)):
        stop(project, StopCause.CHANGED, change)
    return plan, ""


def step(job: Job) -> Outcome:
    project = job.project
    entries, listed = next_batch(KIND, BATCH)
    plan, obstacle = _plan_or_obstacle(project)
    if items := [item for item in listed if item not in ONLY_WAKE]:
        reconcile(project, plan, items)
        job.done += len(items)
    # Reading the whole audit is slow in a large project, and most labels and arrivals add nothing to it.
    audited = Item.objects.filter(pk__in=items, audit_member=True, has_blind_label=True)
    if items != listed or audited.exists() or Handoff.objects.exclude(obstacle="").exists():
        job.state["look"] = True
    if len(entries) < BATCH or job.turn % BATCHES_BETWEEN_CHECKS == 0:
        stop_on_drift(project)
    if len(entries) == BATCH:
        cross_off(entries)
        return carry_on()
    if plan and job.state.get("look"):
        if rescoring_job(project):
            cross_off(entries)
            return wait(5, "Waiting for the items to be scored again.")
        obstacle, job.state["look"] = _look(Plan.of(project)), False
    Handoff.objects.update(obstacle=obstacle, settled=Item.objects.filter(settled=True, labelled=0).count())
    cross_off(entries)
    # Labels that keep coming can wait a few seconds for the next run. Items to be returned cannot.
    return carry_on() if _has_stopped_since(job) else finish()


def _has_stopped_since(job: Job) -> bool:
    return Certificate.objects.filter(stopped_at__gte=job.created_at).exists() and bool(
        next_batch(KIND, 1)[0]
    )


def _look(plan: Plan) -> str:
    """What is in the way, if anything."""
    try:
        look_if_due(plan)
    except Conflict as obstacle:
        return obstacle.message
    if not Certificate.objects.filter(active=True).exists():
        return ""
    reasons = (why_not_ask(plan.project, version) for version in plan.versions if not version.imported)
    return next(filter(None, reasons), "")
