"""The item browser, and the page for one item."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from annotation import extensions
from annotation.blindness import expose, expose_answers, expose_fields
from annotation.display import build_view, render_view
from annotation.filters import active_filters, filter_items, reveals_verdict
from annotation.judgements import UNAIDED, scored_by_evaluator
from annotation.manage.actions import DELETION, delete_chosen, keep_labels, set_review_next
from annotation.manage.answers import gold_in_words, labels_in_words
from annotation.manage.changes import changes_since_labels
from annotation.manage.counts import project_counts
from annotation.manage.paging import newest_part, slice_of
from annotation.models import Assignment, Exposure, Item
from annotation.settings import TaskSettings
from jobs.models import UNFINISHED, Job
from tenancy.access import Access
from tenancy.errors import Refused
from tenancy.roles import Permission
from tenancy.text import as_bigint
from tenancy.views import manager_page, project_view
from ui.formats import count

MOST_COUNTED = 1000
# These have a field of their own in the form; other filters without choices are reached by links.
TYPED_FILTERS = ("q", "text", "signal", "since", "until")


def record_listing(access: Access, params: Mapping[str, Any], items: Sequence[Item]) -> None:
    """Record what a list of items with their gold gives away."""
    expose_answers(access, items)
    if reveals_verdict(access.project, params):
        expose(access, [item.pk for item in items], Exposure.Kind.VERDICT)
    elif params.get("signal") or params.get("rule"):
        expose(access, [item.pk for item in items if scored_by_evaluator(item)], Exposure.Kind.VERDICT)


def filter_form(access: Access, params: Mapping[str, Any], *, without: Sequence[str] = ()) -> dict[str, Any]:
    """The context of `manage/filters.html`."""
    active = dict(active_filters(params))
    menus, chips = [], []
    for each in extensions.item_filters:
        choices = each.choices(access.project) if each.choices and each.param not in without else []
        value = active.get(each, "")
        if choices and value in ("", *dict(choices)):
            menus.append({"filter": each, "choices": choices, "value": value})
        elif value and each.param not in TYPED_FILTERS:
            chips.append({"filter": each, "value": value})
    return {"menus": menus, "chips": chips, "active": bool(active)}


@project_view(Permission.READ, post=Permission.MANAGE)
def items(request: HttpRequest, access: Access) -> HttpResponse:
    problem = ""
    try:
        chosen = filter_items(access, request.GET, besides=["page"])
    except Refused as refusal:
        chosen, problem = Item.objects.none(), refusal.message
    if request.method == "POST" and not problem:
        _act(request, access, chosen)
        return redirect(request.get_full_path())
    settings = TaskSettings.of(access.project)
    newest = newest_part(request, chosen) if active_filters(request.GET) else chosen
    page = slice_of(request, newest.order_by("-pk"))
    record_listing(access, request.GET, page.rows)
    gold = gold_in_words(settings, page.rows)
    marks = [mark(access.project, page.rows) for mark in extensions.item_marks]
    filters = filter_form(access, request.GET)
    if not page.has_next:
        total = count(page.skipped + len(page.rows))
    elif filters["active"]:
        found = newest.order_by("-pk").values("pk")[:MOST_COUNTED].count()
        total = count(found) if newest is chosen and found < MOST_COUNTED else f"At least {found:,}"
    else:
        total = count(project_counts(access.project).items)
    context = {
        "page": page,
        "rows": [
            (item, gold.get(item.pk), [m[item.pk] for m in marks if item.pk in m]) for item in page.rows
        ],
        "several_schemes": len(settings.annotation_schemes) > 1,
        "filters": filters,
        "total": total,
        "problem": problem,
        "deleting": Job.objects.filter(kind=DELETION, status__in=UNFINISHED),
    }
    return manager_page(request, "manage/items.html", context, title="Items", status=400 if problem else 200)


def _act(request: HttpRequest, access: Access, chosen: QuerySet[Item]) -> None:
    if not request.POST.get("every_match"):
        ticked = list(filter(None, map(as_bigint, request.POST.getlist("item"))))
        chosen = Item.objects.filter(pk__in=ticked)
    try:
        match request.POST.get("action"):
            case "delete":
                messages.success(request, f"{_items(delete_chosen(access, chosen)[0])} deleted.")
            case "keep_labels":
                messages.success(request, f"The labels of {_items(keep_labels(access, chosen))} count again.")
            case "review_next" | "put_back" as action:
                moved = set_review_next(access, chosen, first=action == "review_next")
                where = "moved to the front of the queue" if action == "review_next" else "put back in place"
                messages.success(request, f"{_items(moved)} {where}. Only items that lack labels are in it.")
    except Refused as refusal:
        messages.error(request, refusal.message)


def _items(number: int) -> str:
    return "1 item" if number == 1 else f"{number:,} items"


def item_context(access: Access, item: Item, *, selectable: bool = False) -> dict[str, Any]:
    """The trace and what people made of it. No verdict is in it."""
    settings = TaskSettings.of(access.project)
    expose_answers(access, [item])
    view = build_view(settings, item.content.data)
    skipped = item.assignments.filter(state=Assignment.State.SKIPPED)
    return {
        "item": item,
        "trace": render_view(view, selectable=selectable),
        "gold": gold_in_words(settings, [item]).get(item.pk),
        "labels": labels_in_words(settings, item, view),
        "changes": changes_since_labels(settings, item, view),
        "flags": item.flags.filter(resolved_at=None).select_related("member"),
        "skips": skipped.select_related("member"),
        "several_schemes": len(settings.annotation_schemes) + len(settings.retired_schemes) > 1,
    }


def signals_without_models(item: Item) -> dict[str, Any]:
    left_out = (*extensions.MODEL_SIGNALS, f"{UNAIDED}.")
    return {key: value for key, value in item.signals.items() if f"{key}." not in left_out}


@project_view(Permission.READ)
def item(request: HttpRequest, access: Access, item: int) -> HttpResponse:
    found = get_object_or_404(Item.objects.select_related("content"), pk=item)
    if "payload" in request.GET:
        expose_fields(access, found, found.content.data)
        text = msgspec.json.format(msgspec.json.encode(found.content.data), indent=2)
        return HttpResponse(text, content_type="application/json")
    expose_fields(access, found, found.facets)
    facts = found.facets | signals_without_models(found)
    context = item_context(access, found) | {
        "facts": [
            (k, v if isinstance(v, str) else msgspec.json.encode(v).decode()) for k, v in facts.items()
        ],
        "panels": list(filter(None, (panel(access, found) for panel in extensions.item_panels))),
    }
    return manager_page(request, "manage/item.html", context, title=found.external_id)
