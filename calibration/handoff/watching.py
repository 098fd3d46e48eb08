"""The audit's continuing check of settled items."""

import numpy as np
from django.db.models import OuterRef, Subquery

from annotation.models import Gold, Label
from calibration.handoff.models import Certificate, StopCause
from calibration.handoff.switching import stop
from stats.drift import checks_before_change, drift_evidence, first_alarm
from tenancy.models import Project
from ui.formats import percent


def stop_on_drift(project: Project) -> None:
    certificate = Certificate.objects.filter(active=True).defer("jury").first()
    if certificate is None:
        return
    first_blind = Label.objects.filter(item=OuterRef("item_id"), blind=True).order_by("pk").values("pk")[:1]
    checks = list(
        Gold.objects.filter(
            scheme=certificate.terms["scheme"],
            blind_value__isnull=False,
            item__audit_member=True,
            item__machine_label__certificate=certificate,
        )
        .order_by(Subquery(first_blind), "pk")
        .values_list("blind_value", "item__machine_label__value", "item__arrived_at")
    )
    wrong, error = (
        np.array([human != machine for human, machine, _ in checks]),
        certificate.terms["max_error"],
    )
    evidence = np.r_[1.0, drift_evidence(wrong, error=error)]
    Certificate.objects.filter(pk=certificate.pk).update(
        checks=len(wrong), wrong=wrong.sum(), drift_evidence=evidence[-1]
    )
    if first_alarm(wrong, error=error) is None:
        return
    by_arrival = sorted(range(len(checks)), key=lambda check: checks[check][2])
    sound = checks_before_change(wrong[by_arrival], error=error)
    # The drift began some time after the last sound check arrived, so doubt starts with that one.
    trusted_until = checks[by_arrival[sound - 1]][2] if sound else None
    doubted = wrong[by_arrival][sound:]
    reason = (
        f"People disagreed with the judge on {doubted.sum():,} of {len(doubted):,} audited items "
        f"({percent(doubted.mean())}), where {error * 100:g}% is tolerated."
    )
    stop(project, StopCause.DRIFT, reason, trusted_until=trusted_until)
