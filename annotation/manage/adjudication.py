"""Ties and flags, and the page on which a manager decides them."""

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from annotation.blindness import expose_answers
from annotation.manage.actions import decide, dismiss_flags
from annotation.manage.answers import in_words
from annotation.manage.browser import item_context
from annotation.manage.paging import slice_of
from annotation.models import Gold, Item, Label, Lane, on_display
from annotation.review.models import Flag
from annotation.schemes.form import read_form, render_form
from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.roles import Permission
from tenancy.views import manager_page, posted_id, project_view


def awaiting_decision(project: Project) -> QuerySet[Item]:
    """Flagged items and ties. A tie that a further label breaks leaves the list by itself."""
    asked = [scheme.name for scheme in TaskSettings.of(project).annotation_schemes]
    tied = Gold.objects.filter(value__isnull=True, scheme__in=asked).values("item_id")
    flagged = Flag.objects.filter(resolved_at=None).values("item_id")
    return Item.objects.filter(pk__in=tied.union(flagged)).order_by("pk")


@project_view(Permission.READ)
def waiting(request: HttpRequest, access: Access) -> HttpResponse:
    settings = TaskSettings.of(access.project)
    items = awaiting_decision(access.project)
    page = slice_of(request, items)
    expose_answers(access, page.rows)
    rows = {item.pk: {"item": item, "answers": [], "flags": []} for item in page.rows}
    tied = set(Gold.objects.filter(item__in=rows, value__isnull=True).values_list("item_id", "scheme"))
    labels = Label.objects.filter(on_display(), item__in=rows, is_current=True).exclude(
        lane=Lane.ADJUDICATION
    )
    for label in labels.select_related("annotator").order_by("pk"):
        disputed = {name: value for name, value in label.answers.items() if (label.item_id, name) in tied}
        rows[label.item_id]["answers"] += [
            (label.annotator, answer) for answer in in_words(settings, disputed)
        ]  # type: ignore[operator]
    for flag in Flag.objects.filter(item__in=rows, resolved_at=None).select_related("member"):
        rows[flag.item_id]["flags"] += [flag]  # type: ignore[operator]
    context = {
        "page": page,
        "rows": rows.values(),
        "total": items.count(),
        "several_schemes": len(settings.annotation_schemes) > 1,
    }
    return manager_page(request, "manage/adjudication.html", context, title="Adjudication")


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def decision(request: HttpRequest, access: Access, item: int) -> HttpResponse:
    project = access.project
    schemes = TaskSettings.of(project).annotation_schemes
    found = get_object_or_404(Item.objects.select_related("content"), pk=item)
    answers, note, problem = dict(found.gold.values_list("scheme", "value")), "", ""
    undecided = awaiting_decision(project)
    was_waiting = undecided.filter(pk=found.pk).exists()
    if request.method == "POST":
        try:
            if "dismiss" in request.POST:
                dismiss_flags(found)
                messages.success(request, f"Dismissed the flags on {found.external_id}.")
            else:
                tied = [scheme for scheme in schemes if answers.get(scheme.name, "") is None]
                answers, note = read_form(schemes, request.POST)
                for scheme in tied:
                    if answers.get(scheme.name) in (None, ""):
                        raise scheme.refuse("people tie on this question, so choose its answer.")
                decide(access, found, answers, note, read=posted_id(request, "content"))
                messages.success(request, f"Saved the gold of {found.external_id}.")
        except Refused as refusal:
            problem = refusal.message
        else:
            if not was_waiting:
                return redirect(project.url("item", found.pk))
            following = undecided.filter(pk__gt=found.pk).first()
            return redirect(project.url("decide", following.pk) if following else project.url("adjudication"))
    context = item_context(access, found, selectable=any(scheme.marks_text for scheme in schemes)) | {
        "form": render_form(schemes, answers, note),
        "problem": problem,
        "following": undecided.filter(pk__gt=found.pk).first() if was_waiting else None,
    }
    status = 400 if problem else 200
    return manager_page(request, "manage/decide.html", context, title=found.external_id, status=status)
