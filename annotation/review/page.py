"""The review page. After the first load, each action is one request that answers with the next sheet."""

import json
from functools import lru_cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe
from pydantic import Field

from annotation import labels, queue
from annotation.display import displayed_data, markup, render_view
from annotation.models import Assignment
from annotation.review.models import Flag
from annotation.review.own import own_item
from annotation.review.progress import progress_of
from annotation.review.sheets import Sheet, next_sheet, sheet_before, sheet_of, work_on
from annotation.schemes.form import form_values, read_form, render_form
from annotation.settings import TaskSettings
from annotation.traces import as_text
from tenancy.access import Access
from tenancy.api import whole_number
from tenancy.blocks import Block, parse
from tenancy.errors import NotFound
from tenancy.models import Project
from tenancy.roles import Permission
from tenancy.text import MAX_BIGINT
from tenancy.views import project_view

SKIP_REASONS = ("Outside my expertise", "The trace is incomplete", "The guidelines do not cover it")


class _Posted(Block):
    item: int = Field(ge=1, le=MAX_BIGINT)
    # Absent when a label is being revised.
    assignment: int | None = Field(None, ge=1, le=MAX_BIGINT)
    seconds: float | None = None
    skip: str | None = None


@project_view(Permission.REVIEW, post=Permission.REVIEW)
def annotate(request: HttpRequest, access: Access) -> HttpResponse:
    """The page, or with X-Sheet only its item and form. A POST is answered with the next item."""
    saving, alone = request.method == "POST", "X-Sheet" in request.headers
    if saving:
        _record(request, access)
    try:
        sheet = _render(
            access, next_sheet(access) if saving else _requested(request, access), revisit=not saving
        )
    except NotFound:
        if alone:
            raise
        # A reloaded address may name an item that is gone, or was someone else's.
        return redirect(request.path)
    if alone:
        return HttpResponse(sheet)
    context = {
        "project": access.project,
        "access": access,
        "sheet": sheet,
        "progress": progress_of(access),
        "skip_reasons": SKIP_REASONS,
    }
    return render(request, "review/annotate.html", context)


@project_view(Permission.REVIEW)
def raw_item(request: HttpRequest, access: Access) -> HttpResponse:
    """The displayed fields as text, since a browser that parsed them would round large numbers."""
    content = work_on(access, whole_number(request, "item", 0)).content
    shown = as_text(displayed_data(TaskSettings.of(access.project), content.data))
    return HttpResponse(markup.indented_json(shown) or shown, content_type="application/json")


def _requested(request: HttpRequest, access: Access) -> Sheet | None:
    if "before" in request.GET:
        return sheet_before(access, whole_number(request, "before", 0))
    if item_id := whole_number(request, "item", 0):
        return sheet_of(access, item_id)
    return next_sheet(access)


def _record(request: HttpRequest, access: Access) -> None:
    posted = parse(_Posted, {key: request.POST[key] for key in _Posted.model_fields if key in request.POST})
    if posted.assignment and posted.skip is not None:
        queue.skip(access, posted.assignment, posted.skip)
        return
    answers, note = read_form(TaskSettings.of(access.project).annotation_schemes, request.POST)
    if posted.assignment:
        queue.submit(access, posted.assignment, answers, note, posted.seconds)
    else:
        labels.revise(access, own_item(access, pk=posted.item), answers, note, posted.seconds)


def _render(access: Access, sheet: Sheet | None, *, revisit: bool = False) -> SafeString:
    project = access.project
    settings = TaskSettings.of(project)
    if sheet is None:
        return _render_idle(access)
    schemes, label = settings.annotation_schemes, sheet.label
    flags = Flag.objects.filter(item=sheet.item, member=access.member, resolved_at=None) if revisit else None
    context = {
        "sheet": sheet,
        "skipped": sheet.assignment and sheet.assignment.state == Assignment.State.SKIPPED,
        "flagged": flags and flags.exists(),
        "trace": render_view(sheet.view, selectable=any(scheme.marks_text for scheme in schemes)),
        "form": render_form(schemes, label.answers, label.note)
        if label
        else _blank_form(project, project.config_revision),
        "verdicts": [_with_form_values(settings, verdict) for verdict in sheet.verdicts],
        "guidelines": mark_safe(markup.markdown(settings.annotation_guidelines)),
    }
    return render_to_string("review/sheet.html", context)


def _render_idle(access: Access) -> SafeString:
    context = {
        "project": access.project,
        "access": access,
        "progress": progress_of(access),
        "schemes": TaskSettings.of(access.project).annotation_schemes,
        "quota_reached": queue.quota_reached(access),
    }
    return render_to_string("review/idle.html", context)


@lru_cache(maxsize=256)
def _blank_form(project: Project, _revision: object) -> SafeString:
    return render_form(TaskSettings.of(project).annotation_schemes)


def _with_form_values(settings: TaskSettings, verdict: dict[str, Any]) -> dict[str, Any]:
    scheme = settings.scheme(verdict["scheme"])
    values = {scheme.input_name: form_values(scheme, verdict["label"])}
    return verdict | {"values": json.dumps(values), "named": len(settings.annotation_schemes) > 1}
