"""The rule editor, and its REST twin."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.api import ProjectAPIView
from tenancy.blocks import parse
from tenancy.errors import Refused
from tenancy.roles import Permission
from tenancy.sections import update_config
from tenancy.views import manager_page, posted_rows, project_view
from triage.preview import RulePreview, preview
from triage.rule_rows import OPERATOR_NAMES, RuleRow
from triage.settings import MAX_RULES, Triage, TriageSettings


class OptionsForm(forms.Form):
    enabled = forms.BooleanField(required=False, label="Score items with these rules")
    show_badge = forms.BooleanField(required=False, label="Show annotators the reason")
    order = forms.ChoiceField(choices=[("desc", "Highest priority first"), ("asc", "Lowest priority first")])
    default_priority = forms.FloatField(label="Priority when no rule matches")
    signal_field = forms.CharField(
        required=False,
        label="Or read it from a field",
        help_text="A number, such as a score. Items that lack it come last.",
        widget=forms.TextInput({"list": "known-fields"}),
    )
    invert_signal = forms.BooleanField(required=False, label="Low values of that field come first")


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def edit_rules(request: HttpRequest, access: Access) -> HttpResponse:
    if request.method == "POST":
        form, rows = OptionsForm(request.POST), posted_rows(request, RuleRow)
        if len(rows) - ("add" in request.POST) > MAX_RULES:
            raise Refused(f"A project has at most {MAX_RULES} rules.")
    else:
        saved = TriageSettings.of(access.project).triage
        shown = saved.model_dump() | {"default_priority": f"{saved.default_priority:g}"}
        # Opening the editor of a project that never had triage is the way to turn it on.
        shown["enabled"] = saved.enabled or "triage" not in access.project.config
        form, rows = OptionsForm(shown), [RuleRow.of(rule) for rule in saved.rules_in_force]
    lines: list[dict[str, Any]] = [{"row": row} for row in rows]
    for line in lines:
        try:
            line["keys"] = None if line["row"].is_blank else line["row"].as_keys()
        except Refused as refusal:
            line["problem"] = " ".join(
                [refusal.message.removeprefix("This rule has a mistake. "), *refusal.details]
            )
    sound = [line for line in lines if line.get("keys")]
    valid = form.is_valid() and not any("problem" in line for line in lines)
    keys = form.cleaned_data | {"rules": [line["keys"] for line in sound]}
    if valid and "save" in request.POST:
        update_config(access.project, {"triage": keys}, actor=access.member)
        messages.success(request, "Saved the rules.")
        return redirect(access.project.url("triage-queue"))
    result = preview(parse(Triage, keys), TaskSettings.of(access.project))
    for line, catch in zip(sound, result.rules, strict=False):
        line["catch"] = catch
    context = {
        "form": form,
        "lines": lines,
        "preview": result,
        "operators": OPERATOR_NAMES.items(),
        "uses_defaults": not sound and bool(result.rules),
    }
    if "HX-Request" in request.headers:
        return render(request, "triage/rule_counts.html", context)
    status = 400 if "save" in request.POST else 200
    return manager_page(request, "triage/rules.html", context, title="Triage rules", status=status)


class RulesReply(BaseModel):
    triage: dict[str, Any]
    warnings: list[str]


class Rules(ProjectAPIView):
    permissions = {"GET": Permission.READ, "PUT": Permission.MANAGE}

    def _reply(self, warnings: list[str]) -> Response:
        triage = TriageSettings.of(self.access.project).triage
        keys = triage.model_dump() | {"rules": [rule.model_dump() for rule in triage.rules_in_force]}
        return Response(RulesReply(triage=keys, warnings=warnings))

    @extend_schema(responses=RulesReply)
    def get(self, request: Request) -> Response:
        """The `triage` block, with the rules in force."""
        return self._reply([])

    @extend_schema(request=Triage, responses=RulesReply)
    def put(self, request: Request) -> Response:
        """Replace the `triage` block. Items are re-scored in the background."""
        keys = self.body(Triage).model_dump(exclude_unset=True)
        return self._reply(update_config(self.access.project, {"triage": keys}, actor=self.access.member))


class PreviewRules(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=Triage, responses=RulePreview)
    def post(self, request: Request) -> Response:
        """How many items each rule of a `triage` block would catch. Nothing is saved."""
        return Response(preview(self.body(Triage), TaskSettings.of(self.access.project)))
