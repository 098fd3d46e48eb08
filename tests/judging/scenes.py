"""Small projects with labels and verdicts, for the report and the workbench."""

import re

from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from annotation.models import Item
from judging.imports import import_verdicts
from judging.versions import judges
from tenancy.members import members_named

S, F = "success", "failure"


def add_labelled(project, gold, *, scheme="outcome", saw_verdict=False, start=0, note=""):
    """Items t0, t1... with these labels, or with none where the label is None. Returns their keys."""
    numbers = range(start, start + len(gold))
    ids = store_items(
        project, [NewItem(f"t{n}", {"text": f"Task number {n}.", "reference": "HIDDEN"}) for n in numbers]
    ).ids
    member = members_named(project.organisation, ["annotator-a"])["annotator-a"]
    labels = [
        NewLabel(ids[f"t{n}"], member.pk, {scheme: value}, note=note, saw_verdict=saw_verdict)
        for n, value in zip(numbers, gold, strict=True)
        if value is not None
    ]
    import_labels(project, labels)
    return [ids[f"t{n}"] for n in numbers]


def add_verdicts(project, said, *, judge="judge-a", scheme="outcome", confidence=None):
    """Imported verdicts on t0, t1..., where None is an abstention. Returns their version."""
    rows = [
        {"item": f"t{n}", "judge": judge, "scheme": scheme, "samples": [value], "reasoning": f"Reason {n}."}
        | ({} if confidence is None else {"confidence": confidence})
        for n, value in enumerate(said)
    ]
    assert not import_verdicts(project, rows).rejected
    return judges(project, scheme)[judge]


def put_in_audit(*names):
    Item.objects.filter(external_id__in=names).update(audit_member=True)


def report_of(person, **params):
    reply = person.api.get("/admin/judge-alignment", params)
    assert reply.status_code == 200, reply.content
    return reply.json()


TRUTH = [S, F] * 20


def item_number(call):
    return int(re.search(r"\d+", call.item)[0])


def simulated_judge(call):
    """Right when told to be strict or shown examples; otherwise it passes every other failure."""
    if "Rewrite the rubric" in call.prompt:
        return {"rubric": "Be strict about refunds.", "summary": "Refunds now count."}
    number = item_number(call)
    informed = "Be strict" in call.prompt or call.prompt.count("Task number") > 1
    return TRUTH[number] if informed or number % 4 == 3 else S
