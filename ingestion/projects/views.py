"""A project's settings as one YAML file, to read and to replace."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response

from ingestion.projects.apply import apply_project_text
from tenancy.access import Access
from tenancy.api import Body, ProjectAPIView
from tenancy.errors import Conflict, Refused
from tenancy.roles import Permission
from tenancy.text import clean_text
from tenancy.views import manager_page, project_view
from tenancy.yaml_text import write_yaml


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def project_file(request: HttpRequest, access: Access) -> HttpResponse:
    project, refusal = access.project, None
    if "download" in request.GET:
        disposition = {"Content-Disposition": f'attachment; filename="{project.slug}.yaml"'}
        return HttpResponse(
            write_yaml(project.config), "application/yaml; charset=utf-8", headers=disposition
        )
    text = clean_text(request.POST.get("text", ""))
    if request.method == "POST":
        try:
            if request.POST.get("revision") != str(project.config_revision):
                raise Conflict(
                    "The settings have changed since you opened this page. Save again to replace them."
                )
            for warning in apply_project_text(project, text, actor=access.member):
                messages.warning(request, warning)
        except Refused as error:
            refusal = error
        else:
            messages.success(request, "Saved.")
            return redirect(project.url("project-file"))
    context = {
        "text": text if refusal else write_yaml(project.config),
        "refusal": refusal,
        "revision": str(project.config_revision),
    }
    status = 422 if refusal else 200
    return manager_page(request, "ingestion/project_file.html", context, title="Project file", status=status)


class ProjectFileBody(Body):
    text: str


class ProjectFileReply(BaseModel):
    text: str
    warnings: list[str]


class ProjectFileCall(ProjectAPIView):
    permissions = {"GET": Permission.MANAGE, "PUT": Permission.MANAGE}

    @extend_schema(operation_id="project_file_read", responses=ProjectFileReply)
    def get(self, request: Request) -> Response:
        """The project's settings as YAML. Keys and secrets are not in it."""
        return Response(ProjectFileReply(text=write_yaml(self.access.project.config), warnings=[]))

    @extend_schema(operation_id="project_file_replace", request=ProjectFileBody, responses=ProjectFileReply)
    def put(self, request: Request) -> Response:
        """Replace all of the project's settings with a YAML file's. A mistake changes nothing."""
        project = self.access.project
        warnings = apply_project_text(project, self.body(ProjectFileBody).text, actor=self.access.member)
        return Response(ProjectFileReply(text=write_yaml(project.config), warnings=warnings))
