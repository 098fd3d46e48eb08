"""Pages that belong to a project."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any, TypeVar

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.shortcuts import render
from django.utils.cache import patch_cache_control

from tenancy.access import Access, admit, remember_project
from tenancy.errors import Forbidden, NotLoggedIn
from tenancy.responses import wants_html
from tenancy.roles import Permission
from tenancy.scopes import project_scope
from tenancy.text import as_bigint, clean_text

View = Callable[..., HttpResponseBase]
Row = TypeVar("Row")


def project_view(permission: Permission, *, post: Permission | None = None) -> Callable[[View], View]:
    """Call `view(request, access, **own_arguments)` inside the project's scope.

    GET needs `permission`. POST needs `post`, and is refused when that is not given. On a path without an
    organisation and a project, the key or the user's current project says which is meant.
    """
    needs = {"GET": permission, "HEAD": permission} | ({"POST": post} if post else {})

    def decorate(view: View) -> View:
        @wraps(view)
        def admitted(
            request: HttpRequest, org: str | None = None, project: str | None = None, **kwargs: Any
        ) -> HttpResponseBase:
            access = admit_to_route(request, needs.get(request.method or "", permission), org, project)
            if request.method not in needs:
                return HttpResponseNotAllowed(needs)
            if wants_html(request):
                remember_project(request, access)
            request.access = access  # type: ignore[attr-defined]
            with project_scope(access.project):
                response = view(request, access, **kwargs)
            patch_cache_control(response, private=True, no_store=True)
            return response

        admitted.permissions = needs  # type: ignore[attr-defined]
        return admitted

    return decorate


def admit_to_route(
    request: HttpRequest, permission: Permission, org: str | None, project: str | None
) -> Access:
    """`admit`, with the refusals that clients of Potato's routes expect."""
    try:
        return admit(request, permission, org, project)
    except NotLoggedIn as refusal:
        if org or permission is Permission.REVIEW or "text/html" in request.META.get("HTTP_ACCEPT", ""):
            raise
        if permission is Permission.INGEST:
            raise NotLoggedIn("Unauthorized", details=[refusal.message]) from None
        raise Forbidden("Admin API key required", details=[refusal.message]) from None


def posted_id(request: HttpRequest, name: str) -> int:
    """A primary key from a form. Anything else becomes one that no row has."""
    return as_bigint(request.POST.get(name, "")) or 0


def posted_rows(request: HttpRequest, row: type[Row]) -> list[Row]:
    """An editor's table, with an input for each field of the dataclass `row`, after its Add or Remove."""
    posted = request.POST
    columns = [posted.getlist(column.name) for column in fields(row)]  # type: ignore[arg-type]
    rows = [
        row(*(clean_text(cell).strip() for cell in cells))
        for index, cells in enumerate(zip(*columns, strict=False))
        if str(index) != posted.get("remove")
    ]
    return [*rows, row()] if "add" in posted else rows


def manager_page(
    request: HttpRequest, template: str, context: dict[str, Any], *, title: str, status: int = 200
) -> HttpResponse:
    """Render a template that extends base/manager.html, with the admin's shell round it."""
    request.current_app = "admin"
    return render(
        request, template, {**admin.site.each_context(request), "title": title, **context}, status=status
    )
