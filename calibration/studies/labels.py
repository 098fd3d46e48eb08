"""Which labels count for a study: blind ones, made on what the models saw."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from django.db.models import Q

from annotation.display import display_alike
from annotation.models import Content, Label, Lane
from annotation.settings import TaskSettings
from calibration.studies.models import SampledItem, Study
from tenancy.models import Project
from tenancy.sql import as_json, fetch

CONTENTS_AT_ONCE = 500


@dataclass(slots=True)
class Labelled:
    """What people said of one sampled item."""

    # Each person's last blind answers, in the order in which they first answered.
    blind: dict[int, dict[str, Any]] = field(default_factory=dict)
    # Decided without sight of a verdict.
    adjudicated: dict[str, Any] = field(default_factory=dict)
    assisted: set[int] = field(default_factory=set)
    on_other_text: set[int] = field(default_factory=set)
    served_by_study: bool = False


def reading_differently(project: Project, pairs: Collection[tuple[int, int]]) -> set[tuple[int, int]]:
    """The pairs of contents that do not display alike. A resend often changes only hidden fields."""
    task, differing = TaskSettings.of(project), set()
    unequal = [pair for pair in set(pairs) if pair[0] != pair[1]]
    for start in range(0, len(unequal), CONTENTS_AT_ONCE):
        batch = unequal[start : start + CONTENTS_AT_ONCE]
        contents = Content.objects.filter(pk__in=[pk for pair in batch for pk in pair])
        data = dict(contents.values_list("pk", "data"))
        differing |= {(a, b) for a, b in batch if not display_alike(task, data.get(a, {}), data.get(b, {}))}
    return differing


def labels_on(project: Project, judged: Mapping[int, int]) -> Mapping[int, Labelled]:
    """By item, given the content of each that the models saw."""
    rows = fetch(
        """
        SELECT item_id, content_id, annotator_id, answers::text, lane, blind, saw_verdict
        FROM annotation_label WHERE item_id = ANY(%s::bigint[]) ORDER BY created_at, id
        """,
        [list(judged)],
    )
    changed = reading_differently(project, [(judged[item], content) for item, content, *_ in rows])
    found: defaultdict[int, Labelled] = defaultdict(Labelled)
    for item, content, person, answers, lane, blind, saw_verdict in rows:
        labelled = found[item]
        if (judged[item], content) in changed:
            labelled.on_other_text.add(person)
        elif lane == Lane.ADJUDICATION:
            labelled.adjudicated |= {} if saw_verdict else msgspec.json.decode(answers)
        elif blind:
            labelled.blind[person] = msgspec.json.decode(answers)
            labelled.served_by_study |= lane == Lane.STUDY
        else:
            labelled.assisted.add(person)
    return found


def labelled_since(study: Study, last_label: int) -> bool:
    """Whether the sample has a label that is newer than this one and could change the report."""
    counting = Label.objects.filter(Q(blind=True) | Q(lane=Lane.ADJUDICATION, saw_verdict=False))
    sample = SampledItem.objects.filter(study=study).values("item")
    return counting.filter(pk__gt=last_label, item__in=sample).exists()


def count_raters(project: Project, study: Study, items: Sequence[int]) -> bool:
    """Bring the sample's rows for these locked items up to date. True if one of them is done."""
    rows = fetch(
        """
        SELECT s.item_id, s.content_id, i.content_id FROM calibration_sampleditem s
        JOIN annotation_item i ON i.id = s.item_id WHERE s.study_id = %s AND s.item_id = ANY(%s::bigint[])
        """,
        [study.pk, list(items)],
    )
    if not rows:
        return False
    labels = labels_on(project, {item: judged for item, judged, _ in rows})
    changed = reading_differently(project, [(judged, now) for _, judged, now in rows])
    names = {scheme["name"] for scheme in study.frozen_schemes}
    counted = []
    for item, judged, now in rows:
        raters = [person for person, answers in labels[item].blind.items() if names & answers.keys()]
        waiting = len(raters) < study.settings.human.num_raters and (judged, now) not in changed
        counted.append({"item": item, "raters": raters, "waiting": waiting})
    fetch(
        """
        UPDATE calibration_sampleditem s SET raters = c.raters, waiting = c.waiting
        FROM jsonb_to_recordset(%s::jsonb) AS c(item bigint, raters bigint[], waiting boolean)
        WHERE s.study_id = %s AND s.item_id = ANY(%s::bigint[]) AND s.item_id = c.item
        """,
        [as_json(counted), study.pk, list(items)],
    )
    return not all(row["waiting"] for row in counted)
