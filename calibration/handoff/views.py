"""The hand-off's page, and its panel on the overview."""

import re
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from annotation.settings import TaskSettings
from calibration.handoff import asking, switching
from calibration.handoff.settings import HandoffPlan, HandoffSettings
from calibration.handoff.status import HandoffReply, status_of
from jobs.models import UNFINISHED, Job
from judging.versions import current_versions, listed_versions
from stats.drift import ALARM
from stats.proportions import wilson
from tenancy.access import Access
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.roles import Permission
from tenancy.sections import update_config
from tenancy.views import manager_page, project_view
from ui.charts import Point, Series


class HandoffForm(forms.Form):
    scheme = forms.ChoiceField()
    judges = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        help_text="Several different models tell sure from unsure far better than one.",
    )
    max_error = forms.FloatField(
        label="Tolerated error (%)",
        min_value=0.1,
        max_value=50,
        help_text="The share of the judge's labels that may differ from a person's.",
    )
    confidence = forms.FloatField(label="Confidence (%)", min_value=50, max_value=99.9)
    checkpoints = forms.CharField(
        help_text="Numbers of audit labels at which to test. With fewer, each test is stronger."
    )
    email = forms.BooleanField(label="Email the managers if it stops", required=False)
    webhook_url = forms.CharField(label="Webhook to call if it stops", required=False)
    remove_webhook = forms.BooleanField(label="Remove the stored webhook", required=False)

    def __init__(self, project: Project, status: HandoffReply, data: Any = None) -> None:
        plan = HandoffSettings.of(project).handoff or HandoffPlan()
        schemes = [each.name for each in TaskSettings.of(project).annotation_schemes if each.categories]
        scheme = plan.scheme or next(iter(schemes), "")
        current = current_versions(project).get(scheme)
        initial = {
            "scheme": scheme,
            "judges": plan.judges or ([current.judge] if current else []),
            "max_error": f"{plan.max_error * 100:g}",
            "confidence": f"{plan.confidence * 100:g}",
            "checkpoints": ", ".join(map(str, plan.checkpoints)),
            "email": plan.email,
        }
        super().__init__(data, initial=initial, label_suffix="")
        judges = listed_versions(project).filter(scheme__in=schemes).values_list("judge", flat=True)
        self.judge_names = sorted({*judges, *plan.judges})
        self.fields["scheme"].choices = [(name, name) for name in schemes]  # type: ignore[attr-defined]
        self.fields["judges"].choices = [(name, name) for name in self.judge_names]  # type: ignore[attr-defined]
        if len(schemes) == 1:
            self.fields["scheme"].widget = forms.HiddenInput()
        if status.has_webhook:
            self.fields["webhook_url"].help_text = "One is stored. Leave this empty to keep it."
        else:
            del self.fields["remove_webhook"]
        if not settings.EMAIL_CONFIGURED:
            self.fields["email"].help_text = "This installation cannot send email yet."

    def clean_checkpoints(self) -> list[int]:
        # No checkpoint is below 10, so 1,000 can only be one number.
        text = re.sub(r"\b([1-9]),([0-9]{3})\b", r"\1\2", self.cleaned_data["checkpoints"])
        parts = re.split(r"[,;\s]+", text.strip(",; "))
        if not all(re.fullmatch(r"[0-9]{1,7}", part) for part in parts):
            raise forms.ValidationError("Give whole numbers, such as 100, 250, 500.")
        return [int(part) for part in parts]

    def as_settings(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        url, remove = values.pop("webhook_url"), values.pop("remove_webhook", False)
        shares = {key: f"{values[key]}%" for key in ("max_error", "confidence")}
        return values | shares | ({"webhook_url": url} if url or remove else {})


@project_view(Permission.READ, post=Permission.MANAGE)
def handoff_page(request: HttpRequest, access: Access) -> HttpResponse:
    project, action = access.project, request.POST.get("action")
    status = status_of(project)
    form = HandoffForm(project, status, request.POST if action == "save" else None)
    if action and (action != "save" or form.is_valid()):
        try:
            _act(access, action, form)
        except Refused as refusal:
            if action == "save":
                form.add_error(None, str(refusal))
            else:
                messages.error(request, str(refusal))
        if not form.errors:
            return redirect(project.url("handoff"))
    task, shown = TaskSettings.of(project), status.certificate
    context: dict[str, Any] = {
        "status": status,
        "form": form,
        "jobs": Job.objects.filter(kind__in=(switching.KIND, asking.KIND), status__in=UNFINISHED),
        "alarm": ALARM,
        "unanswered": [
            each.name
            for each in task.annotation_schemes
            if each.judgeable and each.name != form.initial["scheme"]
        ],
    }
    if shown:
        points = [
            Point(
                f"{each.error * 100:g}% error",
                each.share,
                x=each.error,
                highlight=each.error == shown.max_error,
            )
            for each in shown.curve
        ]
        context |= {
            "curve": [Series("Handed off", points)],
            "by_label": [(row, wilson(row.wrong, row.accepted)) for row in shown.by_label],
            "error_since": wilson(shown.wrong, shown.checks, if_empty=""),
        }
    return manager_page(
        request, "handoff/page.html", context, title="Hand-off", status=400 if form.errors else 200
    )


def _act(access: Access, action: str, form: HandoffForm) -> None:
    if action == "save":
        update_config(access.project, {"handoff": form.as_settings()}, actor=access.member)
    elif action == "start":
        switching.switch_on(access.project, access.member)
    elif action in ("stop", "stop-and-keep"):
        switching.switch_off(access.project, access.member, keep_settled=action == "stop-and-keep")


def overview_panel(access: Access) -> SafeString | None:
    if HandoffSettings.of(access.project).handoff is None:
        return None
    return render_to_string(
        "handoff/overview.html",
        {"access": access, "project": access.project, "status": status_of(access.project)},
    )
