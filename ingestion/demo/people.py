"""Three simulated reviewers, who are careful but not perfect."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from annotation.models import Item
from ingestion.demo.traffic import OUTCOMES, SCHEME, Case, Demo
from ingestion.labels import take_labels

# How often each one slips on a plain case.
REVIEWERS = {"simulated-reviewer-a": 0.01, "simulated-reviewer-b": 0.02, "simulated-reviewer-c": 0.04}
# The reviewers have not got to anything newer, so the queue starts with flagged traces.
BACKLOG = timedelta(days=8)
AUDITED_SHARE = 0.96


def add_labels(demo: Demo) -> None:
    labels: list[dict[str, Any]] = []
    for item in Item.objects.order_by("pk"):
        case = demo.cases[item.external_id]
        # The audit goes in order of its draw, and the queue in order of priority.
        audited = item.audit_member and item.audit_draw < AUDITED_SHARE * item.audit_share
        reached = not item.audit_member and case.arrived_at < demo.now - BACKLOG
        if audited or (reached and demo.random.random() < (0.97 if item.rule else 0.02)):
            labels += _labels(demo, case, blind=item.audit_member)
    demo.check(take_labels(demo.project, demo.rows(labels)))


def opinion(demo: Demo, case: Case, reviewer: str) -> str:
    random, truth = demo.random, case.truth
    doubt = 0.2 if truth.outcome == "partial" else 0.07 if truth.subtle else 0
    slipped = random.random() < REVIEWERS[reviewer] + doubt
    return random.choice([each for each in OUTCOMES if each != truth.outcome]) if slipped else truth.outcome


def _labels(demo: Demo, case: Case, *, blind: bool) -> Iterator[dict[str, Any]]:
    random, truth = demo.random, case.truth
    [opinions] = random.choices([1, 2, 3], [65, 0, 35] if blind else [55, 30, 15])
    for reviewer in random.sample(list(REVIEWERS), opinions):
        answer = opinion(demo, case, reviewer)
        wait = min(timedelta(hours=random.uniform(1, 40)), (demo.now - case.arrived_at) / 2)
        yield {
            "item": case.id,
            "annotator": reviewer,
            "answers": {SCHEME: answer},
            "note": truth.why if answer == truth.outcome != "success" and random.random() < 0.4 else "",
            "seconds": round(random.lognormvariate(3.3, 0.45), 1),
            "saw_verdict": not blind and random.random() < 0.3,
            "created_at": case.arrived_at + wait,
        }
