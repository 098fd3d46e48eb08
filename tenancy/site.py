"""The admin site: open to those who read or manage a project, and scoped to what they manage."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import SimpleTemplateResponse
from django.urls import get_resolver
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from unfold.sites import UnfoldAdminSite

from tenancy.access import Access, current_access
from tenancy.errors import Forbidden, NotLoggedIn
from tenancy.models import User
from tenancy.navigation import sidebar
from tenancy.reach import Reach
from tenancy.roles import Permission


class ManagerSite(UnfoldAdminSite):
    final_catch_all_view = False

    def has_permission(self, request: HttpRequest) -> bool:
        return isinstance(request.user, User) and Reach.of(request).may_enter

    def admin_view(
        self, view: Callable[..., HttpResponse], cacheable: bool = False
    ) -> Callable[..., HttpResponse]:
        @wraps(view)
        def scoped(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            if not isinstance(request.user, User):
                raise NotLoggedIn("Log in first.")
            if not self.has_permission(request):
                raise Forbidden("These pages are for managers and viewers.")
            request.current_app = self.name
            with Reach.of(request).scope():
                response = view(request, *args, **kwargs)
                # Templates run queries too.
                return response.render() if isinstance(response, SimpleTemplateResponse) else response

        return never_cache(csrf_protect(scoped))

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        # The one login page has the throttle and the second factor.
        return redirect("account_login")

    def index(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        access = self._access(request)
        if access and access.reads:
            return redirect(access.project.url("overview"))
        return redirect("home")

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """The sidebar has its own entries, and working this out costs every page several queries."""
        return []

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> HttpResponse:
        return self.index(request)

    def get_urls(self) -> list[Any]:
        """The index and the models' own pages. Logging in and out, and passwords, are allauth's."""
        unused = ("logout", "password_change", "password_change_done", "autocomplete", "view_on_site")
        return [url for url in super().get_urls() if getattr(url, "name", None) not in unused]

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = super().each_context(request)
        if access := self._access(request):
            context |= {
                "access": access,
                "project": access.project,
                "site_subheader": access.project.name,
                "sidebar_links": sidebar(access, _own_path(request, access)),
            }
        if isinstance(request.user, User):
            context["site_dropdown"] = Reach.of(request).switcher()
        return context

    @staticmethod
    def _access(request: HttpRequest) -> Access | None:
        if not hasattr(request, "access") and isinstance(request.user, User):
            request.access = current_access(request, request.user, Permission.READ)  # type: ignore[attr-defined]
        return getattr(request, "access", None)


def _own_path(request: HttpRequest, access: Access) -> str:
    """The page's path under its project, also when it was reached by one of Potato's routes."""
    match = request.resolver_match
    if match and "org" not in match.kwargs:
        for variants, *_ in get_resolver().reverse_dict.getlist(match.func):
            pattern, arguments = variants[0]
            if arguments == ["org", "project"]:
                return "/" + pattern % {
                    "org": access.project.organisation.slug,
                    "project": access.project.slug,
                }
    return request.path
