"""Labels that were made elsewhere."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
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


def take_labels(
    project: Project, rows: Iterable[Row], report: Report | None = None, *, keep_rest: bool = False
) -> Report:
    """Store each row that is an `ImportedLabel` of a known item, and list the others.

    `keep_rest` is for records that nobody can correct: an answer that no longer fits is left out alone.
    """
    project.check_open()
    report = report or Report()
    for batch in batches(rows):
        labels = []
        for row in report.readable(batch):
            try:
                labels.append((row.number, parse(ImportedLabel, row.data, what="The label")))
            except Refused as refusal:
                report.reject(row.number, " ".join([refusal.message, *refusal.details]))
        _store(project, labels, report, keep_rest)
    return report


def _store(
    project: Project, labels: list[tuple[int, ImportedLabel]], report: Report, keep_rest: bool
) -> None:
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
        check = partial(clean_answers, task.annotation_schemes, view=views.get(item), complete=False)
        try:
            clean.append((item, label, check(label.answers)))
        except Refused as refusal:
            losses: list[str] = []
            if keep_rest and (rest := _fitting(label.answers, check, losses)):
                clean.append((item, label, check(rest)))
                for loss in dict.fromkeys(losses):
                    report.warn(number, f"Left out, and the other answers kept: {loss}")
            else:
                # In Potato's files a row's number would not tell which label is meant.
                report.reject(number, f"{refusal.message} The item is {label.item!r}.")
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


def _fitting(answers: dict[str, Any], check: Callable[[Any], Any], losses: list[str]) -> dict[str, Any]:
    def fits(name: str, value: Any) -> bool:
        try:
            check({name: value})
        except Refused as refusal:
            losses.append(refusal.message)
            return False
        return True

    rest = {}
    for name, value in answers.items():
        if isinstance(value, list) and value:
            # A list that has lost everything must not become the answer "none".
            value = [each for each in value if fits(name, [each])] or None
        if value not in (None, "") and fits(name, value):
            rest[name] = value
    return rest
