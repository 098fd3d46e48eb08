"""Seeded traffic whose truth is known, with judges of a chosen quality."""

from datetime import timedelta
from random import Random

from django.db.models import F
from django.utils import timezone

from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from annotation.models import Assignment, Item
from annotation.queue import next_assignment, skip, submit
from judging.imports import import_verdicts

OTHER = {"success": "failure", "failure": "success"}


def truth(name):
    return "failure" if Random(f"truth {name}").random() < 0.4 else "success"


def is_hard(name):
    return Random(f"hard {name}").random() < 0.3


def verdict(judge, name):
    """Judges are right on easy items, and toss a biased coin on hard ones."""
    wrong = is_hard(name) and Random(f"{judge} {name}").random() < 0.45
    return OTHER[truth(name)] if wrong else truth(name)


def trace(name):
    errored = truth(name) == "failure" and Random(f"status {name}").random() < 0.3
    return {
        "text": f"Task {name}",
        "status": "error" if errored else "ok",
        "size": "long" if is_hard(name) else "short",
    }


def names(numbers):
    return [f"t{number}" for number in numbers]


def arrive(project, numbers):
    store_items(project, [NewItem(name, trace(name)) for name in names(numbers)])


def verdict_rows(numbers, judges=("judge-a",), say=verdict):
    return [
        {"item": name, "judge": judge, "scheme": "outcome", "samples": [say(judge, name)]}
        for judge in judges
        for name in names(numbers)
    ]


def judge(project, numbers, judges=("judge-a",), say=verdict):
    assert not import_verdicts(project, verdict_rows(numbers, judges, say)).rejected


def label(project, member, items):
    import_labels(
        project, [NewLabel(i.pk, member.pk, {"outcome": truth(i.external_id)}, seconds=36) for i in items]
    )


def audit(project, member, count, **lookup):
    """Label the next members in the order of the audit lane."""
    waiting = Item.objects.filter(audit_member=True, has_blind_label=False, **lookup)
    label(project, member, waiting.order_by("audit_draw")[:count])


def review(access, count, skips=lambda name: False):
    for _ in range(count):
        served = next_assignment(access)
        if skips(served.item.external_id):
            skip(access, served.assignment.pk)
        else:
            submit(access, served.assignment.pk, {"outcome": truth(served.item.external_id)}, seconds=36)


def skip_all(project, member, items):
    skipped = {"project": project, "member": member, "state": "skipped", "expires_at": timezone.now()}
    Assignment.objects.bulk_create(
        Assignment(item=item, content_id=item.content_id, lane="audit", **skipped) for item in items
    )


def days_pass(days):
    Item.objects.update(arrived_at=F("arrived_at") - timedelta(days=days))
