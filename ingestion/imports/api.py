"""Uploads over REST: send a file, look at it, start its import, and follow it."""

from datetime import datetime

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response

from ingestion.body import body_blocks
from ingestion.imports.importer import FileReport
from ingestion.imports.job import start_import
from ingestion.imports.mapping import FieldMapping
from ingestion.imports.models import Upload
from ingestion.imports.preview import FilePreview, preview
from ingestion.imports.uploads import discard, receive
from ingestion.limits import MAX_FILE_BYTES
from jobs.progress import JobProgress, progress_of
from tenancy.api import PAGING, Page, ProjectAPIView
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.roles import Permission


class FileImport(BaseModel):
    id: int
    name: str
    size: int
    created_at: datetime
    page_url: str
    # All null until the import starts.
    mapping: FieldMapping | None
    job: JobProgress | None
    report: FileReport | None


def uploads() -> QuerySet[Upload]:
    return Upload.objects.filter(complete=True).select_related("job__project__organisation", "uploaded_by")


def describe(project: Project, upload: Upload) -> FileImport:
    return FileImport(
        id=upload.pk,
        name=upload.name,
        size=upload.size,
        created_at=upload.created_at,
        page_url=project.url("import", upload.pk),
        mapping=upload.mapping,
        job=progress_of(upload.job) if upload.job else None,
        report=upload.report,
    )


class ImportList(ProjectAPIView):
    permissions = {"GET": Permission.MANAGE, "POST": Permission.MANAGE}

    @extend_schema(operation_id="imports_list", parameters=PAGING, responses=Page[FileImport])
    def get(self, request: Request) -> Response:
        """Uploaded files, newest first."""
        project = self.access.project
        return self.page(
            uploads(), lambda found: [describe(project, each) for each in found], newest_first=True
        )

    @extend_schema(
        operation_id="imports_upload",
        parameters=[OpenApiParameter("name", str, description="The file's name.")],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses={201: FileImport},
    )
    def post(self, request: Request) -> Response:
        """Upload a file as the whole body. Nothing is imported until you start it."""
        if request.content_type.startswith("multipart/"):
            raise Refused("Send the file itself as the body, not a form: curl --data-binary @FILE.")
        blocks = body_blocks(request, MAX_FILE_BYTES)
        upload = receive(self.access.project, request.GET.get("name", ""), blocks, actor=self.access.member)
        return Response(describe(self.access.project, upload), status=201)


class ImportDetail(ProjectAPIView):
    permissions = {"GET": Permission.MANAGE, "DELETE": Permission.MANAGE}

    @extend_schema(operation_id="imports_read", responses=FileImport)
    def get(self, request: Request, upload: int) -> Response:
        """An import's progress, counts and bad rows."""
        return Response(describe(self.access.project, get_object_or_404(uploads(), pk=upload)))

    @extend_schema(operation_id="imports_discard", responses={204: None})
    def delete(self, request: Request, upload: int) -> Response:
        """Forget the file and its report. What was imported from it stays."""
        discard(get_object_or_404(uploads(), pk=upload))
        return Response(status=204)


class ImportPreview(ProjectAPIView):
    permissions = {"GET": Permission.MANAGE}

    @extend_schema(
        operation_id="imports_preview",
        parameters=[OpenApiParameter("encoding", str), OpenApiParameter("sheet", str)],
        responses=FilePreview,
    )
    def get(self, request: Request, upload: int) -> Response:
        """The file's columns, with examples and a suggested mapping."""
        reading = {key: request.GET.get(key, "") for key in ("encoding", "sheet")}
        return Response(preview(self.access.project, get_object_or_404(uploads(), pk=upload), **reading))


class ImportStart(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(operation_id="imports_start", request=FieldMapping, responses={202: FileImport})
    def post(self, request: Request, upload: int) -> Response:
        """Import the file in the background. An empty body takes every column as it is. Safe to repeat."""
        found = get_object_or_404(uploads(), pk=upload)
        start_import(self.access.project, found, self.body(FieldMapping), actor=self.access.member)
        return Response(describe(self.access.project, found), status=202)
