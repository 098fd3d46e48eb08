"""Labels that were made elsewhere."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints, field_validator

from annotation.display import build_view
from annotation.items import payloads
from annotation.labels import MAX_NOTE_LENGTH, MAX_SECONDS, NewLabel, import_labels
from annotation.models import Item
from annotation.schemes import clean_answers
from annotation.settings import TaskSettings
from ingestion.report import Report
from ingestion.rows import Row, as_id, batches
from tenancy.api import Body
from tenancy.blocks import parse
from tenancy.errors import Refused
from tenancy.members import MAX_NAME_LENGTH, members_named
from tenancy.models import Project

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH)]


class ImportedLabel(Body):
    item: Annotated[str, BeforeValidator(as_id, json_schema_input_type=str | int)]
    annotator: Name = Field(description="Any name. An annotator need not have an account.")
    answers: dict[str, Any]
    note: str = Field("", max_length=MAX_NOTE_LENGTH)
    seconds: float | None = Field(None, ge=0, le=MAX_SECONDS, description="Time spent.")
    saw_verdict: bool = Field(False, description="True when the annotator could see a judge's verdict.")
    created_at: datetime | None = Field(None, description="Now unless given. UTC unless it names a zone.")

    @field_validator("created_at")
    @classmethod
    def _in_utc(cls, moment: datetime | None) -> datetime | None:
        if moment and not 1970 <= moment.year < 9000:
            raise ValueError("should be a time since 1970.")
        return moment.replace(tzinfo=moment.tzinfo or UTC) if moment else None


def take_labels(project: Project, rows: Iterable[Row], report: Report | None = None) -> Report:
    """Store each row that is an `ImportedLabel` of a known item, and list the others."""
    project.check_open()
    report = report or Report()
    for batch in batches(rows):
        labels = []
        for row in report.readable(batch):
            try:
                labels.append((row.number, parse(ImportedLabel, row.data, what="The label")))
            except Refused as refusal:
                report.reject(row.number, " ".join([refusal.message, *refusal.details]))
        _store(project, labels, report)
    return report


def _store(project: Project, labels: list[tuple[int, ImportedLabel]], report: Report) -> None:
    task = TaskSettings.of(project)
    named = Item.objects.filter(external_id__in={label.item for _, label in labels})
    items = dict(named.values_list("external_id", "pk"))
    # Spans are checked against the text that they point into.
    marking = {scheme.name for scheme in task.annotation_schemes if scheme.marks_text}
    marked = {items[each.item] for _, each in labels if each.item in items and marking & each.answers.keys()}
    views = {pk: build_view(task, data) for pk, (_, data) in payloads(list(marked)).items()} if marked else {}
    clean = []
    for number, label in labels:
        if (item := items.get(label.item)) is None:
            report.reject(number, f"There is no item {label.item!r}. Send the item before its labels.")
            continue
        try:
            answers = clean_answers(task.annotation_schemes, label.answers, views.get(item), complete=False)
        except Refused as refusal:
            # In Potato's files a row's number would not tell which label is meant.
            report.reject(number, f"{refusal.message} The item is {label.item!r}.")
        else:
            clean.append((item, label, answers))
    if not clean:
        return
    members = members_named(project.organisation, {label.annotator for _, label, _ in clean})
    created, unchanged = import_labels(
        project,
        [
            NewLabel(
                item,
                members[each.annotator].pk,
                answers,
                each.note,
                each.saw_verdict,
                each.created_at,
                seconds=each.seconds,
            )
            for item, each, answers in clean
        ],
    )
    report.count(created=created, unchanged=unchanged)
