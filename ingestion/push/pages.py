"""The Connect page: a key, snippets to copy, and the first trace as it arrives."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.models import Item
from ingestion.push.models import WaitingSpans
from ingestion.push.snippets import snippets
from ingestion.push.tally import tally_of
from tenancy.access import Access
from tenancy.api import whole_number
from tenancy.keys import issue_key
from tenancy.roles import Permission, Role
from tenancy.views import manager_page, project_view

_SHOWN = 5


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def connect(request: HttpRequest, access: Access) -> HttpResponse:
    key = ""
    if request.method == "POST":
        _, key = issue_key(access, Role.INGEST, "Connect page")
    url = (settings.PUBLIC_URL or request.build_absolute_uri("/")).rstrip("/")
    context = {"key": key, "snippets": snippets(url, key or "YOUR_KEY")}
    if request.method == "POST" and request.headers.get("HX-Request"):
        return render(request, "ingestion/connect/setup.html", context)
    newest = Item.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
    return manager_page(
        request, "ingestion/connect/page.html", context | _arrivals(access, newest), title="Connect"
    )


@project_view(Permission.MANAGE)
def arrivals(request: HttpRequest, access: Access) -> HttpResponse:
    return render(
        request, "ingestion/connect/arrivals.html", _arrivals(access, whole_number(request, "after", 0))
    )


def _arrivals(access: Access, after: int) -> dict[str, Any]:
    return {
        "access": access,
        "after": after,
        "items": Item.objects.filter(pk__gt=after).order_by("-pk")[:_SHOWN],
        "spans_waiting": WaitingSpans.objects.exists(),
        "tally": tally_of(access.project),
    }
