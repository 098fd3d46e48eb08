"""Switching the hand-off on and off."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from annotation.models import Item
from calibration.handoff import notices
from calibration.handoff.asking import stop_asking
from calibration.handoff.models import UNASKED_STOPS, Certificate, StopCause
from calibration.handoff.plan import Plan
from tenancy.activity import log_activity
from tenancy.errors import Conflict
from tenancy.models import Member, Project
from triage.revisits.lists import ONLY_WAKE, revisit, wake
from ui.formats import percent

KIND = "handoff"


def best_certificate(plan: Plan) -> Certificate | None:
    """The checkpoints share one risk, so any of their certificates may be chosen."""
    return plan.certificates().filter(threshold__isnull=False).order_by("share", "pk").last()


@transaction.atomic
def switch_on(project: Project, actor: Member | None) -> Certificate:
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)
    plan = Plan.of(project)
    if (certificate := best_certificate(plan)) is None:
        raise Conflict("Nothing is certified yet, so the hand-off cannot be switched on.")
    if certificate.active:
        return certificate
    stop(
        project,
        StopCause.REPLACED,
        "A newer certificate took over.",
        actor=actor,
        trusted_until=timezone.now(),
    )
    certificate.active, certificate.stop_cause, certificate.stop_reason = True, "", ""
    certificate.stopped_at = certificate.trusted_until = None
    certificate.save()
    summary = f"Switched the hand-off on for {percent(certificate.share)} of unflagged traffic"
    log_activity(project, actor, "handoff.started", summary)
    revisit(project, KIND, plan.traffic().filter(Q(labelled=0) | Q(audit_member=True)))
    wake(project, KIND)
    return certificate


def switch_off(project: Project, actor: Member | None, *, keep_settled: bool = False) -> None:
    until = timezone.now() if keep_settled else None
    stop(project, StopCause.MANAGER, "A manager switched it off.", actor=actor, trusted_until=until)


@transaction.atomic
def stop(
    project: Project,
    cause: StopCause,
    reason: str,
    *,
    actor: Member | None = None,
    trusted_until: datetime | None = None,
) -> None:
    """Settle nothing more, and return the settled items, apart from those older than `trusted_until`."""
    certificate = Certificate.objects.select_for_update(no_key=True).filter(active=True).first()
    if certificate is None:
        return
    in_doubt = Item.objects.filter(machine_label__certificate=certificate)
    if trusted_until:
        in_doubt = in_doubt.filter(arrived_at__gte=trusted_until)
    certificate.active, certificate.stopped_at = False, timezone.now()
    certificate.stop_cause, certificate.stop_reason = cause, reason
    certificate.trusted_until, certificate.returned = trusted_until, in_doubt.filter(labelled=0).count()
    certificate.save()
    stop_asking()
    for items in (in_doubt, Item.objects.filter(signals__has_key="handoff"), ONLY_WAKE):
        revisit(project, KIND, items)
    wake(project, KIND)
    if cause != StopCause.REPLACED:
        log_activity(project, actor, "handoff.stopped", f"Stopped the hand-off. {reason}")
    if cause in UNASKED_STOPS:
        notices.tell_of_stop(project, certificate)
