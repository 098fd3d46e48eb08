"""Where a person starts: their projects, and in each the work that they have done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from annotation.labels import own_labels
from annotation.models import Label
from annotation.review.own import own_skips
from annotation.review.progress import Progress, progress_of
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from tenancy.access import Access, access_of
from tenancy.errors import NotLoggedIn
from tenancy.models import User
from tenancy.reach import Reach
from tenancy.roles import Permission
from tenancy.scopes import project_scope
from tenancy.views import project_view

PROJECTS_PER_PAGE = 20
ROWS_PER_PAGE = 50


@dataclass(frozen=True)
class _Card:
    access: Access
    # None where the person does not review.
    progress: Progress | None


def _card(access: Access) -> _Card:
    with project_scope(access.project):
        return _Card(
            access, progress_of(access) if access.reviews and not access.project.archived_at else None
        )


@require_safe
@never_cache
def home(request: HttpRequest) -> HttpResponse:
    user = request.user
    if not isinstance(user, User):
        raise NotLoggedIn("Log in to see your projects.")
    reach = Reach.of(request)
    page = Paginator(reach.projects, PROJECTS_PER_PAGE).get_page(request.GET.get("page"))
    cards = [
        _card(access)
        for project, _ in page
        if (access := access_of(user, project.organisation.slug, project.slug))
    ]
    context = {
        "cards": cards,
        "page": page,
        "may_create": reach.may_create_projects,
    }
    return render(request, "review/home.html", context)


@project_view(Permission.REVIEW)
def history(request: HttpRequest, access: Access) -> HttpResponse:
    skipped = request.GET.get("show") == "skipped"
    rows = (own_skips(access) if skipped else own_labels(access)).select_related("item").order_by("-pk")
    if words := request.GET.get("q", "").strip():
        rows = rows.filter(Q(item__title__icontains=words) | Q(item__external_id=words))
    page = Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get("page"))
    schemes = TaskSettings.of(access.project).annotation_schemes
    described = [(row, _describe(schemes, row.answers) if isinstance(row, Label) else []) for row in page]
    context = {
        "project": access.project,
        "access": access,
        "page": page,
        "rows": described,
        "skipped": skipped,
        "words": words,
        "several": len(schemes) > 1,
    }
    return render(request, "review/history.html", context)


def _describe(schemes: Sequence[Scheme], answers: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(each.name, each.describe(answers[each.name])) for each in schemes if each.name in answers]
