"""Editing a project's questions beside a live preview of the annotators' form."""

from dataclasses import dataclass
from typing import Any, Self

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.schemes import TYPES, Scheme
from annotation.schemes.base import Option
from annotation.schemes.form import render_form
from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.blocks import parse
from tenancy.errors import Refused
from tenancy.roles import Permission
from tenancy.sections import update_config
from tenancy.views import manager_page, posted_rows, project_view

TYPE_NAMES = {
    "radio": "One choice",
    "select": "One choice, from a long list",
    "likert": "A scale",
    "multiselect": "Several choices",
    "span": "Marked passages",
    "text": "Free text",
}
SCALE_KEYS = ("size", "min_label", "max_label")


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _line(label: Option) -> str:
    return _on_one_line(" | ".join(filter(None, (label.name, label.tooltip))))


@dataclass
class SchemeRow:
    # The scheme's name when the page was opened. Its keys that the form lacks are kept.
    was: str = ""
    annotation_type: str = "radio"
    name: str = ""
    description: str = ""
    labels: str = ""
    required: str = ""
    size: str = "5"
    min_label: str = ""
    max_label: str = ""

    @classmethod
    def of(cls, scheme: Scheme) -> Self:
        scale = {key: str(getattr(scheme, key)) for key in SCALE_KEYS if getattr(scheme, key, None)}
        required = "yes" if scheme.required else ""
        return cls(
            scheme.name,
            scheme.annotation_type,
            scheme.name,
            _on_one_line(scheme.description),
            "\n".join(map(_line, getattr(scheme, "labels", ()))),
            required,
            **scale,
        )

    def as_keys(self, stored: dict[str, Scheme]) -> dict[str, Any]:
        before = stored[self.was].model_dump(mode="json", exclude_unset=True) if self.was in stored else {}
        known = {label["name"]: label for label in before.get("labels", ())}
        # What was not edited keeps its line breaks, which are part of the judge's prompt.
        untouched = {_line(Option.model_validate(label)): label for label in known.values()}
        labels = []
        for line in filter(str.strip, self.labels.splitlines()):
            name, _, tooltip = (part.strip() for part in line.partition(" | " if " | " in line else "|"))
            edited = known.get(name, {}) | {"name": name, "tooltip": tooltip or None}
            labels.append(untouched.get(line.strip(), edited))
        keys = before | {
            key: getattr(self, key) or None for key in ("annotation_type", "name", "description", *SCALE_KEYS)
        }
        keys |= {"labels": labels or None, "required": bool(self.required) or None, "label_requirement": None}
        if self.description == _on_one_line(before.get("description", "")):
            keys["description"] = before.get("description")
        kind = TYPES.get(self.annotation_type, Scheme)
        if labels and "size" in kind.model_fields:
            keys["size"] = len(labels)
        return {key: value for key, value in keys.items() if key in kind.model_fields}


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def edit_schemes(request: HttpRequest, access: Access) -> HttpResponse:
    stored = {scheme.name: scheme for scheme in TaskSettings.of(access.project).annotation_schemes}
    saved_rows = [SchemeRow.of(scheme) for scheme in stored.values()] or [SchemeRow()]
    rows = posted_rows(request, SchemeRow) if request.method == "POST" else saved_rows
    keys = {
        "annotation_schemes": [
            row.as_keys(stored) for row in rows if row.name or row.description or row.labels
        ]
    }
    context: dict[str, Any] = {"rows": rows, "types": TYPE_NAMES.items()}
    try:
        schemes = parse(TaskSettings, keys, what="The form").annotation_schemes
        context["preview"] = render_form(schemes) if schemes else ""
        if "save" in request.POST:
            for warning in update_config(access.project, keys, actor=access.member):
                messages.warning(request, warning)
            messages.success(request, "Saved the questions.")
            return redirect(request.path)
    except Refused as refusal:
        context["refusal"] = refusal
    if "HX-Request" in request.headers:
        return render(request, "manage/scheme_preview.html", context)
    status = 400 if "save" in request.POST else 200
    return manager_page(request, "manage/schemes.html", context, title="Questions", status=status)
