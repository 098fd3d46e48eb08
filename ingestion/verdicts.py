"""Verdicts that came in a file, reported by the file's own row numbers."""

from collections.abc import Iterable

from ingestion.report import Report
from ingestion.rows import Row, batches
from judging.imports import import_verdicts
from tenancy.models import Project


def take_verdicts(project: Project, rows: Iterable[Row], report: Report) -> None:
    for batch in batches(report.readable(rows)):
        imported = import_verdicts(project, [row.data for row in batch])
        report.count(imported.created, imported.updated, imported.unchanged)
        for rejection in imported.rejected:
            report.reject(batch[rejection.row - 1].number, rejection.reason)
        report.n_rejected += imported.n_rejected - len(imported.rejected)
