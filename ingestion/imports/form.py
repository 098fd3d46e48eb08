"""The mapping as a form: each column has one use."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from annotation.settings import TaskSettings
from ingestion.imports.mapping import SIGNAL_FIELDS, FieldMapping, shown_fields
from ingestion.imports.preview import PreviewColumn
from tenancy.blocks import parse
from tenancy.errors import Refused

# Uses that only one column can have.
_SINGLE = {"id": "the id", "annotator": "the annotator's name"}


@dataclass(frozen=True)
class ColumnUse:
    column: PreviewColumn
    # One of the values in `use_choices`.
    use: str
    by: str


def use_choices(task: TaskSettings) -> list[tuple[str, list[tuple[str, str]]]]:
    schemes = [scheme.name for scheme in task.annotation_schemes]
    judged = [scheme.name for scheme in task.annotation_schemes if scheme.judgeable]
    groups = {
        "Item": [("keep", "Keep as it is"), ("id", "The item's id"), ("drop", "Leave out")],
        "Show to annotators as": [(f"field:{key}", f"Field: {key}") for key in shown_fields(task)],
        "Signal for triage": [(f"field:{key}", f"Signal: {key}") for key in SIGNAL_FIELDS],
        "People's labels": [(f"label:{name}", f"Label: {name}") for name in schemes]
        + ([("annotator", "Annotator's name")] if schemes else []),
        "A judge's verdicts": [
            (f"{use}:{name}", f"{use.capitalize()}: {name}")
            for name in judged
            for use in ("verdict", "confidence", "reasoning")
        ],
    }
    return [(title, choices) for title, choices in groups.items() if choices]


def uses_in(mapping: FieldMapping, columns: list[PreviewColumn]) -> list[ColumnUse]:
    uses = {column: (f"field:{field}", "") for column, field in mapping.rename.items()}
    uses |= dict.fromkeys(mapping.drop, ("drop", ""))
    uses |= {mapping.id_column: ("id", ""), mapping.annotator_column: ("annotator", "")}
    uses |= {label.column: (f"label:{label.scheme}", label.annotator) for label in mapping.labels}
    for verdict in mapping.verdicts:
        uses[verdict.column] = (f"verdict:{verdict.scheme}", verdict.judge)
        uses[verdict.confidence_column] = (f"confidence:{verdict.scheme}", "")
        uses[verdict.reasoning_column] = (f"reasoning:{verdict.scheme}", "")
    uses.pop("", None)
    return [ColumnUse(column, *uses.get(column.name, ("keep", ""))) for column in columns]


def uses_posted(post: Mapping[str, Any], columns: list[PreviewColumn]) -> list[ColumnUse]:
    return [
        ColumnUse(column, post.get(f"use-{index}", "keep"), post.get(f"by-{index}", "").strip())
        for index, column in enumerate(columns)
    ]


def mapping_of(uses: list[ColumnUse], **options: Any) -> FieldMapping:
    def having(kind: str) -> list[tuple[str, str, str]]:
        split = ((each, *each.use.partition(":")) for each in uses)
        return [(each.column.name, name, each.by) for each, use, _, name in split if use == kind]

    for use, what in _SINGLE.items():
        if len(columns := having(use)) > 1:
            raise Refused(f"Both {columns[0][0]!r} and {columns[1][0]!r} are set as {what}. Choose one.")
        options[f"{use}_column"] = columns[0][0] if columns else ""
    verdicts = [{"column": column, "scheme": scheme, "judge": by} for column, scheme, by in having("verdict")]
    for detail in ("confidence", "reasoning"):
        for scheme in {scheme for _, scheme, _ in having(detail)}:
            judges = [verdict for verdict in verdicts if verdict["scheme"] == scheme]
            details = [column for column, name, _ in having(detail) if name == scheme]
            if len(details) != len(judges):
                raise Refused(
                    f"Give each verdict on {scheme} one {detail} column, or give none. They pair up in order."
                )
            for verdict, column in zip(judges, details, strict=True):
                verdict[f"{detail}_column"] = column
    fields = {
        "make_ids": not options["id_column"],
        "rename": {column: field for column, field, _ in having("field") if column != field},
        "drop": [column for column, _, _ in having("drop")],
        "labels": [
            {"column": column, "scheme": scheme, "annotator": by} for column, scheme, by in having("label")
        ],
        "verdicts": verdicts,
    }
    return parse(FieldMapping, fields | options, what="The mapping")
