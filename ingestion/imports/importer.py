"""Takes a file's rows apart into items, labels and verdicts, and stores each by its ordinary route."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.db import transaction
from pydantic import BaseModel, Field

from annotation.display import displayed_data
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from ingestion.door import admit_rows, identified
from ingestion.imports import exported
from ingestion.imports.ahead import batches_ahead
from ingestion.imports.mapping import FieldMapping, nothing_shown
from ingestion.labels import take_labels
from ingestion.readers.files import opened, read_file
from ingestion.report import Report
from ingestion.rows import Row, content_id, id_of, is_full
from ingestion.verdicts import take_verdicts
from tenancy.activity import log_activity
from tenancy.blocks import did_you_mean
from tenancy.errors import Refused
from tenancy.models import Member, Project
from tenancy.sql import fetch

# How R, pandas and spreadsheets write an empty cell.
_NOT_ANSWERED = frozenset({"na", "n/a", "#n/a", "nan", "null", "-"})


class FileReport(BaseModel):
    rows: int = 0
    items: Report = Field(default_factory=Report)
    labels: Report = Field(default_factory=Report)
    verdicts: Report = Field(default_factory=Report)
    # Columns that the mapping names and that no row has had a value in.
    empty_columns: list[str] = []

    def parts(self) -> list[tuple[str, Report]]:
        parts = {"Items": self.items, "Labels": self.labels, "Verdicts": self.verdicts}
        return [(noun, part) for noun, part in parts.items() if part.accepted or part.n_rejected]

    @property
    def n_rejected(self) -> int:
        return sum(part.n_rejected for _, part in self.parts())

    @property
    def nothing_fitted(self) -> bool:
        return bool(self.rows and self.parts()) and not any(part.accepted for _, part in self.parts())

    def lines(self) -> Iterator[str]:
        if not self.parts():
            yield "It has nothing to import."
        for noun, part in self.parts():
            yield from part.lines(noun)
        for column in self.empty_columns:
            yield f"Warning: no row has a value in {column!r}. Check its spelling."

    def log(self, project: Project, actor: Member | None, name: str) -> None:
        changed = [(noun.lower(), part.created + part.updated) for noun, part in self.parts()]
        if counts := ", ".join(f"{count:,} {noun}" for noun, count in changed if count):
            log_activity(project, actor, "file.imported", f"Imported {counts} from {name}")


def import_path(project: Project, path: Path, mapping: FieldMapping) -> FileReport:
    """Import a file on this machine. Only the operator's commands may call it."""
    mapping.check(project)
    importer = Importer(project, mapping)
    try:
        with opened(path) as source:
            for batch in batches_ahead(read_file(source, path.name, importer.options)):
                importer.take(batch)
    finally:
        importer.report.log(project, None, path.name)
    return importer.report


class Importer:
    def __init__(self, project: Project, mapping: FieldMapping, report: FileReport | None = None) -> None:
        self.project, self.mapping = project, mapping
        self.task = TaskSettings.of(project)
        self.options = mapping.read_options(project)
        self.moved = list(dict.fromkeys(mapping.answer_columns()))
        self.report = report or FileReport(empty_columns=[*self.moved, *mapping.rename])

    @transaction.atomic
    def take(self, batch: list[Row]) -> None:
        """The caller commits once more before it reports anything, which puts these batches on disk too."""
        fetch("SET LOCAL synchronous_commit = off")
        report = self.report
        if not report.rows and not exported.is_exported(batch[0].data):
            self._check_columns(batch)
        report.rows += len(batch)
        items, labels, verdicts = [], [], []
        for name, row in identified(batch, self._name, report.items):
            if report.empty_columns:
                report.empty_columns = [key for key in report.empty_columns if _cell(row.data, key) is None]
            if exported.is_exported(row.data):
                row.data, own_labels, own_verdicts, whole = exported.unpack(row)
                if not whole:
                    report.items.warn(row.number, exported.LEFT_OUT)
            elif self.moved:
                own_labels, own_verdicts = self._labels(row.data), list(self._verdicts(row.data))
            else:
                own_labels, own_verdicts = [], []
            if own_labels or own_verdicts:
                labels += [Row(row.number, {"item": name, **label}) for label in own_labels]
                verdicts += [Row(row.number, {"item": name, **each}) for each in own_verdicts]
            try:
                row.data = self._payload(row.data)
            except Refused as refusal:
                report.items.reject(row.number, refusal.message)
                continue
            # A row of labels alone is about an item that is there already.
            if not self.moved or row.data.keys() - {self.options.id_key}:
                items.append((name, row))
        had_new = report.items.created
        admit_rows(self.project, items, report.items, self._merge if self.moved else None)
        if (
            report.items.created
            and not had_new
            and not any(displayed_data(self.task, r.data) for _, r in items)
        ):
            report.items.warnings.append(nothing_shown(self.task))
        take_labels(self.project, labels, report.labels)
        take_verdicts(self.project, verdicts, report.verdicts)

    def _check_columns(self, first: list[Row]) -> None:
        """A misspelt column would leave its answers in the items. In JSON a rare key may yet come later."""
        named = [*self.moved, *self.mapping.rename, *self.mapping.drop]
        others = list({key for row in first for key in row.data}.difference(named))
        for column in named if others else ():
            if not any(column in row.data or _steps(row.data, column) for row in first):
                hint = did_you_mean(column, others[:1000])
                if hint or not is_full(len(first), sum(row.size for row in first)):
                    raise Refused(f"The file has no column {column!r}.{hint}")

    def _name(self, data: dict[str, Any]) -> str:
        if exported.is_exported(data):
            return id_of(data, "id")
        if self.mapping.make_ids:
            return content_id(self._payload(data))
        return id_of(data, self.options.id_key)

    def _payload(self, data: dict[str, Any]) -> dict[str, Any]:
        for column in (*self.moved, *self.mapping.drop):
            data = _without(data, column)
        if not (rename := self.mapping.rename):
            return data
        for column, field in rename.items():
            if column in data and field not in rename and data.get(field) is not None:
                raise Refused(
                    f"Renaming {column!r} would overwrite {field!r}. Leave {field!r} out, or rename it."
                )
        overwritten = {field for column, field in rename.items() if column in data} - rename.keys()
        return {rename.get(key, key): value for key, value in data.items() if key not in overwritten}

    def _merge(self, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
        """An earlier import may have left the answers in the payload."""
        for column in self.moved:
            old = _without(old, column)
        return old | new

    def _labels(self, data: dict[str, Any]) -> list[dict[str, Any]]:
        mapping = self.mapping
        answers: dict[str, dict[str, Any]] = {}
        for label in mapping.labels:
            annotator = label.annotator or label.column
            if mapping.annotator_column:
                annotator = str(_cell(data, mapping.annotator_column) or "")
            for name, value in _by_name(_cell(data, label.column), annotator, self.task.scheme(label.scheme)):
                answers.setdefault(name, {})[label.scheme] = value
        return [
            {"annotator": name, "answers": given, "saw_verdict": mapping.saw_verdict}
            for name, given in answers.items()
        ]

    def _verdicts(self, data: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for verdict in self.mapping.verdicts:
            scheme = self.task.scheme(verdict.scheme)
            details = {
                "confidence": _cell(data, verdict.confidence_column),
                "reasoning": _cell(data, verdict.reasoning_column),
            }
            for judge, value in _by_name(
                _cell(data, verdict.column), verdict.judge or verdict.column, scheme
            ):
                own = {
                    key: each.get(judge) if isinstance(each, dict) else each for key, each in details.items()
                }
                yield {
                    "judge": judge,
                    "scheme": scheme.name,
                    "samples": value if _is_samples(value, scheme) else [value],
                    **{key: each for key, each in own.items() if each is not None},
                }


def _by_name(cell: Any, default: str, scheme: Scheme) -> Iterator[tuple[str, Any]]:
    for name, value in cell.items() if isinstance(cell, dict) else [(default, cell)]:
        placeholder = isinstance(value, str) and value.strip().lower() in _NOT_ANSWERED | {""}
        if value is not None and not (placeholder and scheme.read_judged(value) is None):
            yield name, value


def _is_samples(value: Any, scheme: Scheme) -> bool:
    """Where one answer is itself a list, samples are a list of lists."""
    if not isinstance(value, list):
        return False
    return bool(scheme.categories) or (bool(value) and all(isinstance(each, list | None) for each in value))


def _steps(data: dict[str, Any], path: str) -> tuple[str, str] | None:
    """The first key of a dotted path and the rest of it. Keys may hold dots themselves, as model names do."""
    for key, value in data.items():
        if isinstance(value, dict) and path.startswith(f"{key}."):
            return key, path[len(key) + 1 :]
    return None


def _cell(data: dict[str, Any], path: str) -> Any:
    if not path or path in data:
        return data[path] if path else None
    steps = _steps(data, path)
    return _cell(data[steps[0]], steps[1]) if steps else None


def _without(data: dict[str, Any], path: str) -> dict[str, Any]:
    if path in data:
        return {key: value for key, value in data.items() if key != path}
    steps = _steps(data, path)
    return data | {steps[0]: _without(data[steps[0]], steps[1])} if steps else data
