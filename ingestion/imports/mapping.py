"""What a file's columns stand for. A column that is not mentioned stays in the item as it is."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from annotation.schemes.base import first_repeated
from annotation.settings import TaskSettings
from ingestion.readers.options import ReadOptions
from ingestion.report import Notice
from tenancy.api import Body
from tenancy.errors import Refused
from tenancy.models import Project

# What the default triage rules read.
SIGNAL_FIELDS = ("status", "feedback", "score")


class LabelColumn(Body):
    column: str = Field(min_length=1, description="A column, or a dotted path. A cell may be {name: answer}.")
    scheme: str
    annotator: str = Field("", description="The column's name unless given.")


class VerdictColumn(Body):
    column: str = Field(min_length=1, description="A cell is an answer, samples, or {judge: samples}.")
    scheme: str
    judge: str = Field("", description="The column's name unless given.")
    confidence_column: str = ""
    reasoning_column: str = ""


class FieldMapping(Body):
    id_column: str = Field("", description="The project's id key unless given.")
    make_ids: bool = Field(False, description="Derive each id from the row's content.")
    rename: dict[str, str] = {}
    drop: list[str] = []
    labels: list[LabelColumn] = []
    annotator_column: str = Field("", description="Names who made each row's labels.")
    saw_verdict: bool = Field(False, description="True when the annotators could see a judge's verdict.")
    verdicts: list[VerdictColumn] = []
    encoding: str = ""
    sheet: str = ""

    @model_validator(mode="after")
    def _nothing_overwrites(self) -> Self:
        if field := first_repeated(self.rename.values()):
            raise ValueError(f"Two columns are renamed to {field!r}; choose one.")
        by_whom = (
            f"{self.annotator_column or label.annotator or label.column} on {label.scheme}"
            for label in self.labels
        )
        if twice := first_repeated(by_whom):
            raise ValueError(f"Two columns hold the labels of {twice}; give each its own annotator.")
        if twice := first_repeated(f"{each.judge or each.column} on {each.scheme}" for each in self.verdicts):
            raise ValueError(f"Two columns hold the verdicts of {twice}; give each its own judge.")
        details = (
            column for each in self.verdicts for column in (each.confidence_column, each.reasoning_column)
        )
        if shared := first_repeated(filter(None, details)):
            raise ValueError(f"{shared!r} can belong to only one verdict; import the judges one at a time.")
        return self

    def check(self, project: Project) -> None:
        task = TaskSettings.of(project)
        for label in self.labels:
            task.scheme(label.scheme)
        for verdict in self.verdicts:
            if not task.scheme(verdict.scheme).judgeable:
                raise Refused(f"{verdict.scheme} is free text, so it cannot have verdicts.")

    def answer_columns(self) -> Iterator[str]:
        """They leave the payload, so that no annotator or judge can be shown them."""
        yield from (label.column for label in self.labels)
        yield from filter(None, [self.annotator_column])
        for verdict in self.verdicts:
            yield from filter(None, [verdict.column, verdict.confidence_column, verdict.reasoning_column])

    def read_options(self, project: Project) -> ReadOptions:
        task = TaskSettings.of(project)
        shown = set(shown_fields(task))
        prose = {self.annotator_column, *(verdict.reasoning_column for verdict in self.verdicts)} - {""}
        read_by_rules = {*SIGNAL_FIELDS, *_fields_in(project.config.get("triage"))}
        return ReadOptions(
            encoding=self.encoding,
            sheet=self.sheet,
            id_key=self.id_column or task.item_properties.id_key,
            text_fields=frozenset(
                shown | prose | {column for column, field in self.rename.items() if field in shown}
            ),
            known_fields=frozenset({*read_by_rules, *self.rename, *self.drop, *self.answer_columns()}),
        )


def _fields_in(block: Any) -> Iterator[str]:
    for key, child in block.items() if isinstance(block, dict) else enumerate(block or ()):
        if isinstance(child, dict | list):
            yield from _fields_in(child)
        elif key in ("field", "signal_field") and isinstance(child, str):
            yield child


def nothing_shown(task: TaskSettings) -> Notice:
    fields = ", ".join(field.key for field in task.instance_display.fields) or task.item_properties.text_key
    return Notice(
        message=f"Annotators would see nothing of new items from this file, as it lacks what the project "
        f"shows ({fields}). Use a column as that field, or change instance_display."
    )


def shown_fields(task: TaskSettings) -> list[str]:
    keys = [task.item_properties.text_key, *(field.key for field in task.instance_display.fields)]
    return list(dict.fromkeys(keys))
