"""The audit's continuing check of settled items."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
from django.db.models import OuterRef, Subquery

from annotation.models import Assignment, Gold, Item, Label, on_display
from calibration.handoff.models import Certificate, StopCause
from calibration.handoff.switching import stop
from stats.drift import checks_before_change, drift_evidence, first_alarm
from tenancy.models import Project
from triage.audit.sample import FILL_THE_GAPS
from ui.formats import percent


class Check(NamedTuple):
    made_at: datetime
    arrived_at: datetime
    # None if people gave no answer. That counts as wrong, since they may leave just the judge's errors.
    right: bool | None


def stop_on_drift(project: Project) -> None:
    certificate = Certificate.objects.filter(active=True).defer("jury").first()
    if certificate is None:
        return
    checks, error = _checks(certificate), certificate.terms["max_error"]
    answered = [check for check in checks if check.right is not None]
    evidence = np.r_[1.0, drift_evidence(_wrong(checks), error=error)]
    Certificate.objects.filter(pk=certificate.pk).update(
        checks=len(checks), wrong=sum(_wrong(checks)), drift_evidence=evidence[-1]
    )
    if first_alarm(_wrong(checks), error=error) is None:
        return
    by_arrival = sorted(checks, key=lambda check: check.arrived_at)
    sound = checks_before_change(_wrong(by_arrival), error=error)
    # The drift began some time after the last sound check arrived, so doubt starts with that one.
    trusted_until = by_arrival[sound - 1].arrived_at if sound else None
    doubted = [check.right for check in by_arrival[sound:]]
    reason = (
        f"People disagreed with the judge on {doubted.count(False):,} of {len(doubted):,} audited items "
        f"({percent(doubted.count(False) / len(doubted))}), where {error * 100:g}% is tolerated."
    )
    if None in doubted:
        reason += (
            f" Another {doubted.count(None):,} have no usable label, and the judge may be wrong on those."
        )
    if first_alarm(_wrong(answered), error=error) is None:
        reason += f" {FILL_THE_GAPS} Then it can be switched on again."
        stop(project, StopCause.UNCHECKED, reason, trusted_until=trusted_until)
    else:
        stop(project, StopCause.DRIFT, reason, trusted_until=trusted_until)


def _wrong(checks: list[Check]) -> list[bool]:
    return [not check.right for check in checks]


def _checks(certificate: Certificate) -> list[Check]:
    """In the order in which they were made."""
    on_this_text = on_display("machine_label__content_id", item="")
    members = Item.objects.filter(on_this_text, audit_member=True, machine_label__certificate=certificate)
    first_blind = Label.objects.filter(on_display(), item=OuterRef("pk"), blind=True).order_by("pk")[:1]
    gold = Gold.objects.filter(item=OuterRef("pk"), scheme=certificate.terms["scheme"])
    labelled = (
        members.filter(has_blind_label=True, labelled__gt=0)
        .annotate(
            made_at=Subquery(first_blind.values("created_at")), human=Subquery(gold.values("blind_value"))
        )
        .order_by(Subquery(first_blind.values("pk")))
        .values_list("made_at", "arrived_at", "human", "machine_label__value")
    )
    checks, latest = [], certificate.created_at
    for made_at, arrived_at, human, machine in labelled:
        # An imported label may carry an earlier time.
        latest = max(latest, made_at)
        checks.append(Check(latest, arrived_at, None if human is None else human == machine))
    # Earlier skips counted against the certificate when it was tested.
    skips = Assignment.objects.filter(on_display(), state=Assignment.State.SKIPPED)
    first_skip = skips.filter(item=OuterRef("pk")).order_by("pk")[:1]
    skipped = (
        members.filter(has_blind_label=False, pk__in=skips.values("item"))
        .annotate(made_at=Subquery(first_skip.values("created_at")))
        .filter(made_at__gt=certificate.created_at)
        .values_list("made_at", "arrived_at")
    )
    checks += [Check(made_at, arrived_at, None) for made_at, arrived_at in skipped]
    return sorted(checks, key=lambda check: check.made_at)
