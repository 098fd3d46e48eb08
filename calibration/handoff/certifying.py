"""Testing the judges when the audit reaches a checkpoint."""

from collections.abc import Sequence

import numpy as np
from django.db.models import Max

from annotation.models import Gold, Label
from calibration.handoff.asking import ask_missing, is_asking
from calibration.handoff.models import Certificate, Handoff
from calibration.handoff.plan import Plan
from stats.audit import MAX_NON_RESPONSE, Mask, equal_sample
from stats.certification import Judged, Trial, risk_to_spend, run_trial
from stats.jury import NOT_ASKED
from tenancy.activity import log_activity
from tenancy.errors import Conflict
from triage.audit.sample import FILL_THE_GAPS, read_audit
from ui.formats import percent

MAX_TRAINING = 5000
# Unlabelled items give the candidate thresholds. Models are asked about this many; more are used if judged.
TRAFFIC_ASKED, TRAFFIC_USED, TRAFFIC_NEEDED = 300, 2000, 25
TRAINING_ASKED = 300
# A few calls may fail for good. Those verdicts count as abstentions.
MISSING_TOLERATED = 0.02
CURVE = [*(step / 100 for step in range(1, 21)), 0.225, 0.25, 0.275, 0.3]


def look_if_due(plan: Plan) -> Certificate | None:
    """Certify, if a new checkpoint has been reached. Raises Conflict while something is in the way."""
    last_look = plan.certificates().aggregate(labels=Max("audit_labels"))["labels"] or 0
    checkpoints = plan.settings.checkpoints
    if last_look >= checkpoints[-1]:
        return None
    last_label = Label.objects.aggregate(pk=Max("pk"))["pk"] or 0
    audit = read_audit(plan.traffic(), plan.scheme.name)
    rows = equal_sample(audit.periods, audit.members)
    labels = sum(audit.gold[row] in plan.labels for row in rows)
    Handoff.objects.update(audit_labels=labels, audit_items=len(audit.items))
    if not (risk := risk_to_spend(checkpoints, labels, last_look, 1 - plan.settings.confidence)):
        return None
    # They count as errors, so with many of them a look would only waste the checkpoint.
    missing = len(rows) - labels
    if changed := audit.changed[rows].sum():
        raise Conflict(f"A resend changed {changed:,} of the audit's items. Reviewers get those again first.")
    if missing > MAX_NON_RESPONSE * len(rows):
        raise Conflict(
            f"{missing:,} of the audit's {len(rows):,} items have no usable label, "
            f"and the judges' errors may be among them. {FILL_THE_GAPS}"
        )

    audited = audit.items[rows].tolist()
    sample = plan.judged(audited, [audit.gold[row] for row in rows])
    outside = plan.traffic().exclude(pk__in=audited).order_by("audit_draw").values_list("pk", flat=True)
    others, gold = _other_labels(plan)
    traffic = plan.judged(usual := list(outside[:TRAFFIC_USED]))
    training = plan.judged(others, gold)
    _wait_for_verdicts(plan, [*audited, *usual[:TRAFFIC_ASKED], *others[:TRAINING_ASKED]])
    _require_verdicts(plan, sample)
    if _complete(traffic).sum() < 0.9 * len(traffic):
        traffic = traffic[:TRAFFIC_ASKED]
    if (complete := _complete(traffic)).sum() < min(TRAFFIC_NEEDED, len(traffic)):
        raise Conflict(
            "The judges have verdicts only on labelled items. Import some for the rest of the traffic."
        )
    trial = run_trial(
        audit=sample,
        others=training.only(np.flatnonzero(_complete(training))),
        traffic=traffic.only(np.flatnonzero(complete)),
        labels=len(plan.labels),
    )
    return _record(plan, trial, labels, risk, last_label)


def _other_labels(plan: Plan) -> tuple[list[int], list[object]]:
    """The newest labels outside the audit. A version's own examples would flatter it."""
    labelled = Gold.objects.filter(scheme=plan.scheme.name, value__isnull=False, item__audit_member=False)
    examples = {item for version in plan.versions for item in version.learned_from}
    rows = labelled.order_by("-pk").values_list("item_id", "value")[:MAX_TRAINING]
    usable = [(item, value) for item, value in rows if item not in examples and value in plan.labels]
    return [item for item, _ in usable], [value for _, value in usable]


def _complete(judged: Judged) -> Mask:
    return (judged.votes != NOT_ASKED).all(1)


def _wait_for_verdicts(plan: Plan, items: Sequence[int]) -> None:
    if not is_asking():
        unasked = plan.judged(items).votes == NOT_ASKED
        for version, lacking in zip(plan.versions, unasked.T, strict=True):
            if not version.imported and lacking.mean() > MISSING_TOLERATED:
                ask_missing(plan.project, version, np.array(items)[lacking].tolist())
    if is_asking():
        raise Conflict("The judges are working on the items that the checkpoint needs.")


def _require_verdicts(plan: Plan, sample: Judged) -> None:
    for version, lacking in zip(plan.versions, (sample.votes == NOT_ASKED).T, strict=True):
        if lacking.mean() > MISSING_TOLERATED:
            raise Conflict(
                f"{version.judge} has no verdict on {lacking.sum():,} of the audit's items. Import them."
            )


def _record(plan: Plan, trial: Trial, labels: int, risk: float, last_label: int) -> Certificate:
    evidence, error = trial.evidence, plan.settings.max_error

    def share_at(tolerated: float) -> float:
        place = evidence.certify(error=tolerated, risk=risk)
        return 0.0 if place is None else float(evidence.shares[place])

    certificate = Certificate(
        project=plan.project,
        terms=plan.terms,
        jury=trial.jury.as_dict(),
        audit_labels=labels,
        trained_on=trial.trained_on,
        tested_on=evidence.labels,
        risk=risk,
        share=share_at(error),
        curve=[{"error": each, "share": share_at(each)} for each in sorted({*CURVE, error})],
        last_label=last_label,
    )
    if (passed := evidence.certify(error=error, risk=risk)) is None:
        next_risk = (1 - plan.settings.confidence) / len(plan.settings.checkpoints)
        certificate.labels_missing = evidence.labels_missing(error=error, risk=next_risk)
        outcome = "nothing could be certified"
    else:
        certificate.threshold = float(evidence.thresholds[passed])
        accepted = trial.confidence >= certificate.threshold
        certificate.by_label = [
            {"label": label, "accepted": int(given.sum()), "wrong": int((given & trial.wrong).sum())}
            for place, label in enumerate(plan.labels)
            if (given := accepted & (trial.predicted == place)).any()
        ]
        outcome = f"{percent(certificate.share)} of unflagged traffic can be handed off"
    certificate.save()
    log_activity(plan.project, None, "handoff.checked", f"At {labels:,} audit labels, {outcome}")
    return certificate
