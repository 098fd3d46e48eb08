"""Verdicts that were made elsewhere."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from annotation.display import build_view, view_as_text
from annotation.items import each_payload
from annotation.models import Item
from annotation.schemes.base import quote
from annotation.settings import TaskSettings
from judging.models import CurrentVersion, Origin, PromptVersion
from judging.predictions import tally, write_predictions
from judging.replies import MAX_KEPT_CHARACTERS
from judging.settings import MAX_SAMPLES
from judging.versions import make_current, public_id_of
from tenancy.api import Body
from tenancy.blocks import describe_mistakes
from tenancy.errors import Refused
from tenancy.models import Member, Project
from tenancy.sql import retried

BATCH = 2000
MAX_REJECTIONS_LISTED = 1000


class VerdictRow(Body):
    item: str = Field(min_length=1, description="The item's id.")
    judge: str = Field(min_length=1, max_length=200, pattern=r"\S")
    scheme: str
    samples: list[Any] = Field(min_length=1, max_length=MAX_SAMPLES, description="Null is an abstention.")
    confidence: float | None = Field(None, ge=0, le=1, description="Unless given, the share that agrees.")
    reasoning: str | None = None


class RejectedVerdict(BaseModel):
    row: int = Field(description="From 1.")
    reason: str


class Imported(BaseModel):
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    n_rejected: int = 0
    rejected: list[RejectedVerdict] = Field([], description=f"The first {MAX_REJECTIONS_LISTED:,}.")

    def reject(self, row: int, reason: str) -> None:
        self.n_rejected += 1
        if len(self.rejected) < MAX_REJECTIONS_LISTED:
            self.rejected.append(RejectedVerdict(row=row, reason=reason))


def imported_version(
    project: Project, scheme: str, judge: str, rubric: str = "", note: str = "", actor: Member | None = None
) -> PromptVersion:
    """The version that holds a judge's imported verdicts. A scheme's first judge becomes current."""
    details = {"scheme": scheme, "judge": judge, "rubric": rubric, "note": note, "author": actor}
    version, _ = PromptVersion.objects.get_or_create(
        project=project,
        public_id=public_id_of([Origin.IMPORT, scheme, judge]),
        defaults={**details, "origin": Origin.IMPORT},
    )
    version.project = project
    if not CurrentVersion.objects.filter(scheme=scheme).exists():
        make_current(version, actor)
    return version


def import_verdicts(project: Project, rows: Iterable[Any], *, actor: Member | None = None) -> Imported:
    """Store the good rows and list the others. A judge's new verdict on an item replaces its old one."""
    project.check_open()
    report, numbered = Imported(), enumerate(rows, 1)
    while batch := list(islice(numbered, BATCH)):
        _import_batch(project, batch, report, actor)
    report.rejected.sort(key=lambda each: each.row)
    return report


def _import_batch(
    project: Project, batch: list[tuple[int, Any]], report: Imported, actor: Member | None
) -> None:
    task, valid = TaskSettings.of(project), []
    for number, sent in batch:
        try:
            valid.append((number, VerdictRow.model_validate(sent)))
        except ValidationError as error:
            report.reject(number, " ".join(describe_mistakes(error)))
    named = Item.objects.filter(external_id__in={row.item.strip() for _, row in valid})
    ids = dict(named.values_list("external_id", "pk"))
    marking = {scheme.name for scheme in task.annotation_schemes if scheme.marks_text}
    marked = {ids.get(row.item.strip()) for _, row in valid if row.scheme in marking}
    views, lengths = {}, {}
    for item, content, data in each_payload(list(ids.values())):
        whole = build_view(task, data)
        # A view is as large as its item, and only spans are checked against it.
        views[item] = content, whole if item in marked else None
        lengths[item] = len(view_as_text(whole).text)
    by_judge: dict[tuple[str, str], dict[int, dict[str, Any]]] = {}
    for number, row in valid:
        try:
            if (item := ids.get(row.item.strip(), 0)) not in views:
                raise Refused(f"There is no item {quote(row.item)}. Send the item first.")
            scheme, (content, view) = task.scheme(row.scheme), views[item]
            if not scheme.judgeable:
                raise scheme.refuse(f"a {scheme.annotation_type} scheme takes no verdicts.")
            samples = [None if sample is None else scheme.clean(sample, view) for sample in row.samples]
        except Refused as refusal:
            report.reject(number, str(refusal))
            continue
        value, share = tally(scheme, samples, None)
        predictions = by_judge.setdefault((scheme.name, row.judge.strip()), {})
        report.updated += item in predictions
        predictions[item] = {
            "item": item,
            "content": content,
            "value": value,
            "confidence": share if row.confidence is None or value is None else row.confidence,
            "samples": samples,
            "k": len(samples),
            "reasoning": (row.reasoning or "")[:MAX_KEPT_CHARACTERS],
            "length": lengths[item],
            "omitted": 0,
        }
    for (name, judge), predictions in by_judge.items():
        version = imported_version(project, name, judge, actor=actor)
        created, updated = retried(partial(write_predictions, version, list(predictions.values())))
        report.created += created
        report.updated += updated
        report.unchanged += len(predictions) - created - updated
