"""Bringing items in line with the certificate in force: settled, moved up, or back in the queue."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from annotation.items import lock_items, set_signals
from annotation.models import Item, Label, on_display
from calibration.handoff.asking import ask_missing, why_not_ask
from calibration.handoff.models import Certificate, MachineLabel
from calibration.handoff.plan import Plan
from stats.jury import NOT_ASKED, Jury
from tenancy.models import Project
from tenancy.sql import retried

NO_DOUBT = {"handoff": None}
_ON_THIS_TEXT = on_display("machine_label__content_id", item="")


def reconcile(project: Project, plan: Plan | None, items: Sequence[int]) -> None:
    retried(partial(_reconcile, project, plan, items))


def _reconcile(project: Project, plan: Plan | None, items: Sequence[int]) -> None:
    batch = Item.objects.filter(pk__in=lock_items(project, items))
    # A stop waits for this lock, and then lists whatever was settled under it.
    certificate = Certificate.objects.select_for_update(no_key=True).filter(active=True).first()
    labelled: list[MachineLabel] = []
    doubts: dict[int, dict[str, Any]] = {}
    kept = _still_trusted(plan, batch)
    if certificate and plan and not plan.change_since(certificate):
        candidates = _candidates(plan, certificate, batch)
        labelled, doubts = _decide(plan, certificate, candidates)
        kept = kept.exclude(pk__in=[item for item, _ in candidates])
    # What a person has since checked stays as it was, as evidence for or against the certificate.
    kept_ids = {*kept.values_list("pk", flat=True), *_checked(batch).values_list("pk", flat=True)}
    MachineLabel.objects.filter(item__in=batch).exclude(pk__in=kept_ids).delete()
    MachineLabel.objects.bulk_create(labelled)

    accepted = [label.item_id for label in labelled]
    batch.filter(settled=True).exclude(pk__in=[*kept_ids, *accepted]).update(settled=False)
    batch.filter(pk__in=accepted, settled=False, labelled=0).update(settled=True)
    doubted = batch.filter(signals__has_key="handoff").values_list("pk", flat=True)
    set_signals(project, dict.fromkeys(doubted, NO_DOUBT) | doubts)


def _checked(batch: QuerySet[Item]) -> QuerySet[Item]:
    return batch.filter(
        _ON_THIS_TEXT, machine_label__certificate__active=True, audit_member=True, has_blind_label=True
    )


def _still_trusted(plan: Plan | None, batch: QuerySet[Item]) -> QuerySet[Item]:
    """Machine labels that need no new decision, as long as the item has not changed or been flagged."""
    from_before_the_drift = Q(arrived_at__lt=F("machine_label__certificate__trusted_until"))
    partly_labelled = Q(machine_label__certificate__active=True, labelled__gt=0)
    unchanged = batch.filter(from_before_the_drift | partly_labelled, _ON_THIS_TEXT, review_next=False)
    return unchanged & plan.unflagged() if plan else unchanged.none()


def _candidates(plan: Plan, certificate: Certificate, batch: QuerySet[Item]) -> list[tuple[int, int]]:
    """Items to decide on, with their content."""
    untouched = Q(labelled=0, wanted__gt=0, review_next=False)
    # The audit may get to a new arrival before the judges do. It must test the certificate all the same.
    older = Exists(Label.objects.filter(item=OuterRef("pk"), pk__lte=certificate.last_label))
    audited_first = Q(audit_member=True, has_blind_label=True) & ~older
    undecided = (batch & plan.traffic()).exclude(pk__in=_checked(batch))
    return list(undecided.filter(untouched | audited_first).values_list("pk", "content_id"))


def _decide(
    plan: Plan, certificate: Certificate, candidates: list[tuple[int, int]]
) -> tuple[list[MachineLabel], dict[int, dict[str, Any]]]:
    if not candidates or certificate.threshold is None:
        return [], {}
    items = np.array([item for item, _ in candidates])
    jury, judged = Jury.from_dict(certificate.jury), plan.judged(items.tolist())
    label, confidence, final = jury.decide(judged.votes, judged.fields, certificate.threshold)
    if plan.flags_by_verdict:
        final &= judged.votes[:, 0] != NOT_ASKED
    _ask_next(plan, jury, items[~final], judged.votes[~final] == NOT_ASKED)
    accepted = confidence >= certificate.threshold
    labels = [
        MachineLabel(
            project=plan.project,
            item_id=candidates[row][0],
            content_id=candidates[row][1],
            certificate=certificate,
            value=plan.labels[label[row]],
            confidence=confidence[row],
        )
        for row in np.flatnonzero(final & accepted)
    ]
    doubtful = np.flatnonzero(final & ~accepted)
    return labels, {
        int(items[row]): {"handoff": {"doubt": round(1 - confidence[row].item(), 3)}} for row in doubtful
    }


def _ask_next(plan: Plan, jury: Jury, items: np.ndarray, unasked: np.ndarray) -> None:
    """Each item goes to the weightiest judge that it lacks, and comes back here with that verdict."""
    asked = np.zeros(len(items), dtype=bool)
    weightiest = np.argsort(-np.abs(jury.judge_weights)).tolist()
    for judge in [0, *weightiest] if plan.flags_by_verdict else weightiest:
        version, lacking = plan.versions[judge], unasked[:, judge] & ~asked
        if lacking.any() and not version.imported and not why_not_ask(plan.project, version):
            asked |= lacking
            ask_missing(plan.project, version, items[lacking].tolist())
