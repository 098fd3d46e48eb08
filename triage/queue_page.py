"""What is waiting to be labelled, and why."""

from typing import Any

from django.db.models import Case, F, OrderBy, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import floatformat
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from annotation.blindness import expose, expose_answers
from annotation.filters import active_filters, filter_items, reveals_verdict
from annotation.judgements import scored_by_evaluator
from annotation.manage.api import FILTERING
from annotation.manage.browser import filter_form
from annotation.manage.counts import waiting_by_rule
from annotation.manage.paging import ROWS_PER_PAGE, Slice, slice_of
from annotation.models import WAITING, Exposure, Item
from annotation.placement import FIRST
from annotation.rescoring import rescoring_job
from annotation.settings import Strategy, TaskSettings
from tenancy.access import Access
from tenancy.api import MAX_PAGE_SIZE, ProjectAPIView, whole_number
from tenancy.errors import Refused
from tenancy.responses import json_response, wants_html
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view
from triage.settings import Triage, TriageSettings
from ui.formats import UNDEFINED

ROWS_PER_REPLY = 500


class QueuedItem(BaseModel):
    id: str
    priority: float | None
    reason: str | None
    rule: str | None
    annotations: int
    assigned: bool
    url: str


class TriageQueue(BaseModel):
    enabled: bool
    order: str
    n_items: int
    n_flagged: int
    items: list[QueuedItem]
    next: str | None


def _by_priority(items: QuerySet[Item], triage: Triage) -> QuerySet[Item]:
    """From the position and the rule where they tell enough, since the queue's index holds those."""
    rules = triage.rules_in_force
    priority: F | Case = F("priority")
    if not triage.signal_field and len({rule.title for rule in rules}) == len(rules):
        by_rule = (When(rule=rule.title, then=float(rule.priority)) for rule in rules)
        priority = Case(*by_rule, default=float(triage.default_priority))
    in_order = OrderBy(priority, descending=triage.order == "desc", nulls_last=True)
    return items.order_by(Case(When(position=FIRST, then=0), default=1), in_order, "pk")


def _waiting(request: HttpRequest, access: Access, size: int) -> Slice[Item]:
    """In the order in which they are served, or would be under the priority strategy."""
    triage = TriageSettings.of(access.project).triage
    items: QuerySet[Item] = filter_items(access, request.GET, besides=["page", "limit", "format"])
    items = items.filter(WAITING).order_by("position", "pk")
    resorted = triage.enabled and TaskSettings.of(access.project).strategy is not Strategy.PRIORITY
    if resorted:
        items = _by_priority(items, triage)
    page = slice_of(request, items, size, indexed=not resorted and not active_filters(request.GET))
    telling = triage.telling(TaskSettings.of(access.project))
    all_tell = reveals_verdict(access.project, request.GET)
    told = [item.pk for item in page.rows if all_tell or (item.rule in telling and item.priority is not None)]
    told += [item.pk for item in page.rows if _ranked_by_an_evaluator(item, triage)]
    expose(access, told, Exposure.Kind.VERDICT)
    # The list shows no gold, unless it is filtered by it.
    if request.GET.get("label"):
        expose_answers(access, page.rows)
    return page


def _ranked_by_an_evaluator(item: Item, triage: Triage) -> bool:
    own_reason = item.blind_badge and item.blind_badge == item.badge
    return scored_by_evaluator(item) and bool(item.rule or triage.signal_field) and not own_reason


def _report(request: HttpRequest, access: Access) -> dict[str, Any]:
    triage = TriageSettings.of(access.project).triage
    reasons = {rule.title: rule.reason for rule in triage.rules_in_force}
    page = _waiting(
        request, access, whole_number(request, "limit", ROWS_PER_REPLY, least=1, most=MAX_PAGE_SIZE)
    )
    counts, items_url = waiting_by_rule(access.project), access.project.url("items")
    following = replace_query_param(request.build_absolute_uri(), "page", page.next_page_number)
    return {
        "enabled": triage.enabled,
        "order": triage.order,
        "n_items": sum(counts.values()),
        "n_flagged": sum(counts.values()) - counts.get("", 0),
        "items": [
            {
                "id": item.external_id,
                "priority": item.priority,
                "reason": reasons.get(item.rule, item.rule or None),
                "rule": item.rule or None,
                "annotations": item.labelled,
                "assigned": item.labelled + item.held > 0,
                "url": f"{items_url}{item.pk}/",
            }
            for item in page.rows
        ],
        "next": following if page.has_next else None,
    }


def _rows(page: Slice[Item], items_url: str) -> list[dict[str, Any]]:
    """Written out here, since a template takes several times as long to look up and format numbers."""
    priorities = {each: floatformat(each, -3) or UNDEFINED for each in {item.priority for item in page.rows}}
    return [
        {
            "url": f"{items_url}{item.pk}/",
            "id": item.external_id,
            "title": item.title or item.external_id,
            "priority": priorities[item.priority],
            "rule": item.rule,
            "next": item.review_next,
            "labels": f"in review · {item.labelled}" if item.held else str(item.labelled),
        }
        for item in page.rows
    ]


@project_view(Permission.READ)
def triage_queue(request: HttpRequest, access: Access) -> HttpResponse:
    if not wants_html(request):
        return json_response(_report(request, access))
    project, page, problem = access.project, None, ""
    try:
        page = _waiting(request, access, ROWS_PER_PAGE)
    except Refused as refusal:
        problem = refusal.message
    triage, counts = TriageSettings.of(project).triage, waiting_by_rule(project)
    rules = sorted(
        {rule.title: rule for rule in triage.rules_in_force}.values(), key=lambda rule: -rule.priority
    )
    strategy = TaskSettings.of(project).strategy
    context = {
        "page": page,
        "rows": _rows(page, project.url("items")) if page else [],
        "problem": problem,
        "triage": triage,
        "waiting": sum(counts.values()),
        "caught": sum(counts.values()) - counts.get("", 0),
        "rules": [(rule, counts.get(rule.title, 0)) for rule in rules if triage.enabled],
        "other_strategy": "" if strategy is Strategy.PRIORITY else strategy.replace("_", " "),
        "filters": filter_form(access, request.GET, without=("state", "label")),
        "job": rescoring_job(project),
    }
    return manager_page(
        request, "triage/queue.html", context, title="Triage queue", status=400 if problem else 200
    )


class QueueList(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(
        parameters=[OpenApiParameter("page", int), OpenApiParameter("limit", int), *FILTERING],
        responses=TriageQueue,
    )
    def get(self, request: Request) -> Response:
        """Items that still lack labels, by priority. The counts ignore the filters."""
        return Response(_report(request._request, self.access))
