"""The only way by which a study's answers reach a person."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet
from pydantic import BaseModel

from annotation.blindness import expose
from annotation.models import Exposure, Item, Label, Lane
from calibration.studies.models import BLIND, Phase, SampledItem, Study, StudyAnswer
from calibration.studies.sampling import items_of
from tenancy.access import Access
from tenancy.scopes import project_scope

ROWS_AT_ONCE = 2000
WHY_WITHHELD = (
    "While a study is blind, anyone who could label for it sees no answers on items that may still need "
    "their label. Wait for the report, or step aside: on the study's page, or POST studies/{id}/step-aside/."
)


class StudyResult(BaseModel):
    """A line of llm_labels.jsonl."""

    model: str
    instance_id: str
    schema_name: str
    annotation_type: str
    modal_label: Any
    confidence: float
    k: int
    samples: list[Any]
    per_label_confidence: dict[str, float]
    study: int


def yet_to_label(access: Access) -> Q | None:
    """Any study's answers on the items for which a blind study may still want this person's label."""
    studies = Study.objects.filter(BLIND).exclude(observers__contains=[access.member.pk]).defer("report")
    candidates = Q()
    for study in studies if access.reviews else ():
        if study.phase == Phase.GENERATING:
            # Until the sample is drawn, any of the study's items may end up in it.
            candidates |= Q(Exists(items_of(study).filter(pk=OuterRef("item_id"))))
        else:
            waiting = SampledItem.objects.filter(study=study, waiting=True)
            candidates |= Q(Exists(waiting.filter(item=OuterRef("item_id"))))
    own = Label.objects.filter(item=OuterRef("item_id"), annotator=access.member)
    return candidates & ~Q(Exists(own.exclude(lane=Lane.ADJUDICATION))) if candidates else None


def visible(access: Access, answers: QuerySet[StudyAnswer]) -> QuerySet[StudyAnswer]:
    hidden = yet_to_label(access)
    return answers if hidden is None else answers.exclude(hidden)


def count_withheld(access: Access, answers: QuerySet[StudyAnswer]) -> int:
    hidden = yet_to_label(access)
    return 0 if hidden is None else answers.filter(hidden).count()


def answers_of(study: Study, *, model: str = "", item: str = "") -> QuerySet[StudyAnswer]:
    answers, names = StudyAnswer.objects.filter(study=study), study.settings.judge_names
    if model:
        answers = answers.filter(judge__in=[place for place, name in enumerate(names) if name == model])
    return answers.filter(item__in=Item.objects.filter(external_id=item)) if item else answers


def results(access: Access | None, study: Study, answers: list[StudyAnswer]) -> list[dict[str, Any]]:
    """Visible answers as `StudyResult`s, on the record. No `access` means the operator."""
    items = {answer.item_id for answer in answers}
    if access:
        expose(access, items, Exposure.Kind.VERDICT)
    ids = dict(Item.objects.filter(pk__in=items).values_list("pk", "external_id"))
    names = study.settings.judge_names
    return [
        {
            "model": names[answer.judge],
            "instance_id": ids[answer.item_id],
            "schema_name": study.frozen_schemes[answer.scheme]["name"],
            "annotation_type": study.frozen_schemes[answer.scheme]["annotation_type"],
            "modal_label": _as_potato_has_it(answer.value),
            "confidence": round(answer.confidence, 6),
            "k": len(answer.samples),
            "samples": [_as_potato_has_it(sample) for sample in answer.samples],
            "per_label_confidence": _label_shares(answer.samples),
            "study": study.pk,
        }
        for answer in answers
        if answer.item_id in ids
    ]


def _as_potato_has_it(value: Any) -> Any:
    return str(value) if isinstance(value, int) else value


def _label_shares(samples: list[Any]) -> dict[str, float]:
    """The share of the samples that give each label, whether alone, in a list or on a span."""
    counts: Counter[str] = Counter()
    for sample in samples:
        parts = sample if isinstance(sample, list) else [] if sample is None else [sample]
        counts.update({str(part["label"] if isinstance(part, dict) else part): 1 for part in parts})
    return {label: round(count / len(samples), 6) for label, count in counts.items()}


def encoded_results(
    access: Access | None, study: Study, answers: QuerySet[StudyAnswer]
) -> Iterator[list[bytes]]:
    """Batches of the visible answers as JSON. It may be read after the request's scope has closed."""
    after = 0
    while True:
        with project_scope(study.project):
            rest = answers.filter(pk__gt=after).order_by("pk").defer("reasoning")
            batch = list((visible(access, rest) if access else rest)[:ROWS_AT_ONCE])
            rows = results(access, study, batch)
        if not batch:
            return
        yield [msgspec.json.encode(row) for row in rows]
        after = batch[-1].pk
