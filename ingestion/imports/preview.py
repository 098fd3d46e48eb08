"""A look at the start of a file, and a guess at what its columns stand for."""

import re
from itertools import islice
from typing import Any

from pydantic import BaseModel

from annotation.display import displayed_data
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from ingestion.imports.exported import is_exported
from ingestion.imports.mapping import FieldMapping, LabelColumn, VerdictColumn, nothing_shown
from ingestion.imports.models import Upload
from ingestion.imports.uploads import open_upload
from ingestion.readers.files import read_file
from ingestion.readers.options import fold
from ingestion.report import Notice, Rejection, Report
from ingestion.rows import batches
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.responses import encode_json

ROWS = 200
MAX_COLUMNS = 200
EXAMPLES = 3
EXAMPLE_LENGTH = 160

_IDS = ("id", "traceid", "itemid", "instanceid", "runid", "uuid", "uid", "key")
_BY_JUDGE = re.compile(r"judge|verdict|llm|gpt|claude|gemini")
_BY_PEOPLE = re.compile(r"human|label|gold|annotat|rater|review")
_ANNOTATORS = ("annotator", "rater", "reviewer", "labeler", "labeller")


class PreviewColumn(BaseModel):
    name: str
    examples: list[str]
    # Whether annotators and judges would see it, with the suggested mapping.
    shown: bool


class FilePreview(BaseModel):
    rows_read: int
    columns: list[PreviewColumn]
    suggested: FieldMapping
    rejected: list[Rejection]
    warnings: list[Notice]


def preview(project: Project, upload: Upload, *, encoding: str = "", sheet: str = "") -> FilePreview:
    task, report = TaskSettings.of(project), Report()
    reading = FieldMapping(encoding=encoding, sheet=sheet)
    start = islice(read_file(open_upload(upload), upload.name, reading.read_options(project)), ROWS)
    rows = [row.data for row in report.readable(next(batches(start), []))]
    if not rows:
        why = f" Row {report.rejected[0].row}: {report.rejected[0].reason}" if report.rejected else ""
        raise Refused(f"{upload.name} has no rows that can be read.{why}")
    if exported := all(map(is_exported, rows)):
        report.warnings.append(
            Notice(message="This is an export from Assay. Its labels and verdicts come too.")
        )
        rows = [{"id": row.get("id")} | row["data"] for row in rows]
    names = list(dict.fromkeys(name for row in rows for name in row))[:MAX_COLUMNS]
    columns = {name: [row[name] for row in rows if row.get(name) not in (None, "")] for name in names}
    mapping = FieldMapping(id_column="id") if exported else _suggest(task, columns, len(rows), reading)
    moved = set(mapping.answer_columns())
    kept = ({key: value for key, value in row.items() if key not in moved} for row in rows[:20])
    shown = {key.partition(".")[0] for row in kept for key in displayed_data(task, row)}
    if not shown:
        report.warnings.append(nothing_shown(task))
    return FilePreview(
        rows_read=len(rows),
        columns=[
            PreviewColumn(name=name, examples=_examples(values), shown=name in shown)
            for name, values in columns.items()
        ],
        suggested=mapping,
        rejected=report.rejected,
        warnings=report.warnings,
    )


def _examples(values: list[Any]) -> list[str]:
    texts = (value if isinstance(value, str) else encode_json(value).decode() for value in values)
    return list(dict.fromkeys(text[:EXAMPLE_LENGTH] for text in texts))[:EXAMPLES]


def _suggest(
    task: TaskSettings, columns: dict[str, list[Any]], n_rows: int, mapping: FieldMapping
) -> FieldMapping:
    by_fold = {fold(name): name for name in reversed(columns)}
    unique = (
        name
        for name, values in columns.items()
        if re.search(r"(\b|_)id$|[a-z]Id$", name, re.IGNORECASE) and len(set(map(str, values))) == n_rows
    )
    named = (by_fold[name] for name in (fold(task.item_properties.id_key), *_IDS) if name in by_fold)
    mapping.id_column = next(named, "") or next(unique, "")
    mapping.make_ids = not mapping.id_column
    for name, values in columns.items():
        fitting = [scheme for scheme in task.annotation_schemes if _answers(scheme, values)]
        scheme = next(
            (each for each in fitting if fold(each.name) in fold(name)), fitting[0] if fitting else None
        )
        if scheme is None or name == mapping.id_column:
            continue
        # Values alone prove nothing: `status` may hold the same words as a scheme.
        if _BY_JUDGE.search(name.lower()):
            mapping.verdicts.append(VerdictColumn(column=name, scheme=scheme.name))
        elif _BY_PEOPLE.search(name.lower()):
            mapping.labels.append(LabelColumn(column=name, scheme=scheme.name))
    if mapping.labels and len({label.scheme for label in mapping.labels}) == len(mapping.labels):
        mapping.annotator_column = next((by_fold[name] for name in _ANNOTATORS if name in by_fold), "")
    return mapping


def _answers(scheme: Scheme, values: list[Any]) -> bool:
    """Whether most of a column's values are the scheme's answers."""
    given = [each for value in values for each in (value.values() if isinstance(value, dict) else [value])]
    if scheme.categories:
        given = [each for value in given for each in (value if isinstance(value, list) else [value])]
    given = [each for each in given if each not in (None, [])][:ROWS]
    return scheme.judgeable and 2 * sum(scheme.read_judged(each) is not None for each in given) > len(given)
