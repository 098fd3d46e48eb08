"""The page of a project's general settings."""

from typing import Any, Literal

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.manage.actions import older_than
from annotation.manage.lifecycle import delete_project, deletion_job, set_archived
from annotation.models import UNLIMITED
from annotation.settings import MAX_ANNOTATORS, Strategy, TaskSettings
from jobs.progress import progress_of
from tenancy.access import Access
from tenancy.api import Body, ProjectAPIView
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.roles import Permission
from tenancy.sections import update_config
from tenancy.views import manager_page, project_view

STRATEGIES = [
    (Strategy.PRIORITY, "Worst first, by the triage rules"),
    (Strategy.FIXED_ORDER, "In order of arrival"),
    (Strategy.RANDOM, "At random"),
    (Strategy.LEAST_ANNOTATED, "Fewest labels first"),
]


class SettingsForm(forms.Form):
    name = forms.CharField(max_length=200)
    guidelines = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 6}), help_text="Shown beside the form. Markdown works."
    )
    strategy = forms.ChoiceField(label="Order of items", choices=STRATEGIES)
    per_item = forms.IntegerField(
        label="Annotators per item", min_value=0, max_value=MAX_ANNOTATORS, help_text="0 for no limit."
    )
    quota = forms.IntegerField(
        label="Items per person", required=False, min_value=0, help_text="Empty for no limit."
    )
    overlap = forms.FloatField(
        label="Overlap (% of items)",
        min_value=0,
        max_value=100,
        help_text="Labelled by more people, to measure agreement.",
    )
    overlap_count = forms.IntegerField(
        label="Annotators in the overlap", min_value=1, max_value=MAX_ANNOTATORS
    )
    audit = forms.FloatField(
        label="Audit (% of new items)",
        min_value=0,
        max_value=100,
        help_text="The blind random sample behind production figures. 0 turns it off.",
    )
    retention_days = forms.IntegerField(
        label="Delete items after (days)",
        required=False,
        min_value=1,
        help_text="Counted from arrival. Their labels and verdicts go too. Empty keeps everything.",
    )

    accepts_deletion = forms.BooleanField(label="Yes, delete them", required=False)

    def clean(self) -> None:
        days = self.cleaned_data.get("retention_days")
        doomed = older_than(days).count() if "retention_days" in self.changed_data else 0
        if doomed and not self.cleaned_data["accepts_deletion"]:
            self.add_error(
                "accepts_deletion", f"This deletes {doomed:,} of the project's items within the hour."
            )

    @staticmethod
    def values_of(project: Project) -> dict[str, Any]:
        settings = TaskSettings.of(project)
        overlap = settings.num_annotators_per_item.overlap_sample
        return {
            "name": project.name,
            "guidelines": settings.annotation_guidelines,
            "strategy": settings.strategy,
            "per_item": settings.annotators_per_item % UNLIMITED,
            "quota": settings.quota,
            "overlap": f"{100 * overlap.fraction:g}" if overlap else 0,
            "overlap_count": overlap.count if overlap else 2,
            "audit": f"{100 * settings.audit.share:g}",
            "retention_days": settings.retention_days,
        }

    def keys(self, project: Project) -> dict[str, Any]:
        values = self.cleaned_data
        overlap = TaskSettings.of(project).num_annotators_per_item.overlap_sample
        sample = {
            "fraction": values["overlap"] / 100,
            "count": values["overlap_count"],
            "seed": overlap and overlap.seed,
        }
        return {
            "annotation_task_name": values["name"],
            "annotation_guidelines": values["guidelines"].replace("\r\n", "\n") or None,
            "assignment_strategy": values["strategy"],
            "num_annotators_per_item": {
                "default": values["per_item"],
                "overlap_sample": sample if values["overlap"] else None,
            },
            "max_annotations_per_user": values["quota"],
            "audit": {"share": values["audit"] / 100},
            "retention_days": values["retention_days"],
        }


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def edit_settings(request: HttpRequest, access: Access) -> HttpResponse:
    project, action = access.project, request.POST.get("action")
    form = SettingsForm(request.POST if action == "save" else None, initial=SettingsForm.values_of(project))
    try:
        if form.is_valid():
            update_config(project, form.keys(project), actor=access.member)
            messages.success(request, "Saved the settings.")
        elif action in ("archive", "restore"):
            set_archived(access, action == "archive")
        elif action == "delete" and delete_project(access, request.POST.get("confirmation", "")) is None:
            messages.success(request, f"Deleted {project.name}.")
            return redirect("home")
        if action and not form.errors:
            return redirect(request.path)
        if form.errors:
            messages.error(request, "Nothing was saved. See the marked fields below.")
    except Refused as refusal:
        messages.error(request, str(refusal))
    context = {"form": form, "job": deletion_job()}
    return manager_page(
        request, "manage/settings.html", context, title="Project settings", status=400 if action else 200
    )


class LifecycleBody(Body):
    action: Literal["archive", "restore", "delete"]
    confirmation: str = Field("", description="To delete, the project's short name.")


class LifecycleReply(BaseModel):
    state: Literal["active", "archived", "deleting", "deleted"]
    progress_url: str | None = None


class Lifecycle(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=LifecycleBody, responses=LifecycleReply)
    def post(self, request: Request) -> Response:
        """Archive, restore or delete the project."""
        body = self.body(LifecycleBody)
        if body.action != "delete":
            set_archived(self.access, body.action == "archive")
            return Response(LifecycleReply(state="archived" if body.action == "archive" else "active"))
        if job := delete_project(self.access, body.confirmation):
            return Response(LifecycleReply(state="deleting", progress_url=progress_of(job).progress_url))
        return Response(LifecycleReply(state="deleted"))
