"""Each package's `urls` may offer `urlpatterns` at the root, and a project's `pages` and `api`."""

from importlib import import_module
from importlib.util import find_spec

from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path

PACKAGES = ("annotation", "ingestion", "triage", "judging", "calibration", "jobs", "tenancy")


def routes(kind: str) -> list[URLPattern | URLResolver]:
    modules = [import_module(f"{package}.urls") for package in PACKAGES if find_spec(f"{package}.urls")]
    return [route for module in modules for route in getattr(module, kind, [])]


urlpatterns = [
    path("api/v1/orgs/<slug:org>/projects/<slug:project>/", include(routes("api"))),
    *routes("urlpatterns"),
    path("admin/p/<slug:org>/<slug:project>/", include(routes("pages"))),
    path("", include("config.api.urls")),
    path("admin/", admin.site.urls),
    path("accounts/", include("allauth.urls")),
]

handler404 = "tenancy.responses.not_found"
handler400 = "config.errors.bad_request"
handler500 = "config.errors.server_error"
