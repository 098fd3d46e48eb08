"""Items, labels and verdicts in bulk."""

from itertools import islice
from typing import Any

from drf_spectacular.utils import extend_schema
from pydantic import RootModel
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.manage.api import ItemList, LabelList
from ingestion.body import read_body
from ingestion.door import ingest
from ingestion.labels import ImportedLabel, take_labels
from ingestion.limits import MAX_ROWS_PER_REQUEST
from ingestion.readers.json_rows import json_rows
from ingestion.report import Report
from ingestion.rows import Row
from ingestion.verdicts import take_verdicts
from judging.imports import VerdictRow
from tenancy.activity import log_activity
from tenancy.api import ProjectAPIView
from tenancy.errors import Refused, TooLarge
from tenancy.roles import Permission


class ItemBatch(RootModel[list[dict[str, Any]]]):
    """Any objects that have the project's id key, which is `id` unless configured."""


class LabelBatch(RootModel[list[ImportedLabel]]):
    pass


def rows_sent(request: Request) -> list[Row]:
    """The rows of a JSON array or of JSON Lines, all read before any is stored."""
    body = read_body(request)
    if not body.strip():
        raise Refused("The body is empty. Send a JSON array of objects, or JSON Lines.")
    rows = list(islice(json_rows(body), MAX_ROWS_PER_REQUEST + 1))
    if len(rows) > MAX_ROWS_PER_REQUEST:
        raise TooLarge(f"A request takes at most {MAX_ROWS_PER_REQUEST:,} rows. Send them in smaller parts.")
    if rows and all(row.problem for row in rows):
        raise Refused(f"The body cannot be read. Row {rows[0].number}: {rows[0].problem}")
    return rows


class Items(ItemList):
    permissions = ItemList.permissions | {"POST": Permission.INGEST}

    @extend_schema(operation_id="items_send", request=ItemBatch, responses=Report)
    def post(self, request: Request) -> Response:
        """Add items, or merge into those with the same id. Takes a JSON array or JSON Lines."""
        return Response(ingest(self.access.project, rows_sent(request)))


class Labels(LabelList):
    permissions = LabelList.permissions | {"POST": Permission.MANAGE}

    @extend_schema(operation_id="labels_import", request=LabelBatch, responses=Report)
    def post(self, request: Request) -> Response:
        """Import labels that were made elsewhere. Takes a JSON array or JSON Lines. Safe to repeat."""
        project = self.access.project
        report = take_labels(project, rows_sent(request))
        if report.created:
            log_activity(
                project, self.access.member, "labels.imported", f"Imported {report.created:,} labels"
            )
        return Response(report)


class VerdictBatch(RootModel[list[VerdictRow]]):
    pass


class Verdicts(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(operation_id="verdicts_import", request=VerdictBatch, responses=Report)
    def post(self, request: Request) -> Response:
        """Import verdicts that were made elsewhere. Takes a JSON array or JSON Lines. Safe to repeat."""
        project, report = self.access.project, Report()
        take_verdicts(project, rows_sent(request), report)
        if changed := report.created + report.updated:
            log_activity(project, self.access.member, "verdicts.imported", f"Imported {changed:,} verdicts")
        return Response(report)
