"""The one way in for items, whatever brought them. Here they are merged, scored and stored."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from django.db import transaction

from annotation.items import Merge, NewItem, Stored, store_items
from annotation.settings import TaskSettings
from ingestion import storage
from ingestion.failures import with_status
from ingestion.report import Report
from ingestion.rows import Row, batches, id_of
from tenancy.errors import Refused
from tenancy.models import Project

REPEATED_ID = "An id came more than once. Its rows were merged into one item, and later values won."


def admit(project: Project, items: Sequence[NewItem], merge: Merge | None = None) -> Stored:
    """Store clean items, all of them or none."""
    project.check_open()
    if project.organisation.max_storage_mb is None:
        return store_items(project, items, merge, with_status)
    with transaction.atomic():
        before = storage.weigh(project, {item.id for item in items})
        stored = store_items(project, items, merge, with_status)
        storage.charge(project.organisation, storage.weigh(project, stored.ids) - before)
    return stored


def ingest(project: Project, rows: Iterable[Row], *, merge: Merge | None = None) -> Report:
    """Store each good row as an item under the project's id key, and list the bad ones."""
    report = Report()
    id_key = TaskSettings.of(project).item_properties.id_key
    for batch in batches(rows):
        admit_rows(project, identified(batch, lambda data: id_of(data, id_key), report), report, merge)
    return report


def identified(
    rows: Iterable[Row], name: Callable[[dict[str, Any]], str], report: Report
) -> list[tuple[str, Row]]:
    """The rows that were read and have an id, each with it."""
    named = []
    for row in report.readable(rows):
        try:
            named.append((name(row.data), row))
        except Refused as refusal:
            report.reject(row.number, refusal.message)
    return named


def admit_rows(
    project: Project, named: Sequence[tuple[str, Row]], report: Report, merge: Merge | None = None
) -> None:
    if not named:
        return
    stored = admit(project, [NewItem(name, row.data) for name, row in named], merge)
    report.count(stored.created, stored.updated, stored.unchanged)
    if len(stored.ids) < len(named):
        first: dict[str, Row] = {}
        for name, row in named:
            if first.setdefault(name, row).data != row.data:
                report.warn(row.number, REPEATED_ID)
