from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from annotation.settings import TaskSettings
from ingestion.imports.api import describe, uploads
from ingestion.imports.form import mapping_of, use_choices, uses_in, uses_posted
from ingestion.imports.job import start_import
from ingestion.imports.models import Upload
from ingestion.imports.preview import preview
from ingestion.imports.uploads import discard
from ingestion.limits import MAX_FILE_BYTES
from ingestion.readers.files import FORMATS_IN_WORDS
from tenancy.access import Access
from tenancy.errors import Refused
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view

LISTED_IMPORTS = 30


@project_view(Permission.MANAGE)
def import_list(request: HttpRequest, access: Access) -> HttpResponse:
    items_url = request.build_absolute_uri(access.project.url("api-items"))
    context = {
        "imports": [describe(access.project, each) for each in uploads().order_by("-pk")[:LISTED_IMPORTS]],
        "formats": FORMATS_IN_WORDS,
        "max_bytes": MAX_FILE_BYTES,
        "curl": f'curl -H "X-API-Key: $ASSAY_KEY" --data-binary @traces.jsonl {items_url}',
    }
    return manager_page(request, "ingestion/imports.html", context, title="Import")


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def import_detail(request: HttpRequest, access: Access, upload: int) -> HttpResponse:
    found = get_object_or_404(uploads(), pk=upload)
    if "discard" in request.POST:
        discard(found)
        return redirect(access.project.url("imports"))
    if found.job and request.method != "POST" and "change" not in request.GET:
        context = {"import": describe(access.project, found), "job": found.job, "access": access}
        return manager_page(request, "ingestion/import_result.html", context, title=found.name)
    return _choose_mapping(request, access, found)


def _choose_mapping(request: HttpRequest, access: Access, upload: Upload) -> HttpResponse:
    project, earlier = access.project, describe(access.project, upload).mapping
    reading = {key: request.GET.get(key, getattr(earlier, key, "")).strip() for key in ("encoding", "sheet")}
    saw_verdict = "saw_verdict" in request.POST if request.POST else bool(earlier and earlier.saw_verdict)
    context: dict[str, Any] = {"upload": upload, "saw_verdict": saw_verdict, **reading}
    try:
        context["preview"] = seen = preview(project, upload, **reading)
        context["choices"] = use_choices(TaskSettings.of(project))
        if request.method == "POST":
            context["uses"] = uses = uses_posted(request.POST, seen.columns)
            start_import(
                project, upload, mapping_of(uses, saw_verdict=saw_verdict, **reading), actor=access.member
            )
            return redirect(project.url("import", upload.pk))
        context["uses"] = uses_in(earlier or seen.suggested, seen.columns)
    except Refused as refusal:
        context["refusal"] = refusal
    status = 422 if request.method == "POST" else 200
    return manager_page(request, "ingestion/import_mapping.html", context, title=upload.name, status=status)
