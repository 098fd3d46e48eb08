"""Refitting the ranking as labels come in, and scoring the queue with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db.models import F, QuerySet

from annotation.extensions import Change
from annotation.items import set_signals
from annotation.models import OPEN, Gold, Item
from jobs.models import Job
from jobs.runner import Outcome, carry_on, finish
from stats.audit import weighted_sample
from stats.figure import Figure
from stats.non_response import Responses
from stats.ranking import Ranker, bounded_lift, refit_is_due
from tenancy.models import Project
from triage.audit.sample import read_audit
from triage.learned.cases import Goal
from triage.learned.models import LearnedRanking
from triage.learned.settings import LearnedQueueSettings
from triage.revisits.lists import ONLY_WAKE, cross_off, next_batch, revisit, wake

KIND = "learned-queue"
BATCH = 1000
MAX_TRAINING = 3000
MAX_TESTED = 2000
# A refit scores only the head of the queue again. The rest keep their scores until they come near it.
HEAD = 10_000


def start_over(project: Project) -> None:
    LearnedRanking.objects.all().delete()
    revisit(project, KIND, Item.objects.filter(signals__has_key="learned"))
    revisit(project, KIND, ONLY_WAKE)
    wake(project, KIND)


def items_changed(project: Project, change: Change, items: Sequence[int]) -> None:
    if change is not Change.SIGNALS and LearnedQueueSettings.of(project).in_force:
        revisit(project, KIND, items if change is Change.CONTENT else ONLY_WAKE)


def step(job: Job) -> Outcome:
    project = job.project
    queue = LearnedQueueSettings.of(project).in_force
    entries, items = next_batch(KIND, BATCH)
    if not entries:
        return finish()
    signals: dict[int, dict[str, Any]] = {item: {"learned": None} for item in items}
    if queue:
        goal = Goal(project, queue)
        ranker = _up_to_date_ranker(goal)
        seen = list(
            goal.look_at(
                list(
                    Item.objects.filter(pk__in=items, wanted__gt=F("labelled"), settled=False).values_list(
                        "pk", flat=True
                    )
                )
            )
        )
        for each, (score, reasons) in zip(seen, ranker.explain([each.case for each in seen]), strict=True):
            signals[each.item] = {"learned": {"score": round(score, 3), "badge": goal.badge(score, reasons)}}
    set_signals(project, signals)
    cross_off(entries)
    job.done += len(set(items).difference(ONLY_WAKE))
    return carry_on()


def _training_labels(goal: Goal) -> QuerySet[Gold]:
    """Audit members are held out, so that they can test the ranking."""
    return Gold.objects.filter(scheme=goal.scheme.name, value__isnull=False, item__audit_member=False)


def _up_to_date_ranker(goal: Goal) -> Ranker:
    stored, labelled = LearnedRanking.objects.first(), _training_labels(goal).count()
    if stored and not refit_is_due(labelled, stored.labelled):
        return Ranker.from_dict(stored.ranker)
    gold = dict(_training_labels(goal).order_by("-pk").values_list("item_id", "value")[:MAX_TRAINING])
    known = [
        (s.case, hit) for s in goal.look_at(list(gold)) if (hit := goal.is_hit(s, gold[s.item])) is not None
    ]
    ranker = Ranker.fit([case for case, _ in known], [hit for _, hit in known])
    trained_on = 0 if ranker == Ranker.untrained() else len(known)
    fitted = {"ranker": ranker.as_dict(), "labelled": labelled, "trained_on": trained_on}
    fitted["lift"] = _audit_lift(goal, ranker).as_dict()
    waiting = Item.objects.filter(OPEN).order_by("position", "pk")
    first_of_its_kind = stored is None or (trained_on and not stored.trained_on)
    revisit(goal.project, KIND, waiting if first_of_its_kind else waiting[:HEAD])
    LearnedRanking.objects.update_or_create(project=goal.project, defaults=fitted)
    return ranker


def _audit_lift(goal: Goal, ranker: Ranker) -> Figure:
    audit = read_audit(Item.objects.all(), goal.scheme.name)
    sample = weighted_sample(audit.periods, audit.members)
    responses, rows = Responses.of(sample, audit.skipped), sample.whole
    some = np.random.default_rng(0).permutation(len(rows))[:MAX_TESTED]
    place = dict(zip(audit.items[rows[some]].tolist(), some.tolist(), strict=True))
    known = []
    for seen in goal.look_at(list(place)):
        at = place[seen.item]
        if (hit := goal.is_hit(seen, audit.gold[rows[at]]) if responses.answered[at] else False) is not None:
            known.append((seen.case, hit, at))
    return bounded_lift(
        ranker.score([case for case, _, _ in known]),
        np.array([hit for _, hit, _ in known], dtype=np.int64),
        responses[np.array([at for _, _, at in known], dtype=np.int64)],
    )
